//! Deployment jobs: an environment, a strategy and its hooks.

use pipewright_source::Diagnostic;

use super::{Reader, field, is_incomplete};
use crate::{Deployment, Hook, HookKind, Node, Strategy, limits};

pub(super) const STRATEGIES: [&str; 3] = ["runOnce", "rolling", "canary"];
pub(super) const HOOK_KEYS: &[&str] = &["preDeploy", "deploy", "routeTraffic", "postRouteTraffic", "on"];

impl Reader<'_> {
    pub(super) fn deployment(&mut self, job: &Node) -> Deployment {
        let (environment, resource) = self.environment(job);
        let mut deployment = Deployment { environment, resource, strategy: Strategy::RunOnce, hooks: Vec::new() };
        let Some((kind, node)) = self.chosen_strategy(job) else { return deployment };
        let own: &[&str] = match kind {
            "rolling" => {
                deployment.strategy = Strategy::Rolling;
                &["maxParallel"]
            }
            "canary" => {
                let increments = self.texts(field(node, "increments"));
                if increments.len() > limits::SIBLINGS {
                    let message = format!("there are more increments than the limit of {}", limits::SIBLINGS);
                    self.report(Diagnostic::error(message).at(&node.span));
                }
                deployment.strategy =
                    Strategy::Canary { increments: increments.iter().map(|it| it.to_string()).collect() };
                &["increments"]
            }
            _ => &[],
        };
        self.keys(node, &format!("`{kind}`"), &[HOOK_KEYS, own]);
        let main = [HookKind::PreDeploy, HookKind::Deploy, HookKind::RouteTraffic, HookKind::PostRouteTraffic];
        deployment.hooks.extend(main.into_iter().filter_map(|kind| self.hook(node, kind)));
        if let Some(on) = field(node, "on") {
            self.keys(on, "`on`", &[&["success", "failure"]]);
            deployment
                .hooks
                .extend([HookKind::Success, HookKind::Failure].into_iter().filter_map(|it| self.hook(on, it)));
        }
        deployment
    }

    fn chosen_strategy<'n>(&mut self, job: &'n Node) -> Option<(&'static str, &'n Node)> {
        let strategy = job.get("strategy");
        let errors = self.diagnostics.len();
        strategy.inspect(|strategy| self.keys(strategy, "a deployment's strategy", &[&STRATEGIES]));
        let mut chosen = STRATEGIES.into_iter().filter_map(|kind| Some((kind, strategy?.get(kind)?)));
        let (first, unsure) = (chosen.next(), is_incomplete(job) || strategy.is_some_and(is_incomplete));
        if chosen.next().is_some() || first.is_none() && !unsure && self.diagnostics.len() == errors {
            let error =
                Diagnostic::error("a deployment needs a `strategy` with one of `runOnce`, `rolling` and `canary`");
            self.report(error.at(&strategy.unwrap_or(job).span));
        }
        first
    }

    fn environment(&mut self, job: &Node) -> (String, Option<String>) {
        let Some(node) = field(job, "environment") else {
            if job.get("environment").is_none() && !is_incomplete(job) {
                self.report(Diagnostic::error("a deployment needs an `environment`").at(&job.span));
            }
            return Default::default();
        };
        let (name, resource) = if node.entries().is_some() {
            self.keys(node, "an environment", &[&["name", "resourceName", "resourceId", "resourceType", "tags"]]);
            (self.text_field(node, "name"), self.text_field(node, "resourceName"))
        } else {
            (self.text(node), None)
        };
        let name = name.as_deref().unwrap_or_default();
        match name.split_once('.').filter(|_| resource.is_none() && !name.contains("$(")) {
            Some((name, resource)) => (name.into(), Some(resource.into())),
            None => (name.into(), resource.map(|resource| resource.to_string())),
        }
    }

    fn hook(&mut self, owner: &Node, kind: HookKind) -> Option<Hook> {
        let node = field(owner, kind.key())?;
        self.keys(node, "a deployment's hook", &[&["steps", "pool"]]);
        Some(Hook { kind, pool: self.pool(node), steps: self.steps(node), span: node.span.clone() })
    }
}
