//! Stopping at a step for the user, and what a shell then finds.

use pipewright_azure_tasks::{self as tasks, Job};
use pipewright_engine::steps::{DebuggableStep, StepStatus, run_with_debugger};
use pipewright_engine::{Cancel, DebugChoice, Lease, Node, Process, ScriptFile, StepProcess};
use pipewright_model::{MachinePath, Outcome};

use super::step::{Steps, ended, input};
use super::task::StepRun;
use crate::dispatch::{DecidedStep, JobState, Treatment, step_names};

impl Steps<'_> {
    /// Runs a step as often as the user at the debug prompt wants. The job's first failure is marked for a later shell.
    pub(super) fn run_debuggable(
        &self,
        decided: &DecidedStep<'_>,
        node: &Node,
        cancel: &Cancel,
        state: &mut JobState,
    ) -> tasks::Ended {
        let Some(lease) = self.lease else { return self.run_with_retries(decided, node, cancel, state) };
        state.last_process = None;
        run_with_debugger(&mut DebuggedStep { steps: self, decided, node, lease, cancel, state })
    }
}

struct DebuggedStep<'a> {
    steps: &'a Steps<'a>,
    decided: &'a DecidedStep<'a>,
    node: &'a Node,
    lease: &'a Lease,
    cancel: &'a Cancel,
    state: &'a mut JobState,
}

impl DebuggedStep<'_> {
    /// The step's last process, or what can be told without one. There is none if its container does not start.
    fn step_process(&mut self) -> Option<StepProcess> {
        if self.state.last_process.is_none() {
            let DecidedStep { position, treatment, .. } = self.decided;
            self.steps.attempt(*position, self.node, &self.steps.stops.grace, self.state, |run| {
                run.state.last_process =
                    Some(StepProcess { process: run.likely_process(treatment), target: run.target });
                ended(Outcome::Succeeded, "")
            });
        }
        self.state.last_process.clone()
    }
}

impl DebuggableStep for DebuggedStep<'_> {
    type End = tasks::Ended;

    fn has_breakpoint(&self) -> bool {
        let Some(debugger) = self.node.run().debugger() else { return false };
        debugger.breaks_at(&step_names(self.decided.step, &self.decided.treatment.name))
    }

    fn perform(&mut self) -> tasks::Ended {
        self.state.last_process = None;
        self.steps.run_with_retries(self.decided, self.node, self.cancel, self.state)
    }

    fn status(&self, end: &tasks::Ended) -> StepStatus {
        match end.outcome {
            Outcome::Failed if !self.decided.step.continue_on_error => {
                StepStatus::Failed(end.reason.clone().unwrap_or_default())
            }
            Outcome::Canceled => StepStatus::Interrupted,
            _ => StepStatus::Settled,
        }
    }

    fn prompt(&mut self, failure: Option<&str>) -> Option<DebugChoice> {
        self.node.run().debugger()?;
        let step_process = self.step_process()?;
        self.lease.prompt(self.node, failure, &step_process, &self.steps.stops.job)
    }

    fn warn(&self, text: &str) {
        self.node.line(&format!("##[warning]{text}"));
    }

    fn skip(&mut self, reason: &str) -> tasks::Ended {
        ended(Outcome::Omitted, reason)
    }

    fn abort(&mut self) -> Option<tasks::Ended> {
        Some(ended(Outcome::Canceled, "aborted at the debug prompt"))
    }

    fn mark_failure(&mut self) {
        if !self.steps.failure.has_failed(self.state)
            && let Some(step_process) = self.step_process()
        {
            self.lease.mark_failure(self.node, step_process);
        }
    }
}

impl StepRun<'_> {
    fn likely_process(&self, treatment: &Treatment<'_>) -> Process {
        let inputs = self.inputs(treatment).unwrap_or_default();
        let folder_in = |name| MachinePath::new(self.variable(name).unwrap_or_default());
        let folder = match input(&inputs, "workingDirectory") {
            absolute if MachinePath::is_absolute(absolute) => absolute.into(),
            inside => folder_in("System.DefaultWorkingDirectory").join(inside).into(),
        };
        let mut process = Process { env: self.environment(), folder, ..Process::default() };
        let (program, ending) = match tasks::find(treatment.uses).map(|task| task.name) {
            Some("Bash" | "CmdLine") => ("bash", "sh"),
            Some("PowerShell") => ("pwsh", "ps1"),
            _ => return process,
        };
        let text = input(&inputs, "script").to_string();
        if !text.is_empty() {
            let path = folder_in("Agent.TempDirectory").join(format!("step.{ending}"));
            process.argv = vec![program.into(), path.to_string()];
            process.files.push(ScriptFile { path: path.into(), text, mode: 0o644 });
        }
        process
    }
}
