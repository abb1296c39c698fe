//! A shell where a step runs: while its run waits, or after it has ended.

use std::io::Write;

use pipewright_backend::{
    ContainerRole, JobRequest, Machine, MachineError, Machines, Progress, RunPaths, Target, Workspace,
};
use pipewright_config::Settings;
use pipewright_model::{ContainerSpec, Needs, NoteKind};
use pipewright_worker::{Cancel, EntryKind, Exit, Process, ScriptFile, WorkerError};
use serde::{Deserialize, Serialize};

use crate::{JournalReader, Lease, Node, Recalled, Run, Topic};

const FAILED_STEPS: Topic<FailedStep> = Topic::new("spot", 1);

/// The user's own start-up files would change the step's environment.
const SHELL: &str = "command -v bash >/dev/null && exec bash --noprofile --norc -i; exec sh -i";

/// What a step runs, or else only the folder and the environment that it has.
#[derive(Clone, Debug)]
pub struct StepProcess {
    pub process: Process,
    pub target: Target,
}

/// Where a run has stopped.
pub struct DebugStop<'a> {
    pub job: &'a str,
    pub step: &'a str,
    /// Why the step failed. This is `None` at a breakpoint before the step.
    pub failure: Option<&'a str>,
    pub process: &'a Process,
    pub cancel: &'a Cancel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DebugChoice {
    /// Run the step, for the first time or again.
    Run,
    Skip,
    Abort,
}

/// Opens a shell that writes to the screen which it is given.
pub type Shell<'a> = &'a dyn Fn(&mut dyn Write) -> Result<Exit, WorkerError>;

/// Somebody who wants a run to stop at a failure.
pub trait Debugger: Send + Sync {
    /// Whether to stop before the step that goes by these names, too.
    fn breaks_at(&self, names: &[&str]) -> bool;

    fn prompt(&self, stop: &DebugStop<'_>, shell: Shell<'_>) -> DebugChoice;
}

impl Run {
    pub fn debugger(&self) -> Option<&dyn Debugger> {
        self.0.debugger.as_deref()
    }
}

impl Lease {
    /// Waits for the debugger, if there is one. Sources that were edited meanwhile come in before the step runs.
    pub fn prompt(
        &self,
        step: &Node,
        failure: Option<&str>,
        step_process: &StepProcess,
        cancel: &Cancel,
    ) -> Option<DebugChoice> {
        let run = step.run();
        let failure = failure.map(|failure| step.run().fit(failure));
        let stop = DebugStop {
            job: step.job_key(),
            step: step.name(),
            failure: failure.as_deref(),
            process: &step_process.process,
            cancel,
        };
        let debugger = run.debugger()?;
        if self.is_lost() {
            return None;
        }
        let choice = debugger.prompt(&stop, &|screen| open_shell(self, step_process.clone(), cancel, screen));
        match choice {
            DebugChoice::Run => {
                if let Err(error) = self.update_sources(true, step, cancel) {
                    step.note(NoteKind::Warning, &format!("edits to the sources were not applied: {error}"));
                }
            }
            DebugChoice::Abort if failure.is_none() => run.cancel().cancel(),
            _ => {}
        }
        Some(choice)
    }

    /// Writes down where a job failed, for a shell after the run.
    pub fn mark_failure(&self, step: &Node, step_process: StepProcess) {
        let container =
            self.container_of(step_process.target).and_then(|id| self.container(id)).map(|it| it.spec.clone());
        let job = step.job_key().to_string();
        let workspace = self.workspace();
        let needs = self.needs.clone();
        let failed_step =
            FailedStep { job, step: step.name().into(), process: step_process.process, workspace, needs, container };
        step.run().remember(&FAILED_STEPS.about(&failed_step.job), &failed_step);
    }
}

/// Where a job failed.
#[derive(Serialize, Deserialize)]
pub struct FailedStep {
    pub job: String,
    pub step: String,
    pub process: Process,
    pub workspace: Workspace,
    needs: Needs,
    container: Option<ContainerSpec>,
}

impl JournalReader {
    /// The failures whose workspaces are still there.
    pub fn failed_steps(&self, settings: &Settings) -> Vec<Recalled<FailedStep>> {
        let jobs = self.subjects(&FAILED_STEPS).into_iter();
        let failed_steps = jobs.filter_map(|job| self.recall(&FAILED_STEPS.about(job), settings).pop());
        failed_steps.filter(|failed| failed.value.workspace.still_exists()).collect()
    }
}

impl FailedStep {
    /// Starts the job's machine again, for as long as a shell runs on it. What that changes, a resumed run will find.
    pub fn open_shell(
        self,
        settings: &Settings,
        paths: RunPaths,
        cancel: &Cancel,
        screen: &mut dyn Write,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Exit, MachineError> {
        let masker = crate::masker_for(settings, "***");
        let job = JobRequest {
            key: &self.job,
            needs: &self.needs,
            nested: true,
            workspace: Some(&self.workspace),
            holds_secret: &|text| masker.holds_secret(text),
        };
        let machine = Machines::new(settings, paths).start(&job, cancel, progress)?;
        let mut enter = |spec: &ContainerSpec| match machine.find_container(&spec.alias) {
            Some(running) => Ok(running),
            None => {
                machine.start_container(spec, ContainerRole::Steps, cancel, &mut |it| progress(Progress::Output(it)))
            }
        };
        let target = self.container.as_ref().map_or(Ok(Target::Machine), |spec| enter(spec).map(Target::Container));
        let step_process = target.map(|target| StepProcess { process: self.process, target });
        let exit = step_process.and_then(|step_process| Ok(open_shell(&machine, step_process, cancel, screen)?));
        // If this fails, the copy from before the shell stays.
        let kept = if machine.backend().is_remote() { machine.save_snapshot(cancel) } else { Ok(()) };
        let kept = kept.map_err(|error| error.reworded(|why| format!("what the shell changed is not kept: {why}")));
        let released = machine.release(true, cancel);
        exit.and_then(|exit| kept.and(released).map(|()| exit))
    }
}

fn open_shell(
    machine: &Machine,
    step_process: StepProcess,
    cancel: &Cancel,
    screen: &mut dyn Write,
) -> Result<Exit, WorkerError> {
    let StepProcess { mut process, target } = step_process;
    if let Some(script) = process.files.first() {
        process.env.push(("STEP_SCRIPT".into(), Some(script.path.clone())));
    }
    let argv = std::mem::replace(&mut process.argv, ["/bin/sh", "-c", SHELL].map(String::from).into());
    if !argv.is_empty() {
        let quoted = |words: &[String]| {
            shlex::try_join(words.iter().map(String::as_str)).map_err(|error| WorkerError::Refused(error.to_string()))
        };
        let text = format!("#!/bin/sh\ncd {} && exec {}\n", quoted(&[process.folder.clone()])?, quoted(&argv)?);
        let path = machine.root().join(".step-run");
        process.set_env("STEP_RUN", &path);
        process.files.push(ScriptFile { path: path.into(), text, mode: 0o755 });
    }
    // The step may have failed because its folder is missing.
    let is_missing = machine.worker().stat(&process.folder, true)?.is_none_or(|it| it.kind != EntryKind::Folder);
    if is_missing && (machine.container_of(target).is_none() || process.folder.starts_with(machine.root().as_str())) {
        process.folder = machine.root().into();
    }
    if let Ok(terminal) = std::env::var("TERM") {
        process.env.push(("TERM".into(), Some(terminal)));
    }
    process.set_env("PS1", "(pipewright) $ ");
    process.set_env("HISTFILE", "/dev/null");
    // The scripts may hold secrets, so they are removed when the shell ends.
    let written = process.files.iter().map(|file| file.path.clone()).collect();
    let exit = machine.interact(Process { input: None, ..process }, target, cancel, screen);
    machine.worker().remove(written).and(exit)
}
