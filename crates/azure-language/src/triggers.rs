//! Whether a push, a pull request or a schedule starts a pipeline, and which filter says so.

use pipewright_source::Span;
use wildmatch::WildMatch;

use crate::Text;

const SKIP_MARKS: [&str; 9] = [
    "[skip ci]",
    "[ci skip]",
    "skip-checks: true",
    "skip-checks:true",
    "[skip azurepipelines]",
    "[azurepipelines skip]",
    "[skip azp]",
    "[azp skip]",
    "***no_ci***",
];

#[derive(Debug)]
pub struct Triggers {
    /// With none, every branch triggers.
    pub push: Option<Trigger>,
    pub pull_request: Option<Trigger>,
    pub schedules: Vec<Schedule>,
}

#[derive(Debug)]
pub struct Trigger {
    pub(crate) is_off: bool,
    pub branches: Option<Filter>,
    pub tags: Option<Filter>,
    pub paths: Option<Filter>,
    pub batch: bool,
    pub auto_cancel: bool,
    pub drafts: bool,
    pub span: Span,
}

#[derive(Debug)]
pub struct Filter {
    pub include: Vec<Text>,
    pub exclude: Vec<Text>,
    pub span: Span,
}

#[derive(Debug)]
pub struct Schedule {
    /// Five fields, in UTC.
    pub cron: Text,
    pub display_name: Option<Text>,
    pub branches: Option<Filter>,
    pub always: bool,
    pub batch: bool,
}

#[derive(Debug)]
pub struct Decision {
    pub triggers: bool,
    pub reason: String,
    pub span: Option<Span>,
}

impl Decision {
    fn new(triggers: bool, reason: impl Into<String>, span: Option<&Span>) -> Self {
        Self { triggers, reason: reason.into(), span: span.cloned() }
    }
}

impl Triggers {
    /// `reference` is a full ref. Without `changed`, path filters are not consulted.
    pub fn on_push(&self, reference: &str, message: &str, changed: Option<&[String]>) -> Decision {
        if let Some(mark) = SKIP_MARKS.iter().find(|mark| message.to_lowercase().contains(**mark)) {
            return Decision::new(false, format!("the commit's message says `{mark}`"), None);
        }
        let tag = reference.strip_prefix("refs/tags/");
        let Some(trigger) = &self.push else {
            return Decision::new(tag.is_none(), "with no `trigger`, every branch triggers and no tag does", None);
        };
        if trigger.is_off {
            return Decision::new(false, "`trigger` is `none`", Some(&trigger.span));
        }
        let by_branches =
            trigger.branches.as_ref().map(|filter| filter.judge_ref(reference, "refs/heads/", "branches"));
        match (tag, &trigger.tags, by_branches) {
            (Some(_), _, Some(decision)) if decision.triggers => decision,
            (Some(_), Some(tags), _) => tags.judge_ref(reference, "refs/tags/", "tags"),
            (Some(tag), None, _) => {
                Decision::new(false, format!("no filter includes the tag `{tag}`"), Some(&trigger.span))
            }
            (None, Some(tags), None) => Decision::new(false, "`trigger` names only tags", Some(&tags.span)),
            (None, _, by_branches) => trigger.with_paths(by_branches, changed),
        }
    }

    /// `target` is the full ref of the branch that the pull request would be merged into.
    pub fn on_pull_request(&self, target: &str, changed: Option<&[String]>) -> Decision {
        match &self.pull_request {
            None => Decision::new(true, "with no `pr`, every pull request triggers", None),
            Some(trigger) if trigger.is_off => Decision::new(false, "`pr` is `none`", Some(&trigger.span)),
            Some(trigger) => trigger.with_paths(
                trigger.branches.as_ref().map(|it| it.judge_ref(target, "refs/heads/", "branches")),
                changed,
            ),
        }
    }

    /// The first schedule that covers a branch.
    pub fn schedule_for(&self, reference: &str) -> Option<&Schedule> {
        self.schedules.iter().find(|schedule| schedule.covers(reference))
    }

    pub fn on_schedule(&self, reference: &str) -> Decision {
        match self.schedule_for(reference) {
            Some(Schedule { cron, .. }) => {
                Decision::new(true, format!("the schedule `{}` covers it", &**cron), Some(&cron.span))
            }
            None => Decision::new(false, format!("no schedule covers `{reference}`"), None),
        }
    }
}

impl Schedule {
    pub fn covers(&self, reference: &str) -> bool {
        self.branches.as_ref().is_none_or(|filter| filter.judge_ref(reference, "refs/heads/", "branches").triggers)
    }
}

impl Trigger {
    fn with_paths(&self, by_branches: Option<Decision>, changed: Option<&[String]>) -> Decision {
        let decision =
            by_branches.unwrap_or_else(|| Decision::new(true, "there is no branch filter", Some(&self.span)));
        let Some(paths) = self.paths.as_ref().filter(|_| decision.triggers) else { return decision };
        let Some(changed) = changed else {
            return Decision { reason: format!("{}, if a changed file passes `paths`", decision.reason), ..decision };
        };
        let mut decisions = changed.iter().map(|path| paths.judge_path(path));
        let first = decisions.next().unwrap_or_else(|| Decision::new(false, "no file changed", Some(&paths.span)));
        if first.triggers { first } else { decisions.find(|decision| decision.triggers).unwrap_or(first) }
    }
}

impl Filter {
    fn judge_ref(&self, reference: &str, prefix: &str, key: &str) -> Decision {
        let fits = |pattern: &&Text| {
            let full =
                if pattern.starts_with("refs/") { pattern.to_string() } else { format!("{prefix}{}", &***pattern) };
            WildMatch::new(&full).matches(reference)
        };
        let name = reference.strip_prefix(prefix).unwrap_or(reference);
        let mut decision = self.decide(name, key, self.include.iter().find(fits), self.exclude.iter().find(fits));
        decision.triggers &= reference.starts_with(prefix) || !self.include.is_empty();
        decision
    }

    /// The most specific pattern wins, and `exclude` wins a tie.
    fn judge_path(&self, path: &str) -> Decision {
        let depth = |pattern: &Text| segments(pattern).iter().filter(|part| !matches!(**part, "*" | "**")).count();
        let [include, exclude] = [&self.include, &self.exclude].map(|patterns| {
            patterns.iter().filter(|pattern| covers(pattern, path)).max_by_key(|pattern| depth(pattern))
        });
        let exclude = exclude.filter(|exclude| include.is_none_or(|include| depth(include) <= depth(exclude)));
        self.decide(path, "paths", include, exclude)
    }

    fn decide(&self, name: &str, key: &str, include: Option<&Text>, exclude: Option<&Text>) -> Decision {
        let by = |triggers, list: &str, pattern: &Text| {
            Decision::new(triggers, format!("`{name}` matches `{}` in `{key}.{list}`", &**pattern), Some(&pattern.span))
        };
        match (include, exclude) {
            (_, Some(pattern)) => by(false, "exclude", pattern),
            (Some(pattern), None) => by(true, "include", pattern),
            (None, None) => {
                let list = if self.include.is_empty() { "exclude" } else { "include" };
                Decision::new(
                    self.include.is_empty(),
                    format!("`{name}` matches nothing in `{key}.{list}`"),
                    Some(&self.span),
                )
            }
        }
    }
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

/// Whether the pattern fits the path or a folder above it.
fn covers(pattern: &str, path: &str) -> bool {
    let names = segments(path);
    // How many of the names the pattern so far can have used up.
    let mut reached = vec![0];
    for part in segments(pattern) {
        let name = WildMatch::new(part);
        reached = match reached.first() {
            Some(least) if part == "**" => (*least..=names.len()).collect(),
            _ => reached
                .iter()
                .filter(|at| names.get(**at).is_some_and(|it| name.matches(it)))
                .map(|at| at + 1)
                .collect(),
        };
    }
    !reached.is_empty()
}
