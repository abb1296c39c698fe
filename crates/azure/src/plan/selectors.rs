//! Reporting flags such as `--job` and `--step` whose patterns match nothing in the pipeline.

use pipewright_config::Selection;
use pipewright_model::{PlanJob, Prediction};
use pipewright_source::Diagnostic;

use crate::Prepared;
use crate::dispatch::{JobSelection, step_names};

pub(super) fn unmatched_selectors(
    prepared: &Prepared<'_>,
    jobs: &[&PlanJob],
    has_unknown_legs: bool,
) -> Vec<Diagnostic> {
    let pipeline = &prepared.pipeline;
    let selection = &prepared.request.settings.inputs.select;
    let mut found = Vec::new();
    let mut check =
        |flag: &str, patterns: &[String], names: &dyn Fn() -> Vec<String>, finds: &dyn Fn(&str, &[&str]) -> bool| {
            for pattern in patterns {
                let names = names();
                let mut names: Vec<_> = names.iter().map(String::as_str).collect();
                if !finds(pattern, &names) {
                    names.sort_unstable();
                    names.dedup();
                    let some = names.iter().take(12).copied().collect::<Vec<_>>().join(", ");
                    let help =
                        if names.is_empty() { "the pipeline has none".into() } else { format!("choose from: {some}") };
                    let error = Diagnostic::error(format!("{flag} `{pattern}` matches nothing"));
                    found.push(error.help(help + "; `pipewright plan` shows all").suggest(pattern, names));
                }
            }
        };
    let written_jobs = || pipeline.stages.iter().flat_map(|stage| &stage.jobs);
    let stages = || jobs.iter().filter_map(|job| job.stage.clone()).collect();
    let job_names =
        || jobs.iter().map(|job| job.id.clone()).chain(written_jobs().map(|job| job.unit.name.clone())).collect();
    let steps = || {
        let written =
            written_jobs().flat_map(|job| job.steps()).flat_map(|step| step_names(step, "")).map(String::from);
        jobs.iter()
            .flat_map(|job| &job.steps)
            .map(|step| step.name.clone())
            .chain(written)
            .chain(["Checkout".into()])
            .collect()
    };
    let values = || jobs.iter().flat_map(|job| &job.matrix).map(|(key, value)| format!("{key}:{value}")).collect();
    check("--stage", &selection.stages, &stages, &|pattern, _| JobSelection::finds_stage(pipeline, pattern));
    check("--job", &selection.jobs, &job_names, &|pattern, _| JobSelection::finds_job(pipeline, pattern));
    check("--step", &selection.steps, &steps, &Selection::fits);
    check("--skip-step", &selection.skip_steps, &steps, &Selection::fits);
    check("--matrix", &selection.matrix, &values, &|pattern, values| {
        has_unknown_legs || Selection::fits(pattern, values)
    });
    let tasks: Vec<_> = jobs.iter().flat_map(|job| &job.steps).map(|step| step.uses.as_str()).collect();
    for name in &selection.skip_tasks {
        let only = Selection { skip_tasks: vec![name.clone()], ..Selection::default() };
        if !tasks.iter().any(|task| only.skips_task(task)) {
            let warning = Diagnostic::warning("unused-skip", format!("--skip-task `{name}` matches no task"));
            found.push(
                warning.suggest(name, tasks.iter().filter_map(|task| task.split('@').next()?.rsplit('.').next())),
            );
        }
    }
    let chooses =
        [&selection.stages, &selection.jobs, &selection.steps, &selection.matrix].iter().any(|it| !it.is_empty());
    let omitted = |job: &&PlanJob| matches!(job.prediction, Prediction::Omit(_));
    if chooses && !found.iter().any(Diagnostic::is_error) && jobs.iter().all(omitted) {
        found.push(Diagnostic::error("no job matches all the selectors together").help("leave one of them out"));
    }
    found
}
