//! Whether a push, a pull request or a schedule starts a pipeline, and which filter says so.

use pipewright_source::Span;
use wildmatch::WildMatch;

use crate::Text;

const BRANCH_PREFIX: &str = "refs/heads/";
const TAG_PREFIX: &str = "refs/tags/";

/// A commit whose message holds one of these, in any case, does not trigger the pipeline.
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
    /// The `trigger` key. Without it, every branch triggers.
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
    /// A cron expression of five fields, in UTC.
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
    /// Decides whether a push triggers. `reference` is a full ref. Without `changed`, path filters are not consulted.
    pub fn on_push(&self, reference: &str, message: &str, changed: Option<&[String]>) -> Decision {
        if let Some(mark) = SKIP_MARKS.iter().find(|mark| message.to_lowercase().contains(**mark)) {
            return Decision::new(false, format!("the commit's message says `{mark}`"), None);
        }
        let tag = reference.strip_prefix(TAG_PREFIX);
        let Some(trigger) = &self.push else {
            return Decision::new(tag.is_none(), "with no `trigger`, every branch triggers and no tag does", None);
        };
        if trigger.is_off {
            return Decision::new(false, "`trigger` is `none`", Some(&trigger.span));
        }
        let by_branches = trigger.branches.as_ref().map(|filter| filter.match_branch(reference));
        if let Some(tag) = tag {
            // A pattern under `branches` can name tags too, as `refs/tags/v*` does.
            if let Some(decision) = by_branches
                && decision.triggers
            {
                return decision;
            }
            return match &trigger.tags {
                Some(tags) => tags.match_ref(reference, TAG_PREFIX, "tags"),
                None => Decision::new(false, format!("no filter includes the tag `{tag}`"), Some(&trigger.span)),
            };
        }
        if by_branches.is_none()
            && let Some(tags) = &trigger.tags
        {
            return Decision::new(false, "`trigger` names only tags", Some(&tags.span));
        }
        trigger.apply_path_filter(by_branches, changed)
    }

    /// Decides whether a pull request triggers. `target` is the full ref of the branch that it would be merged into.
    pub fn on_pull_request(&self, target: &str, changed: Option<&[String]>) -> Decision {
        match &self.pull_request {
            None => Decision::new(true, "with no `pr`, every pull request triggers", None),
            Some(trigger) if trigger.is_off => Decision::new(false, "`pr` is `none`", Some(&trigger.span)),
            Some(trigger) => {
                let by_branches = trigger.branches.as_ref().map(|filter| filter.match_branch(target));
                trigger.apply_path_filter(by_branches, changed)
            }
        }
    }

    /// Returns the first schedule that covers a branch.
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
        self.branches.as_ref().is_none_or(|filter| filter.match_branch(reference).triggers)
    }
}

impl Trigger {
    /// Narrows the branch filter's decision: at least one changed file must also pass `paths`.
    fn apply_path_filter(&self, by_branches: Option<Decision>, changed: Option<&[String]>) -> Decision {
        let decision =
            by_branches.unwrap_or_else(|| Decision::new(true, "there is no branch filter", Some(&self.span)));
        if !decision.triggers {
            return decision;
        }
        let Some(paths) = &self.paths else { return decision };
        let Some(changed) = changed else {
            return Decision { reason: format!("{}, if a changed file passes `paths`", decision.reason), ..decision };
        };
        let mut decisions = changed.iter().map(|path| paths.match_path(path));
        let first = decisions.next().unwrap_or_else(|| Decision::new(false, "no file changed", Some(&paths.span)));
        // If no file passes, the first file's reason is the one given.
        if first.triggers { first } else { decisions.find(|decision| decision.triggers).unwrap_or(first) }
    }
}

impl Filter {
    fn match_branch(&self, reference: &str) -> Decision {
        self.match_ref(reference, BRANCH_PREFIX, "branches")
    }

    /// Applies the filter to a full ref. A pattern that is not a full ref itself is taken to start with `prefix`.
    fn match_ref(&self, reference: &str, prefix: &str, key: &str) -> Decision {
        let matches = |pattern: &str| {
            let full = if pattern.starts_with("refs/") { pattern.to_string() } else { format!("{prefix}{pattern}") };
            WildMatch::new(&full).matches(reference)
        };
        let include = self.include.iter().find(|pattern| matches(pattern));
        let exclude = self.exclude.iter().find(|pattern| matches(pattern));
        let name = reference.strip_prefix(prefix).unwrap_or(reference);
        let mut decision = self.decide(name, key, include, exclude);
        // An empty `include` stands for every ref of the filter's own kind, so a branch filter does not admit tags.
        if self.include.is_empty() && !reference.starts_with(prefix) {
            decision.triggers = false;
        }
        decision
    }

    /// Applies the filter to a file's path. The most specific pattern wins, and `exclude` wins a tie.
    fn match_path(&self, path: &str) -> Decision {
        let include = most_specific_match(&self.include, path);
        let exclude = most_specific_match(&self.exclude, path);
        match (include, exclude) {
            (Some(included), Some(excluded)) if specificity(included) > specificity(excluded) => {
                self.decide(path, "paths", include, None)
            }
            _ => self.decide(path, "paths", include, exclude),
        }
    }

    /// Words the decision for `name`, given the patterns that matched it. `key` is the filter's key in the file.
    fn decide(&self, name: &str, key: &str, include: Option<&Text>, exclude: Option<&Text>) -> Decision {
        let matched = |triggers, list: &str, pattern: &Text| {
            Decision::new(triggers, format!("`{name}` matches `{}` in `{key}.{list}`", &**pattern), Some(&pattern.span))
        };
        let unmatched = |triggers, list: &str| {
            Decision::new(triggers, format!("`{name}` matches nothing in `{key}.{list}`"), Some(&self.span))
        };
        match (include, exclude) {
            (_, Some(pattern)) => matched(false, "exclude", pattern),
            (Some(pattern), None) => matched(true, "include", pattern),
            (None, None) if self.include.is_empty() => unmatched(true, "exclude"),
            (None, None) => unmatched(false, "include"),
        }
    }
}

fn most_specific_match<'a>(patterns: &'a [Text], path: &str) -> Option<&'a Text> {
    patterns.iter().filter(|pattern| covers(pattern, path)).max_by_key(|pattern| specificity(pattern))
}

/// Counts the segments of a pattern that are not bare wildcards.
fn specificity(pattern: &str) -> usize {
    segments(pattern).iter().filter(|segment| !matches!(**segment, "*" | "**")).count()
}

fn segments(path: &str) -> Vec<&str> {
    path.split('/').filter(|part| !matches!(*part, "" | ".")).collect()
}

/// Whether the pattern matches the path or a folder above it.
fn covers(pattern: &str, path: &str) -> bool {
    let names = segments(path);
    // Each number, in rising order, is a count of leading names that the pattern's segments so far can match.
    let mut matched_counts = vec![0];
    for segment in segments(pattern) {
        let Some(&fewest) = matched_counts.first() else { return false };
        matched_counts = if segment == "**" {
            (fewest..=names.len()).collect()
        } else {
            let wildcard = WildMatch::new(segment);
            let next_name_matches = |count: &usize| names.get(*count).is_some_and(|name| wildcard.matches(name));
            matched_counts.into_iter().filter(next_name_matches).map(|count| count + 1).collect()
        };
    }
    !matched_counts.is_empty()
}
