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
        let strategy_keys: &[&str] = match kind {
            "rolling" => {
                deployment.strategy = Strategy::Rolling;
                &["maxParallel"]
            }
            "canary" => {
                deployment.strategy = Strategy::Canary { increments: self.increments(node) };
                &["increments"]
            }
            _ => &[],
        };
        self.check_keys(node, &format!("`{kind}`"), &[HOOK_KEYS, strategy_keys]);
        deployment.hooks = self.hooks(node);
        deployment
    }

    fn increments(&mut self, canary: &Node) -> Vec<String> {
        let increments = self.texts(field(canary, "increments"));
        if increments.len() > limits::SIBLINGS {
            let message = format!("there are more increments than the limit of {}", limits::SIBLINGS);
            self.report(Diagnostic::error(message).at(&canary.span));
        }
        increments.iter().map(|increment| increment.to_string()).collect()
    }

    /// Reads a strategy's hooks, in the order in which they run.
    fn hooks(&mut self, strategy: &Node) -> Vec<Hook> {
        let main = [HookKind::PreDeploy, HookKind::Deploy, HookKind::RouteTraffic, HookKind::PostRouteTraffic];
        let mut hooks: Vec<Hook> = main.into_iter().filter_map(|kind| self.hook(strategy, kind)).collect();
        if let Some(on) = field(strategy, "on") {
            self.check_keys(on, "`on`", &[&["success", "failure"]]);
            hooks.extend([HookKind::Success, HookKind::Failure].into_iter().filter_map(|kind| self.hook(on, kind)));
        }
        hooks
    }

    /// Returns the name and the mapping of the job's one strategy.
    fn chosen_strategy<'n>(&mut self, job: &'n Node) -> Option<(&'static str, &'n Node)> {
        let strategy = job.get("strategy");
        let reported_before = self.diagnostics.len();
        if let Some(strategy) = strategy {
            self.check_keys(strategy, "a deployment's strategy", &[&STRATEGIES]);
        }
        // A misspelt strategy has just been reported, and should not also be reported as missing.
        let has_wrong_key = self.diagnostics.len() > reported_before;
        let may_have_more_keys = is_incomplete(job) || strategy.is_some_and(is_incomplete);

        let chosen: Vec<_> = STRATEGIES.into_iter().filter_map(|kind| Some((kind, strategy?.get(kind)?))).collect();
        let is_missing = chosen.is_empty() && !has_wrong_key && !may_have_more_keys;
        if is_missing || chosen.len() > 1 {
            let error =
                Diagnostic::error("a deployment needs a `strategy` with one of `runOnce`, `rolling` and `canary`");
            self.report(error.at(&strategy.unwrap_or(job).span));
        }
        chosen.first().copied()
    }

    /// Returns the name of the job's environment, and of the resource in it if one is named.
    fn environment(&mut self, job: &Node) -> (String, Option<String>) {
        let Some(node) = field(job, "environment") else {
            if job.get("environment").is_none() && !is_incomplete(job) {
                self.report(Diagnostic::error("a deployment needs an `environment`").at(&job.span));
            }
            return Default::default();
        };
        let (name, resource) = if node.entries().is_some() {
            self.check_keys(node, "an environment", &[&["name", "resourceName", "resourceId", "resourceType", "tags"]]);
            (self.text_field(node, "name"), self.text_field(node, "resourceName"))
        } else {
            (self.text(node), None)
        };
        let name = name.as_deref().unwrap_or_default();
        // `name.resource` names both at once, but a dot in a macro such as `$(a.b)` is no separator.
        if resource.is_none()
            && !name.contains("$(")
            && let Some((name, resource)) = name.split_once('.')
        {
            return (name.into(), Some(resource.into()));
        }
        (name.into(), resource.map(|resource| resource.to_string()))
    }

    fn hook(&mut self, owner: &Node, kind: HookKind) -> Option<Hook> {
        let node = field(owner, kind.key())?;
        self.check_keys(node, "a deployment's hook", &[&["steps", "pool"]]);
        Some(Hook { kind, pool: self.pool(node), steps: self.steps(node), span: node.span.clone() })
    }
}
