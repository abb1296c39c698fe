//! What is said before the first step: all that this site lacks, and selectors that match nothing.

use std::collections::HashSet;

use pipewright_azure_language::{self as language, Action, Body, Deployment, Job, Legs, Step, Strategy, narrow};
use pipewright_model::{PlanStep, Support};
use pipewright_source::{Diagnostic, MissingSetting};

use super::selectors::unmatched_selectors;
use super::{MAX_INPUT_BYTES, MAX_STEPS, draft_plan};
use crate::Prepared;
use crate::dispatch::Leg;
use crate::run::NamedRepository;
use crate::variables::Expanded;

fn too_large() -> Diagnostic {
    let limits = format!("{MAX_STEPS} steps or {} MiB of inputs and variables", MAX_INPUT_BYTES >> 20);
    Diagnostic::error(format!("all legs together have more than the limit of {limits}"))
}

pub fn survey(prepared: &Prepared<'_>) -> Vec<Diagnostic> {
    let jobs = prepared.pipeline.stages.iter().flat_map(|stage| &stage.jobs);
    let may_fit = jobs.map(least_steps).fold(0, usize::saturating_add) <= MAX_STEPS;
    if !may_fit {
        return vec![too_large()];
    }
    let mut draft = draft_plan(prepared);
    if draft.is_too_large() {
        return vec![too_large()];
    }
    let jobs: Vec<_> = draft.jobs.iter().map(|(_, job)| job).collect();
    let mut found = unmatched_selectors(prepared, &jobs, draft.placeholder.is_some());
    // One warning for each missing setting, however many steps need it.
    let mut named = HashSet::new();
    for warning in draft.missing_settings.drain(..) {
        let is_new = named.insert(warning.missing_setting.clone());
        if is_new {
            found.push(warning);
        }
    }
    *prepared.surveyed.lock() = Some(draft);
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

pub(super) fn check_leg(leg: &Leg<'_>, prepared: &Prepared<'_>, missing_settings: &mut Vec<Diagnostic>) {
    let pipeline = &prepared.pipeline;
    let levels = [&pipeline.variables, &pipeline.stages[leg.position.stage].unit.variables, &leg.job.unit.variables];
    for variable in levels.into_iter().flatten() {
        if let language::Variable::Group(name) = variable
            && prepared.request.settings.group(name).is_none()
        {
            let warning =
                Diagnostic::warning("missing-group", format!("the variable group `{}` has no values here", &**name));
            let help =
                format!("give them under [groups.\"{}\"] in pipewright.toml, or with --var and --secret", &**name);
            missing_settings
                .push(warning.at(&name.span).help(help).for_missing_setting(MissingSetting::Group(name.to_string())));
        }
    }
    for alias in &leg.machine_request.undeclared {
        let message = format!("`{}` is not under `resources.containers`, so it is taken for an image", &**alias);
        let help = format!("name the image with --container {0}=IMAGE, or do without: --container {0}=none", &**alias);
        let warning = Diagnostic::warning("missing-container", message).at(&alias.span).help(help);
        let warning = warning.suggest(alias, pipeline.resources.containers.iter().map(|known| known.alias.as_str()));
        missing_settings.push(warning.for_missing_setting(MissingSetting::Container(alias.to_string())));
    }
}

pub(super) fn check_step(
    step: &Step,
    planned: &PlanStep,
    variables: &Expanded<'_>,
    prepared: &Prepared<'_>,
    missing_settings: &mut Vec<Diagnostic>,
) {
    let mut add_warning = |warning: Diagnostic, missing_setting| {
        missing_settings.push(step.origin.explain(warning.for_missing_setting(missing_setting)))
    };
    if planned.support == Support::Missing {
        let uses = &planned.uses;
        let name = planned.uses.split('@').next().unwrap_or_default();
        let warning = Diagnostic::warning(
            "missing-task",
            format!("the task {uses} is not supported, and fails if it is reached"),
        );
        let help = format!("leave it out with --skip-task {name}, or replace it under [tasks] in pipewright.toml");
        add_warning(warning.at(&step.origin.span).help(help), MissingSetting::Task(uses.clone()));
    }
    if planned.support == Support::Native {
        for (_, value) in step.inputs.iter().chain(&step.env) {
            if let Some(secret) = variables.expand(value).ok().and_then(|expansion| expansion.missing_secret) {
                let message = format!("the secret `{secret}` has no value here, so the steps that use it fail");
                let warning = Diagnostic::warning("missing-secret", message).at(&narrow(&value.span, &secret));
                add_warning(
                    warning.help(format!("pass --secret {secret}=VALUE")),
                    MissingSetting::Secret(secret.to_string()),
                );
            }
        }
    }
    if let (Action::Checkout, Some(alias)) = (&step.action, step.input("repository"))
        && let Some(NamedRepository { repository, .. }) = crate::run::repository(alias, &prepared.pipeline)
        && repository.url.is_none()
        && prepared.request.settings.repo(&repository.alias).is_none()
    {
        let message = format!("`{}` has no address to clone from, so its checkout fails", repository.alias);
        let warning = Diagnostic::warning("missing-repository", message).at(&alias.span);
        add_warning(warning.help(format!("pass {}", repository.flag())), MissingSetting::Repository(repository.alias));
    }
}
