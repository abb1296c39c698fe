//! `pipewright shell`

use std::io::{self, Write};

use pipewright_backend::{Progress, RunPaths};
use pipewright_engine::{Earlier, Exit, FailedStep, Recalled};
use pipewright_model::{Node, NodeKind, RunId};
use pipewright_source::{Diagnostic, printable};

use super::is_named;
use crate::failure::{Failure, Status};
use crate::flags::Flags;
use crate::invocation::{self, HeldRun, Invocation, Reopened};
use crate::output::terminal;
use crate::{debugger, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id [default: this project's latest]
    run: Option<String>,
    /// The job's name [default: the job that failed]
    job: Option<String>,
    #[command(flatten)]
    flags: Flags,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let mut run = None;
    let mut job = arguments.job;
    if let Some(first) = arguments.run {
        match first.parse::<RunId>() {
            Ok(id) => run = Some(id),
            // A single argument that is not a run's id names a job of the latest run.
            Err(_) if job.is_none() => job = Some(first),
            Err(_) => return Err(Failure::invalid(format!("`{first}` is not a run's id"))),
        }
    }
    let HeldRun { store, earlier } = invocation::hold(run)?;
    let Reopened { project, missing_secrets, .. } = Invocation::reopen(&earlier, arguments.flags, None)?;
    let Recalled { value: failed_step, whole } =
        choose(earlier.journal.failed_steps(&project.settings), job.as_deref(), &earlier)?;
    terminal::say(&debugger::greeting(&format!("{} > {}", failed_step.job, failed_step.step), &failed_step.process));
    if !whole {
        let fix =
            if missing_secrets.is_empty() { String::new() } else { format!("; add {}", missing_secrets.join(" ")) };
        terminal::say(&format!("note: secrets are never stored, so they are masked in this shell{}", printable(&fix)));
    }
    let paths = RunPaths {
        home: store.home().path().into(),
        tools: project.settings.tool_cache(store.home().path()),
        project: project.root().into(),
        file: earlier.tree.info.file.clone(),
        shared: Vec::new(),
        run: earlier.id(),
        program: std::env::current_exe().map_err(Failure::system)?,
    };
    let mut progress = |progress: Progress<'_>| match progress {
        Progress::Waiting(text) | Progress::Notice(text) => terminal::say(&format!("note: {}", printable(text))),
        Progress::Output(bytes) => terminal::say(String::from_utf8_lossy(bytes).trim_end()),
    };
    let exit =
        failed_step.open_shell(&project.settings, paths, &signals::interrupts()?, &mut io::stdout(), &mut progress);
    let _ = io::stdout().flush();
    Ok(if exit.map_err(Failure::system)? == Exit::Code(0) { Status::Success } else { Status::Failed })
}

/// Chooses the failed step to open a shell at: that of the job named, or else the only one.
fn choose(
    mut failed_steps: Vec<Recalled<FailedStep>>,
    job: Option<&str>,
    earlier: &Earlier,
) -> Result<Recalled<FailedStep>, Failure> {
    let id = earlier.id();
    let jobs = || earlier.tree.of_kind(NodeKind::Job);
    let ended_well = |job: &Node| job.outcome.is_some_and(|outcome| outcome.ran()) && !job.went_wrong();
    failed_steps.retain(|failed_step| !jobs().any(|job| job.info.key == failed_step.value.job && ended_well(job)));
    let names: Vec<_> = failed_steps.iter().map(|failed_step| failed_step.value.job.clone()).collect();
    if let Some(pattern) = job {
        let is_exact = names.iter().any(|name| name == pattern);
        let fits =
            |key: &str| key == pattern || !is_exact && jobs().any(|it| it.info.key == key && is_named(it, pattern));
        failed_steps.retain(|failed_step| fits(&failed_step.value.job));
    }
    let message = match (failed_steps.len(), job) {
        (1, _) => return Ok(failed_steps.remove(0)),
        _ if names.is_empty() => {
            let message = format!("run {id} has no failed step whose workspace is still there");
            return Err(Diagnostic::error(message).help("`pipewright run --break STEP` stops at any step").into());
        }
        (0, Some(job)) => format!("`{job}` is not among the failed jobs of run {id}"),
        _ => format!("several jobs of run {id} failed"),
    };
    Err(Diagnostic::error(message).help(format!("name one of these:\n{}", names.join("\n"))).into())
}
