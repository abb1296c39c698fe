//! Jobs and legacy phases: their pools, legs and limits.

use pipewright_source::Diagnostic;

use super::graph::{Links, UnitKind};
use super::{Reader, field};
use crate::{Body, Container, Job, Legs, Node, Pool, RuntimeValue, Text, Unit, limits, parse_flag};

pub(super) const COMMON_KEYS: &[&str] =
    &["displayName", "dependsOn", "condition", "continueOnError", "variables", "templateContext"];
pub(super) const JOB_KEYS: &[&str] =
    &["pool", "strategy", "container", "services", "workspace", "timeoutInMinutes", "cancelTimeoutInMinutes", "uses"];
pub(super) const QUEUE_KEYS: &[&str] =
    &["name", "demands", "matrix", "parallel", "container", "workspace", "timeoutInMinutes", "cancelTimeoutInMinutes"];
const MAX_LEG_NAME: usize = 100;

impl Reader<'_> {
    pub(super) fn jobs(&mut self, list: Option<&Node>, pool: &Pool) -> Vec<Job> {
        let nodes = self.list(list);
        let (mut jobs, links): (Vec<_>, Vec<_>) =
            nodes.iter().filter_map(|node| self.with_origin_of(node, |this| this.job_item(node, pool))).unzip();
        self.link(UnitKind::Job, jobs.iter_mut().map(|job| &mut job.unit).collect(), &links, nodes);
        jobs
    }

    /// Reads one item of `jobs` or `phases`.
    fn job_item(&mut self, node: &Node, pool: &Pool) -> Option<(Job, Links)> {
        let kind = self.item_kind(node, "a job", &["job", "deployment", "phase"])?;
        let allowed: &[&[&str]] = match kind {
            "job" => &[&["job", "steps"], COMMON_KEYS, JOB_KEYS],
            "deployment" => &[&["deployment", "environment"], COMMON_KEYS, JOB_KEYS],
            _ => &[&["phase", "steps", "queue", "server"], COMMON_KEYS],
        };
        self.check_keys(node, &format!("a {kind}"), allowed);
        let (unit, links) = self.unit(node, kind);
        Some((self.job(node, unit, pool), links))
    }

    /// Reads a job's settings and body. For the implied job of a pipeline with only `steps`, `node` is the root.
    pub(super) fn job(&mut self, node: &Node, unit: Unit, inherited: &Pool) -> Job {
        // A phase keeps under `queue` or `server` what a job has as its own keys.
        let legacy = field(node, "queue").or_else(|| field(node, "server")).filter(|queue| queue.entries().is_some());
        if let Some(queue) = legacy {
            self.check_keys(queue, "a queue", &[QUEUE_KEYS]);
        }
        let settings = legacy.unwrap_or(node);
        let is_deployment = node.get("deployment").is_some();
        let (legs, max_parallel) = match (legacy, field(node, "strategy")) {
            (Some(queue), _) => self.legs(queue, "parallel"),
            (None, Some(strategy)) if !is_deployment => self.strategy(strategy),
            _ => (Legs::One, None),
        };
        let clean = self.workspace_clean(settings);
        let services = self.services(node);
        Job {
            unit,
            pool: self.pool(node).unwrap_or_else(|| inherited.clone()),
            legs,
            max_parallel,
            container: field(settings, "container").and_then(|container| self.job_container(container)),
            services,
            clean,
            timeout_minutes: self.setting(settings, "timeoutInMinutes", Self::count),
            cancel_timeout_minutes: self.setting(settings, "cancelTimeoutInMinutes", Self::count),
            continue_on_error: self.setting(node, "continueOnError", Self::flag),
            body: if is_deployment { Body::Deployment(self.deployment(node)) } else { Body::Steps(self.steps(node)) },
        }
    }

    fn workspace_clean(&mut self, owner: &Node) -> Option<&'static str> {
        let workspace = field(owner, "workspace")?;
        self.check_keys(workspace, "`workspace`", &[&["clean"]]);
        self.choice(workspace, "clean", &["outputs", "resources", "all"])
    }

    fn services(&mut self, job: &Node) -> Vec<(Text, Container)> {
        let Some(services) = field(job, "services") else { return Vec::new() };
        self.entries(services)
            .filter_map(|(name, container)| Some((self.text(name)?, self.job_container(container)?)))
            .collect()
    }

    pub(super) fn pool(&mut self, owner: &Node) -> Option<Pool> {
        // In a phase, `server` with any value but false means the same as `pool: server`.
        if let Some(server) = field(owner, "server")
            && server.text().and_then(|text| parse_flag(&text)) != Some(false)
        {
            return Some(Pool { name: self.dynamic(&server.with_value("server".into())), ..Pool::default() });
        }
        let node = field(owner, "pool").or_else(|| field(owner, "queue"))?;
        if node.entries().is_none() {
            return Some(Pool { name: self.dynamic(node), ..Pool::default() });
        }
        self.warn_of_misspelt_pool_keys(node);
        let name = self.pool_setting(node, "name");
        let image = self.pool_setting(node, "vmImage").or_else(|| self.pool_setting(node, "image"));
        Some(Pool { name, image, os: self.text_field(node, "os"), demands: self.texts(field(node, "demands")) })
    }

    /// Reads a key of a pool, ignoring its case.
    fn pool_setting(&mut self, pool: &Node, key: &str) -> Option<RuntimeValue> {
        self.dynamic(pool.member(key).filter(|value| !value.is_blank())?)
    }

    /// Azure lets a pool have further keys, which some pool providers read, so only a near miss is taken for a mistake.
    fn warn_of_misspelt_pool_keys(&mut self, node: &Node) {
        const KEYS: [&str; 3] = ["name", "vmImage", "demands"];
        for (key, _) in self.entries(node).filter(|(key, _)| !KEYS.contains(&key.key()) && key.key() != "image") {
            let warning = Diagnostic::warning("unknown-pool-key", format!("`{}` is not a key of a pool", key.key()));
            let warning = warning.at(&key.span).suggest(key.key(), KEYS);
            if warning.help.is_some() && !KEYS.iter().any(|known| known.eq_ignore_ascii_case(key.key())) {
                self.report(warning);
            }
        }
    }

    /// Returns a job's legs, and the limit on how many of them run at once.
    fn strategy(&mut self, node: &Node) -> (Legs, Option<RuntimeValue>) {
        self.check_keys(node, "a job's strategy", &[&["matrix", "maxParallel", "parallel"]]);
        if let (Some(_), Some(parallel)) = (field(node, "matrix"), field(node, "parallel")) {
            let error = Diagnostic::error("a strategy cannot have both `matrix` and `parallel`").at(&parallel.span);
            self.report(error.help("to limit how many legs run at once, use `maxParallel`"));
        }
        self.legs(node, "maxParallel")
    }

    /// Reads `matrix` or `parallel`. `limit` is the key that bounds how many legs of a matrix run at once.
    fn legs(&mut self, node: &Node, limit: &str) -> (Legs, Option<RuntimeValue>) {
        let Some(matrix) = field(node, "matrix") else {
            return (self.setting(node, "parallel", Self::slices).map_or(Legs::One, Legs::Slices), None);
        };
        let legs = if matrix.as_str().is_some() {
            self.dynamic(matrix).map_or(Legs::One, Legs::ComputedMatrix)
        } else {
            let legs: Vec<_> = self.entries(matrix).filter_map(|(name, values)| self.leg(name, values)).collect();
            self.check_leg_count(legs.len(), matrix);
            if legs.is_empty() { Legs::One } else { Legs::Matrix(legs) }
        };
        (legs, self.setting(node, limit, Self::count))
    }

    fn slices(&mut self, node: &Node, key: &str) -> Option<u32> {
        let count = self.count(node, key)?;
        self.check_leg_count(count as usize, node);
        Some(count)
    }

    fn check_leg_count(&mut self, count: usize, node: &Node) {
        if count > limits::SIBLINGS {
            let message = format!("{count} legs are more than the limit of {}", limits::SIBLINGS);
            self.report(Diagnostic::error(message).at(&node.span));
        }
    }

    fn leg(&mut self, name: &Node, values: &Node) -> Option<(Text, Vec<(Text, RuntimeValue)>)> {
        let name = self.text(name)?;
        if name.chars().count() > MAX_LEG_NAME {
            self.report(
                Diagnostic::error(format!("a leg's name is at most {MAX_LEG_NAME} characters long")).at(&name.span),
            );
        }
        if values.items().is_some_and(|items| !items.is_empty()) {
            let error =
                Diagnostic::error(format!("the leg `{}` must be a mapping of variables", &*name)).at(&name.span);
            self.report(
                error.help("a matrix lists named legs, and makes no cross product: use `${{ each }}` for that"),
            );
            return None;
        }
        let values = self.entries(values).filter_map(|(key, value)| Some((self.text(key)?, self.dynamic(value)?)));
        Some((name, values.collect()))
    }
}
