//! Comparing a plan with this machine, to say before the first step what would fail later.

mod programs;
mod publishing;
mod shell;

use std::collections::HashSet;
use std::path::Path;

use pipewright_config::Settings;
use pipewright_model::{Backend, ContainerEngine, Plan, PlanJob, PlanStep};
use pipewright_source::{Diagnostic, MissingSetting};
use pipewright_worker::Cancel;

use crate::containers::Client;
use crate::guard::{backend, container_flag, may_run, runnable_steps, uses_sudo, with_span};
use crate::quoted;
use crate::sandbox::{self, Launcher, is_root};
pub use publishing::publishes_or_deploys;

/// The machine on which pipewright runs, and the way in which it was started.
pub struct ThisMachine<'a> {
    pub settings: &'a Settings,
    /// The `pipewright` binary.
    pub program: &'a Path,
    pub has_terminal: bool,
}

/// Returns a warning, with its fix, for each thing that is missing or that would leave this machine.
pub fn check(plan: &Plan, machine: &ThisMachine<'_>) -> Vec<Diagnostic> {
    let jobs: Vec<&PlanJob> = plan.jobs.iter().filter(|job| may_run(job)).collect();
    let mut warnings = Vec::from_iter(missing_engine(&jobs, machine));
    warnings.extend(programs::missing(&jobs, machine.settings));
    for job in &jobs {
        for step in runnable_steps(job) {
            warnings.extend(unusable_sudo(job, step));
            warnings.extend(publishing::warning(step));
            if !machine.has_terminal {
                warnings.extend(unanswered_question(step));
            }
        }
    }
    // The legs of a matrix have the same steps.
    let mut seen = HashSet::new();
    warnings.retain(|warning| seen.insert(warning.message.clone()));
    warnings
}

/// Whether a step runs directly on this machine, and not in a container or elsewhere.
fn runs_here(job: &PlanJob, step: &PlanStep) -> bool {
    let is_local = backend(job).is_some_and(Backend::uses_this_system);
    is_local && step.needs.container.is_none()
}

fn unanswered_question(step: &PlanStep) -> Option<Diagnostic> {
    let fix = step.needs.fix_for_no_terminal?;
    let message = format!("the step `{}` asks a question, and there is no terminal to answer it on", step.name);
    Some(with_span(
        Diagnostic::warning("missing-terminal", message).help(format!("run the pipeline on a terminal, or {fix}")),
        step,
    ))
}

fn unusable_sudo(job: &PlanJob, step: &PlanStep) -> Option<Diagnostic> {
    let is_confined = runs_here(job, step) && backend(job) != Some(&Backend::Host);
    if !is_confined || !step.inputs.values().any(|input| uses_sudo(input)) {
        return None;
    }
    let confinement = match sandbox::launcher() {
        Ok(Launcher::Bubblewrap(_)) if !is_root() => "in a sandbox that bubblewrap makes",
        Err(_) if backend(job) == Some(&Backend::Auto) && sandbox::has_landlock() => "under Landlock",
        _ => return None,
    };
    let message = format!("the step `{}` uses sudo, which cannot work {confinement}", step.name);
    let help = format!(
        "allow namespaces as `pipewright doctor` shows, or run the job in a container: {}",
        container_flag(job)
    );
    Some(with_span(Diagnostic::warning("sudo-in-sandbox", message).help(help), step))
}

/// Warns of the first job that needs a container engine on this machine, if none answers.
fn missing_engine(jobs: &[&PlanJob], machine: &ThisMachine<'_>) -> Option<Diagnostic> {
    let mut local_jobs = jobs.iter().filter(|job| backend(job).is_some_and(|backend| !backend.is_remote()));
    let (job, need) = local_jobs.find_map(|job| Some((job, engine_need(job)?)))?;
    let engine = match need {
        EngineNeed::Backend(engine) => Some(engine),
        EngineNeed::Task(_) => Some(ContainerEngine::Docker),
        EngineNeed::Containers => machine.settings.site.machines.engine,
    };
    let cause = Client::connect(engine, machine.program, &Cancel::default()).err()?;
    let message = format!("the job `{}` needs a container engine: {cause}", job.name);
    let warning = Diagnostic { span: job.span.clone(), ..Diagnostic::warning("missing-engine", message) };
    Some(match need {
        EngineNeed::Backend(_) => warning.help("install or start it, or choose another back end"),
        EngineNeed::Task(step) => {
            let help =
                format!("install or start Docker, or leave the step out with --skip-step {}", quoted(&step.name));
            with_span(warning.help(help), step)
        }
        EngineNeed::Containers => warning
            .help("install or start Docker or Podman, or run the steps without containers: --container '*=none'")
            .for_missing_setting(MissingSetting::ContainerEngine),
    })
}

#[derive(Clone, Copy)]
enum EngineNeed<'a> {
    Backend(ContainerEngine),
    /// The job, or one of its steps or services, has a container.
    Containers,
    /// This step calls the engine itself.
    Task(&'a PlanStep),
}

fn engine_need(job: &PlanJob) -> Option<EngineNeed<'_>> {
    if let Some(Backend::Container(engine, _)) = backend(job) {
        return Some(EngineNeed::Backend(*engine));
    }
    let has_step_container = runnable_steps(job).any(|step| step.needs.container.is_some());
    if job.container.is_some() || !job.services.is_empty() || has_step_container {
        return Some(EngineNeed::Containers);
    }
    runnable_steps(job).find(|step| calls_docker(job, step)).map(EngineNeed::Task)
}

fn calls_docker(job: &PlanJob, step: &PlanStep) -> bool {
    if step.needs.container_engine {
        return true;
    }
    if !step.needs.shell || !runs_here(job, step) {
        return false;
    }
    let parsed = shell::parse(step.script().unwrap_or_default());
    parsed.commands.iter().any(|command| command.program() == "docker" && parsed.depends_on(command))
}
