//! A dry run for a pipeline test, in which steps give what the test says and failures take their real course.

use indexmap::IndexMap;
use pipewright_groovy::{Result, Value};
use pipewright_model::{Outcome, PlanJob, PlanStep, Prediction, Scenario, TestRun, TestedNode, TriggerPrediction};
use pipewright_source::Span;

use crate::build::Build;
use crate::results::abort;
use crate::static_outline::StaticOutline;
use crate::steps::{self, StepCall};

const UNREACHED: &str = "the script does not get to it";

/// Returns what the step's mock gives. If there is no mock, or it has no output, most steps give `unknown`.
pub fn apply_mock(call: &mut StepCall, scenario: &dyn Scenario, unknown: Value) -> Result {
    let title = call.title()?;
    let job = call.scope.job.clone();
    let mock = scenario.mock(&[&job.key, &job.name], &[&title, call.name]);
    let result = mock.and_then(|mock| mock.result);
    let stdout = mock.map_or("", |mock| mock.stdout.as_str());
    if result == Some(Outcome::Partial) || call.name == "unstable" {
        steps::mark_unstable(call, &title, true);
    }
    Ok(match (result == Some(Outcome::Failed), call.name) {
        (failed, _) if call.flag("returnStatus", false) => i32::from(failed).into(),
        (true, _) => return Err(abort(format!("`{title}` fails, as the test specifies"))),
        _ if call.flag("returnStdout", false) => stdout.into(),
        _ if stdout.is_empty() => unknown,
        (_, "fileExists") => stdout.trim().eq_ignore_ascii_case("true").into(),
        _ => stdout.into(),
    })
}

/// Reads a finished test run of the file `written`. What it names but did not get to counts as skipped.
pub fn report(build: &Build, outcome: Outcome, written: &StaticOutline) -> TestRun {
    let outline = build.mode.take_outline();
    let mut jobs = outline.jobs;
    add_unreached(&mut jobs, written);
    let tested = |names: [&String; 2], prediction: &Prediction, span: &Option<Span>| {
        let (outcome, why) = match (outline.partial_reasons.first(), prediction) {
            (Some(reason), _) => (None, Some(reason.clone())),
            (None, Prediction::Run) => (Some(Outcome::Succeeded), None),
            (None, Prediction::Skip(why) | Prediction::Omit(why)) => (Some(Outcome::Skipped), Some(why.clone())),
            (None, Prediction::Depend(why)) => (None, Some(why.clone())),
        };
        let why = why.into_iter().chain(span.iter().map(|span| format!("at {}", span.location()))).collect();
        TestedNode { names: names.map(String::clone).into(), outcome, why, values: IndexMap::new(), steps: vec![] }
    };
    let step = |it: &PlanStep| TestedNode {
        values: it.inputs.clone(),
        ..tested([&it.name, &it.uses], &it.prediction, &it.span)
    };
    let job = |it: &PlanJob| TestedNode {
        steps: it.steps.iter().map(step).collect(),
        ..tested([&it.id, &it.name], &it.prediction, &it.span)
    };
    let reason = "a multibranch job builds every branch, whatever its Jenkinsfile says".into();
    TestRun {
        trigger: Some(TriggerPrediction { triggers: true, reason, location: None }),
        result: outcome.into(),
        error: build.state.lock().error.take(),
        jobs: jobs.iter().map(job).collect(),
    }
}

fn add_unreached(jobs: &mut Vec<PlanJob>, written: &StaticOutline) {
    for (name, span) in &written.stages {
        if !jobs.iter().any(|job| job.name == *name) {
            let job = crate::outline::new_job(name, name, Some(span.clone()));
            jobs.push(PlanJob { prediction: Prediction::Skip(UNREACHED.into()), ..job });
        }
    }
    let mut unreached: IndexMap<usize, &PlanStep> =
        written.steps.iter().filter_map(|step| Some((step.span.as_ref()?.range().start, step))).collect();
    let mut reached = vec![];
    for step in jobs.iter_mut().flat_map(|job| &mut job.steps) {
        let here = step.span.as_ref().filter(|span| span.file().name() == written.file.name());
        let Some((start, known)) = here.and_then(|span| unreached.get_key_value(&span.range().start)) else { continue };
        reached.push(*start);
        // A step in a block that was passed over has had no arguments to take its title from.
        if step.name == step.uses {
            step.name.clone_from(&known.name);
        }
    }
    for start in &reached {
        unreached.swap_remove(start);
    }
    for (start, step) in unreached {
        let stage = written.stages.iter().rfind(|(_, span)| span.range().contains(&start));
        let index = stage.and_then(|(name, _)| jobs.iter().position(|job| job.name == *name)).unwrap_or(0);
        jobs[index].steps.push(PlanStep { prediction: Prediction::Skip(UNREACHED.into()), ..step.clone() });
    }
}
