//! Checks on a run's plan that warn about a dangerous step, or refuse it, before anything runs.

mod text;

use pipewright_config::Settings;
use pipewright_model::{Backend, Placement, Plan, PlanJob, PlanStep};
use pipewright_source::Diagnostic;

use crate::quoted;
pub use text::metadata_address;
pub(crate) use text::uses_sudo;

/// The entry of `allow` that lets a step name a metadata address.
pub const METADATA_ADDRESS: &str = "metadata-address";

pub fn allows_metadata(settings: &Settings) -> bool {
    settings.site.allow.iter().any(|id| id == METADATA_ADDRESS)
}

/// An error for each step that may run and names a cloud metadata address.
pub fn metadata_steps(plan: &Plan, settings: &Settings) -> Vec<Diagnostic> {
    let refuse = |step: &PlanStep| {
        let address = step.inputs.values().find_map(|input| metadata_address(input))?;
        let message = format!("the step `{}` names {address}, where a cloud hands out credentials", step.name);
        let help = format!(
            "leave it out with --skip-step {}, or put allow = [\"{METADATA_ADDRESS}\"] in pipewright.toml",
            quoted(&step.name)
        );
        Some(with_span(Diagnostic::error(message).help(help), step))
    };
    if allows_metadata(settings) {
        return Vec::new();
    }
    plan.jobs.iter().filter(|job| may_run(job)).flat_map(runnable_steps).filter_map(refuse).collect()
}

/// An error for each step that would plainly change this machine. It is for a run in which `auto` means the host and
/// the user cannot be asked for consent.
pub fn unprotected_steps(plan: &Plan) -> Vec<Diagnostic> {
    let refuse = |job: &PlanJob, step: &PlanStep| {
        let action = if any_input(step, uses_sudo) {
            "uses sudo"
        } else if any_input(step, text::deletes_in_home) {
            "deletes in your home folder"
        } else {
            return None;
        };
        let message = format!("the step `{}` {action}, and there is no sandbox here", step.name);
        let flag = container_flag(job);
        let help = format!("add --backend host to let it change this machine, or {flag}; see `pipewright doctor`");
        Some(with_span(Diagnostic::error(message).help(help), step))
    };
    left_to_auto(plan).flat_map(|job| runnable_steps(job).filter_map(move |step| refuse(job, step))).collect()
}

/// The jobs that may run on whatever `auto` turns out to be, with no container around them.
pub fn left_to_auto(plan: &Plan) -> impl Iterator<Item = &PlanJob> {
    jobs_without_container(plan).filter(|job| backend(job) == Some(&Backend::Auto))
}

/// The flag that moves a job into a container.
pub(crate) fn container_flag(job: &PlanJob) -> String {
    crate::container_flag(job.pool.as_deref(), job.hosted_image.as_deref())
}

pub(crate) fn may_run(job: &PlanJob) -> bool {
    job.prediction.may_run() && !matches!(job.placement, Placement::Unavailable { .. })
}

fn jobs_without_container(plan: &Plan) -> impl Iterator<Item = &PlanJob> {
    plan.jobs.iter().filter(|job| may_run(job) && job.container.is_none())
}

pub(crate) fn backend(job: &PlanJob) -> Option<&Backend> {
    match &job.placement {
        Placement::Backend { backend, .. } => Some(backend),
        _ => None,
    }
}

pub(crate) fn runnable_steps(job: &PlanJob) -> impl Iterator<Item = &PlanStep> {
    job.steps.iter().filter(|step| step.prediction.may_run())
}

fn any_input(step: &PlanStep, test: fn(&str) -> bool) -> bool {
    step.inputs.values().any(|input| test(input))
}

pub(crate) fn with_span(diagnostic: Diagnostic, step: &PlanStep) -> Diagnostic {
    Diagnostic { span: step.span.clone(), ..diagnostic }
}

/// Whether a step may start a container of its own, in which only what the step mounts is there.
pub fn may_start_containers(plan: &Plan) -> bool {
    let starts_one = |step: &PlanStep| {
        let script = step.script().unwrap_or_default();
        let calls_engine = script.contains("docker") || script.contains("podman");
        step.needs.container_engine
            || (calls_engine && [" run", " build", "compose"].iter().any(|verb| script.contains(verb)))
    };
    plan.jobs.iter().flat_map(|job| &job.steps).any(starts_one) && crate::environment::docker_socket().is_some()
}
