//! What is said before the first step: all that this site lacks, and selectors that match nothing.

use std::collections::HashSet;

use pipewright_azure_language::{self as language, Action, Body, Deployment, Job, Legs, Step, Strategy, narrow};
use pipewright_config::Selection;
use pipewright_model::{PlanJob, PlanStep, Prediction, Support};
use pipewright_source::{Diagnostic, Lack};

use super::{MAX_INPUT_BYTES, MAX_STEPS, write_down};
use crate::Prepared;
use crate::dispatch::{Choice, Leg, step_names};
use crate::variables::Expanded;

pub fn survey(prepared: &Prepared<'_>) -> Vec<Diagnostic> {
    let jobs = prepared.pipeline.stages.iter().flat_map(|stage| &stage.jobs);
    let may_fit = jobs.map(least_steps).fold(0, usize::saturating_add) <= MAX_STEPS;
    let Some(mut written) = may_fit.then(|| write_down(prepared)).filter(|written| !written.is_too_large()) else {
        let limits = format!("{MAX_STEPS} steps or {} MiB of inputs and variables", MAX_INPUT_BYTES >> 20);
        return vec![Diagnostic::error(format!("all legs together have more than the limit of {limits}"))];
    };
    let jobs: Vec<_> = written.jobs.iter().map(|(_, job)| job).collect();
    let mut found = unmatched_selectors(prepared, &jobs, written.placeholder.is_some());
    // One warning for each thing that is lacking, however many steps need it.
    let mut named = HashSet::new();
    found.extend(written.lacks.drain(..).filter(|warning| named.insert(warning.lack.clone())));
    *prepared.surveyed.lock() = Some(written);
    found
}

/// The steps of all legs that can be counted without evaluating anything.
fn least_steps(job: &Job) -> usize {
    let repeats = match (&job.legs, &job.body) {
        (Legs::Matrix(legs), _) => legs.len(),
        (Legs::Slices(count), _) => count.text.trim().parse().unwrap_or(1),
        (_, Body::Deployment(Deployment { strategy: Strategy::Canary { increments }, .. })) => increments.len(),
        _ => 1,
    };
    job.steps().count().saturating_mul(repeats)
}

pub(super) fn of_leg(leg: &Leg<'_>, prepared: &Prepared<'_>, lacks: &mut Vec<Diagnostic>) {
    let pipeline = &prepared.pipeline;
    let levels = [&pipeline.variables, &pipeline.stages[leg.position.0].unit.variables, &leg.job.unit.variables];
    for variable in levels.into_iter().flatten() {
        if let language::Variable::Group(name) = variable
            && prepared.request.settings.group(name).is_none()
        {
            let warning =
                Diagnostic::warning("missing-group", format!("the variable group `{}` has no values here", &**name));
            let help =
                format!("give them under [groups.\"{}\"] in pipewright.toml, or with --var and --secret", &**name);
            lacks.push(warning.at(&name.span).help(help).lacking(Lack::Group(name.to_string())));
        }
    }
    for alias in &leg.placing.undeclared {
        let message = format!("`{}` is not under `resources.containers`, so it is taken for an image", &**alias);
        let help = format!("name the image with --container {0}=IMAGE, or do without: --container {0}=none", &**alias);
        let warning = Diagnostic::warning("missing-container", message).at(&alias.span).help(help);
        let warning = warning.suggest(alias, pipeline.resources.containers.iter().map(|known| known.alias.as_str()));
        lacks.push(warning.lacking(Lack::Container(alias.to_string())));
    }
}

pub(super) fn of_step(
    step: &Step,
    planned: &PlanStep,
    variables: &Expanded<'_>,
    prepared: &Prepared<'_>,
    lacks: &mut Vec<Diagnostic>,
) {
    let mut lack = |warning: Diagnostic, lack| lacks.push(step.origin.explain(warning.lacking(lack)));
    if planned.support == Support::Missing {
        let (uses, name) = (&planned.uses, planned.uses.split('@').next().unwrap_or_default());
        let warning = Diagnostic::warning(
            "missing-task",
            format!("the task {uses} is not supported, and fails if it is reached"),
        );
        let help = format!("leave it out with --skip-task {name}, or replace it under [tasks] in pipewright.toml");
        lack(warning.at(&step.origin.span).help(help), Lack::Task(uses.clone()));
    }
    for (_, value) in step.inputs.iter().chain(&step.env).filter(|_| planned.support == Support::Native) {
        if let Some(secret) = variables.expand(value).ok().and_then(|expansion| expansion.lacks) {
            let message = format!("the secret `{secret}` has no value here, so the steps that use it fail");
            let warning = Diagnostic::warning("missing-secret", message).at(&narrow(&value.span, &secret));
            lack(warning.help(format!("pass --secret {secret}=VALUE")), Lack::Secret(secret.to_string()));
        }
    }
    if let (Action::Checkout, Some(alias)) = (&step.action, step.input("repository"))
        && let Some((repository, _)) = crate::run::repository(alias, &prepared.pipeline)
        && repository.url.is_none()
        && prepared.request.settings.repo(&repository.alias).is_none()
    {
        let message = format!("`{}` has no address to clone from, so its checkout fails", repository.alias);
        let warning = Diagnostic::warning("missing-repository", message).at(&alias.span);
        lack(warning.help(format!("pass {}", repository.flag())), Lack::Repository(repository.alias));
    }
}

fn unmatched_selectors(prepared: &Prepared<'_>, jobs: &[&PlanJob], has_unknown_legs: bool) -> Vec<Diagnostic> {
    let (pipeline, selection) = (&prepared.pipeline, &prepared.request.settings.select);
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
    check("--stage", &selection.stages, &stages, &|pattern, _| Choice::finds_stage(pipeline, pattern));
    check("--job", &selection.jobs, &job_names, &|pattern, _| Choice::finds_job(pipeline, pattern));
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
    let omitted = |job: &&PlanJob| matches!(job.verdict, Prediction::Omit(_));
    if chooses && !found.iter().any(Diagnostic::is_error) && jobs.iter().all(omitted) {
        found.push(Diagnostic::error("no job matches all the selectors together").help("leave one of them out"));
    }
    found
}
