//! The top of a pipeline, and its stages.

use pipewright_source::{Diagnostic, Diagnostics};

use super::{Reader, field, is_incomplete};
use crate::template::Expanded;
use crate::{Job, Node, Pipeline, Pool, Stage, Unit};

pub(super) const KEYS: &[&str] = &[
    "name",
    "appendCommitMessageToRunName",
    "trigger",
    "pr",
    "schedules",
    "resources",
    "parameters",
    "variables",
    "pool",
    "lockBehavior",
    "extends",
];
pub(super) const BODIES: &[&str] = &["stages", "jobs", "phases", "steps"];
/// The keys of a job that stand at the top beside `steps`.
pub(super) const JOB_KEYS: &[&str] = &[
    "strategy",
    "container",
    "services",
    "workspace",
    "continueOnError",
    "queue",
    "server",
    "timeoutInMinutes",
    "cancelTimeoutInMinutes",
];
pub(super) const STAGE_KEYS: &[&str] = &[
    "stage",
    "displayName",
    "dependsOn",
    "condition",
    "variables",
    "jobs",
    "pool",
    "lockBehavior",
    "trigger",
    "isSkippable",
    "templateContext",
];

pub(crate) fn read(Expanded { document, open_ended, guessed }: Expanded, diagnostics: &mut Diagnostics) -> Pipeline {
    let mut reader = Reader { diagnostics, call: None, open_ended, guessed, lost_an_item: false, repositories: None };
    let root = &document;
    let body = reader.body(root);
    let resources = reader.resources(root);
    let pool = reader.pool(root).unwrap_or_default();
    let variables = reader.variables(root);
    reader.choice(root, "lockBehavior", &["sequential", "runLatest"]);
    let stages = body.map_or_else(Vec::new, |(key, body)| {
        reader.within(body, |reader| match key.key() {
            "stages" => reader.stages(body, &pool),
            "steps" => {
                let job = reader.job(root, reader.implied("Job", key), &pool);
                vec![reader.implied_stage(key, vec![job])]
            }
            _ => {
                let jobs = reader.jobs(Some(body), &pool);
                vec![reader.implied_stage(key, jobs)]
            }
        })
    });
    Pipeline {
        name: reader.text_field(root, "name"),
        triggers: reader.triggers(root),
        resources,
        variables,
        stages,
        has_stages: root.get("stages").is_some(),
        is_template: open_ended,
        is_partial: open_ended || guessed || reader.lost_an_item,
        document,
    }
}

impl Reader<'_> {
    fn body<'n>(&mut self, root: &'n Node) -> Option<&'n (Node, Node)> {
        let mut bodies = self.entries(root).filter(|(key, _)| BODIES.contains(&key.key()));
        let (body, errors) = (bodies.next(), self.diagnostics.len());
        let has_steps = body.is_none_or(|(key, _)| key.key() == "steps");
        self.keys(root, "a pipeline", &[BODIES, KEYS, if has_steps { JOB_KEYS } else { &[] }]);
        match (body, bodies.next()) {
            (Some((first, _)), Some((second, _))) => {
                let error =
                    Diagnostic::error(format!("a pipeline cannot have both `{}` and `{}`", first.key(), second.key()));
                self.report(
                    error.at(&second.span).help("stages hold jobs, and jobs hold steps: check the indentation"),
                );
            }
            _ if self.open_ended || self.guessed || is_incomplete(root) || self.diagnostics.len() > errors => {}
            (None, _) => {
                let error = Diagnostic::error("the pipeline has nothing to run").at(&root.span);
                self.report(error.help("add `steps`, `jobs`, `stages` or `extends`"));
            }
            (Some((key, body)), _) if key.key() != "steps" && body.is_empty() => {
                self.report(
                    Diagnostic::error(format!("`{}` is empty, so there is nothing to run", key.key())).at(&key.span),
                );
            }
            _ => {}
        }
        body
    }

    fn implied(&self, name: &str, key: &Node) -> Unit {
        let (display_name, condition, origin) = (None, None, self.origin(key));
        Unit { name: name.into(), display_name, depends_on: Vec::new(), condition, variables: Vec::new(), origin }
    }

    fn implied_stage(&self, key: &Node, jobs: Vec<Job>) -> Stage {
        Stage { unit: self.implied("__default", key), is_manual: false, jobs }
    }

    fn stages(&mut self, list: &Node, pool: &Pool) -> Vec<Stage> {
        let nodes = self.list(Some(list));
        let read = |this: &mut Self, node: &Node| {
            this.kind(node, "a stage", &["stage"])?;
            this.keys(node, "a stage", &[STAGE_KEYS]);
            this.choice(node, "lockBehavior", &["sequential", "runLatest"]);
            this.flag(node, "isSkippable");
            let (unit, links) = this.unit(node, "stage");
            let is_manual = this.choice(node, "trigger", &["manual", "automatic"]) == Some("manual");
            let pool = this.pool(node).unwrap_or_else(|| pool.clone());
            Some((Stage { unit, is_manual, jobs: this.jobs(field(node, "jobs"), &pool) }, links))
        };
        let (mut stages, links): (Vec<_>, Vec<_>) =
            nodes.iter().filter_map(|node| self.within(node, |this| read(this, node))).unzip();
        self.link("Stage", stages.iter_mut().map(|stage| &mut stage.unit).collect(), &links, nodes);
        stages
    }
}
