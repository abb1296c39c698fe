//! Compares a simulated run with what its test expects.

use std::sync::atomic::Ordering::Relaxed;

use pipewright_config::Selection;
use pipewright_model::{TestRun, TestedNode};
use pipewright_source::closest;

use super::file::{Target, Test};

/// Each expectation that does not hold, with its explanation on the following lines.
pub fn failures(test: &Test, run: &TestRun) -> Vec<String> {
    let mut failures = Vec::new();
    match (test.triggers, &run.trigger) {
        (Some(_), None) => {
            failures.push("`triggers` needs a `branch`, `changed` or `reason` that describes a trigger".into())
        }
        (Some(expected), Some(prediction)) if expected != prediction.triggers => {
            let place = prediction.location.as_ref().map(|at| format!(" ({at})")).unwrap_or_default();
            let should = if expected { "should" } else { "should not" };
            failures.push(format!("the pipeline {should} trigger\n  {}{place}", prediction.reason));
        }
        _ => {}
    }
    // A script that breaks off has skipped everything after it, which must not pass for the pipeline's choice.
    let has_unexpected_error = run.error.is_some() && test.result.is_none() && test.given.is_empty();
    if has_unexpected_error || test.result.is_some_and(|expected| expected != run.result) {
        let expected = test.result.map_or("no error".into(), |result| result.to_string());
        let error = run.error.iter().map(|error| format!("\n  {error}")).collect::<String>();
        failures.push(format!("expected {expected}, but the run ends as {}{error}", run.result));
    }
    for (targets, should_run) in [(&test.runs, true), (&test.skips, false)] {
        for target in targets {
            failures.extend(check_matching(target, run, |name, found| check_running(name, found, should_run)));
        }
    }
    for (target, values) in &test.values {
        for (key, pattern) in values {
            failures.extend(check_matching(target, run, |name, found| check_value(name, found, key, pattern)));
        }
    }
    let unused = test.given.iter().filter(|(_, given)| !given.used.load(Relaxed));
    failures.extend(unused.map(|(target, _)| format!("`given` names `{target}`, but no such step runs")));
    if test.triggers.is_none()
        && test.result.is_none()
        && test.runs.is_empty()
        && test.skips.is_empty()
        && test.values.is_empty()
    {
        failures.push("this test expects nothing: add `triggers`, `result`, `runs`, `skips` or `values`".into());
    }
    failures
}

fn names(of: &TestedNode) -> Vec<&str> {
    of.names.iter().map(String::as_str).collect()
}

/// Checks every job that `text` names, or if it names none, every step. Naming nothing is a failure too.
fn check_matching(text: &str, run: &TestRun, check: impl Fn(&str, &TestedNode) -> Option<String>) -> Vec<String> {
    let target = Target::parse(text);
    let jobs = run.jobs.iter().filter(|job| target.job.is_none() && Selection::fits(target.name, &names(job)));
    let mut found: Vec<(String, &TestedNode)> = jobs.map(|job| (job.names[0].clone(), job)).collect();
    let steps = || run.jobs.iter().flat_map(|job| job.steps.iter().map(move |step| (job, step)));
    if found.is_empty() {
        let named = steps().filter(|(job, step)| target.is_step(&names(job), &names(step)));
        found.extend(named.map(|(job, step)| (format!("{} > {}", job.names[0], step.names[0]), step)));
    }
    if found.is_empty() {
        let known = run.jobs.iter().chain(steps().map(|(_, step)| step)).flat_map(names);
        let hint = closest(target.name, known).map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        return vec![format!("there is no job or step `{text}`{hint}")];
    }
    found.iter().filter_map(|(name, found)| check(name, found)).collect()
}

fn explained(headline: String, found: &TestedNode) -> Option<String> {
    Some(found.why.iter().fold(headline, |text, line| format!("{text}\n  {line}")))
}

fn check_running(name: &str, found: &TestedNode, should_run: bool) -> Option<String> {
    match found.outcome.map(|outcome| outcome.ran() || outcome == pipewright_model::Outcome::Recorded) {
        Some(ran) if ran == should_run => None,
        Some(true) => explained(format!("`{name}` should be skipped, but it runs"), found),
        Some(false) => explained(format!("`{name}` should run, but it is skipped"), found),
        None => explained(format!("whether `{name}` runs depends on a value that the test does not give"), found),
    }
}

fn check_value(name: &str, found: &TestedNode, key: &str, pattern: &str) -> Option<String> {
    if let Some(not_running) = check_running(name, found, true) {
        return Some(not_running);
    }
    match found.values.iter().find(|(known, _)| known.eq_ignore_ascii_case(key)) {
        Some((_, value)) if wildmatch::WildMatch::new(pattern).matches(value.trim()) => None,
        Some((_, value)) => Some(format!("`{key}` of `{name}` should be `{pattern}`\n  it is `{}`", value.trim())),
        None => {
            let hint =
                closest(key, found.values.keys().map(String::as_str)).map(|key| format!("; did you mean `{key}`?"));
            Some(format!("`{name}` has no value `{key}`{}", hint.unwrap_or_default()))
        }
    }
}
