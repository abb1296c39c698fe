//! The top of a pipeline, and its stages.

use pipewright_source::{Diagnostic, Diagnostics};

use super::graph::{Links, UnitKind};
use super::{Reader, field, is_incomplete};
use crate::LockBehavior;
use crate::template::Expanded;
use crate::{Node, Pipeline, Pool, Stage, Unit};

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

const LOCK_BEHAVIORS: &[&str] = &["sequential", "runLatest"];

pub(crate) fn read(expanded: Expanded, diagnostics: &mut Diagnostics) -> Pipeline {
    let Expanded { document, may_be_template, speculative, expressions } = expanded;
    let mut reader = Reader {
        diagnostics,
        call: None,
        may_be_template,
        speculative,
        has_unreadable_item: false,
        repositories: None,
    };
    let root = &document;
    let body = reader.body(root);
    let resources = reader.resources(root);
    let pool = reader.pool(root).unwrap_or_default();
    let variables = reader.variables(root);
    let lock_behavior = reader.lock_behavior(root);
    let stages = match body {
        Some((key, body)) => reader.with_origin_of(body, |reader| reader.body_as_stages(root, key, body, &pool)),
        None => Vec::new(),
    };
    Pipeline {
        name: reader.text_field(root, "name"),
        triggers: reader.triggers(root),
        resources,
        variables,
        stages,
        has_stages: root.get("stages").is_some(),
        lock_behavior,
        is_template: may_be_template,
        is_partial: may_be_template || speculative || reader.has_unreadable_item,
        template_expressions: expressions,
        document,
    }
}

impl Reader<'_> {
    fn lock_behavior(&mut self, owner: &Node) -> Option<LockBehavior> {
        let written = self.choice(owner, "lockBehavior", LOCK_BEHAVIORS)?;
        Some(if written == "sequential" { LockBehavior::Sequential } else { LockBehavior::RunLatest })
    }

    /// Checks the root's keys, and returns its entry for `stages`, `jobs`, `phases` or `steps`.
    fn body<'n>(&mut self, root: &'n Node) -> Option<&'n (Node, Node)> {
        let mut bodies = self.entries(root).filter(|(key, _)| BODIES.contains(&key.key()));
        let body = bodies.next();
        let reported_before = self.diagnostics.len();
        let allows_job_keys = body.is_none_or(|(key, _)| key.key() == "steps");
        self.check_keys(root, "a pipeline", &[BODIES, KEYS, if allows_job_keys { JOB_KEYS } else { &[] }]);
        let has_wrong_key = self.diagnostics.len() > reported_before;

        if let Some((first, _)) = body
            && let Some((second, _)) = bodies.next()
        {
            let error =
                Diagnostic::error(format!("a pipeline cannot have both `{}` and `{}`", first.key(), second.key()));
            self.report(error.at(&second.span).help("stages hold jobs, and jobs hold steps: check the indentation"));
            return body;
        }
        // In these cases a body that is missing or empty may be misspelt, or may be there in a real run.
        if self.may_be_template || self.speculative || is_incomplete(root) || has_wrong_key {
            return body;
        }
        match body {
            None => {
                let error = Diagnostic::error("the pipeline has nothing to run").at(&root.span);
                self.report(error.help("add `steps`, `jobs`, `stages` or `extends`"));
            }
            Some((key, list)) if key.key() != "steps" && list.is_empty() => {
                let message = format!("`{}` is empty, so there is nothing to run", key.key());
                self.report(Diagnostic::error(message).at(&key.span));
            }
            Some(_) => {}
        }
        body
    }

    /// Reads the body under `key`, and wraps it in the job and stage that Azure implies if they are not written.
    fn body_as_stages(&mut self, root: &Node, key: &Node, body: &Node, pool: &Pool) -> Vec<Stage> {
        let jobs = match key.key() {
            "stages" => return self.stages(body, pool),
            "steps" => vec![self.job(root, self.implied_unit("Job", key), pool)],
            _ => self.jobs(Some(body), pool),
        };
        vec![Stage { unit: self.implied_unit("__default", key), is_manual: false, lock_behavior: None, jobs }]
    }

    fn implied_unit(&self, name: &str, key: &Node) -> Unit {
        Unit {
            name: name.into(),
            display_name: None,
            depends_on: Vec::new(),
            condition: None,
            variables: Vec::new(),
            origin: self.origin(key),
        }
    }

    fn stages(&mut self, list: &Node, pool: &Pool) -> Vec<Stage> {
        let nodes = self.list(Some(list));
        let (mut stages, links): (Vec<_>, Vec<_>) =
            nodes.iter().filter_map(|node| self.with_origin_of(node, |this| this.stage(node, pool))).unzip();
        self.link(UnitKind::Stage, stages.iter_mut().map(|stage| &mut stage.unit).collect(), &links, nodes);
        stages
    }

    fn stage(&mut self, node: &Node, inherited: &Pool) -> Option<(Stage, Links)> {
        self.item_kind(node, "a stage", &["stage"])?;
        self.check_keys(node, "a stage", &[STAGE_KEYS]);
        let lock_behavior = self.lock_behavior(node);
        // This value is checked, but the model has no use for it.
        self.flag(node, "isSkippable");
        let (unit, links) = self.unit(node, "stage");
        let is_manual = self.choice(node, "trigger", &["manual", "automatic"]) == Some("manual");
        let pool = self.pool(node).unwrap_or_else(|| inherited.clone());
        let jobs = self.jobs(field(node, "jobs"), &pool);
        Some((Stage { unit, is_manual, lock_behavior, jobs }, links))
    }
}
