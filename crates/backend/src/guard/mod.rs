//! What is said or refused before a run, from its plan alone.

mod text;

use pipewright_config::Settings;
use pipewright_model::{Backend, Placement, Plan, PlanJob, PlanStep};
use pipewright_source::Diagnostic;

pub use text::metadata_address;

/// The entry of `allow` that lets a step name a metadata address.
pub const METADATA_ADDRESS: &str = "metadata-address";

/// The id of the warning that `sudo` will not work.
pub const SUDO_IN_SANDBOX: &str = "sudo-in-sandbox";

pub fn allows_metadata(settings: &Settings) -> bool {
    settings.allow.iter().any(|id| id == METADATA_ADDRESS)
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
        Some(placed(Diagnostic::error(message).help(help), step))
    };
    let jobs = plan.jobs.iter().filter(|job| may_run(job) && !allows_metadata(settings));
    jobs.flat_map(steps).filter_map(refuse).collect()
}

/// For an ordinary user: a warning for each step that uses `sudo` in the sandbox. `auto` counts if it is sandboxed.
pub fn sudo_in_sandbox(plan: &Plan, auto_is_sandboxed: impl Fn() -> bool) -> Vec<Diagnostic> {
    let sandboxed = |job: &PlanJob| match backend(job) {
        Some(Backend::Sandbox) => true,
        Some(Backend::Auto) => auto_is_sandboxed(),
        _ => false,
    };
    let warn = |(job, step): (&PlanJob, &PlanStep)| {
        let message = format!("the step `{}` uses sudo, which cannot work in an ordinary user's sandbox", step.name);
        let help = format!("run the job in a container, where it does: {}", container_flag(job.pool.as_deref()));
        placed(Diagnostic::warning(SUDO_IN_SANDBOX, message).help(help), step)
    };
    let all = uncontained(plan).flat_map(|job| steps(job).map(move |step| (job, step)));
    all.filter(|(job, step)| says(step, text::uses_sudo) && sandboxed(job)).map(warn).collect()
}

/// For when `auto` means the host and nobody can be asked: an error for each step that would plainly change it.
pub fn unprotected_steps(plan: &Plan) -> Vec<Diagnostic> {
    let refuse = |job: &PlanJob, step: &PlanStep| {
        let deed = match () {
            () if says(step, text::uses_sudo) => "uses sudo",
            () if says(step, text::deletes_in_home) => "deletes in your home folder",
            () => return None,
        };
        let message = format!("the step `{}` {deed}, and there is no sandbox here", step.name);
        let flag = container_flag(job.pool.as_deref());
        let help = format!("add --backend host to let it change this machine, or {flag}; see `pipewright doctor`");
        Some(placed(Diagnostic::error(message).help(help), step))
    };
    left_to_auto(plan).flat_map(|job| steps(job).filter_map(move |step| refuse(job, step))).collect()
}

/// The jobs that may run on whatever `auto` turns out to be, with no container around them.
pub fn left_to_auto(plan: &Plan) -> impl Iterator<Item = &PlanJob> {
    uncontained(plan).filter(|job| backend(job) == Some(&Backend::Auto))
}

/// The flag that moves a pool's jobs into a container.
pub(crate) fn container_flag(pool: Option<&str>) -> String {
    match pool {
        Some(pool) => format!("-P {}=docker:IMAGE", quoted(pool)),
        None => "--backend docker:IMAGE".into(),
    }
}

fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.into(), Into::into)
}

fn may_run(job: &PlanJob) -> bool {
    job.verdict.may_run() && !matches!(job.placement, Placement::Unavailable { .. })
}

fn uncontained(plan: &Plan) -> impl Iterator<Item = &PlanJob> {
    plan.jobs.iter().filter(|job| may_run(job) && job.container.is_none())
}

fn backend(job: &PlanJob) -> Option<&Backend> {
    match &job.placement {
        Placement::Backend { backend, .. } => Some(backend),
        _ => None,
    }
}

fn steps(job: &PlanJob) -> impl Iterator<Item = &PlanStep> {
    job.steps.iter().filter(|step| step.verdict.may_run())
}

fn says(step: &PlanStep, test: fn(&str) -> bool) -> bool {
    step.inputs.values().any(|input| test(input))
}

fn placed(diagnostic: Diagnostic, step: &PlanStep) -> Diagnostic {
    Diagnostic { span: step.span.clone(), ..diagnostic }
}
