//! Stopping at a step for the user, and what a shell then finds.

use pipewright_azure_tasks::{self as tasks, Job};
use pipewright_engine::{DebugChoice, Node, Process, Scene, ScriptFile};
use pipewright_model::Outcome;

use super::state::JobState;
use super::step::{Steps, ended, input};
use super::task::StepRun;
use crate::dispatch::{Treatment, step_names};

impl Steps<'_> {
    /// Does `work`, as often as the user at the debug prompt wants. The job's first failure is marked for a later shell.
    pub(super) fn attended(
        &self,
        position: usize,
        treatment: &Treatment<'_>,
        node: &Node,
        state: &mut JobState,
        work: impl Fn(&mut JobState) -> tasks::Ended,
    ) -> tasks::Ended {
        let (step, Some(lease)) = (&self.pass.steps[position], self.lease) else { return work(state) };
        let skipped = || ended(Outcome::Omitted, "skipped at the debug prompt");
        state.scene = None;
        if node.run().debugger().is_some_and(|it| it.breaks_at(&step_names(step, &treatment.name))) {
            let scene = self.scene(position, treatment, node, state);
            match scene.and_then(|scene| lease.halt(node, None, &scene, &self.stops.job)) {
                Some(DebugChoice::Skip) => return skipped(),
                Some(DebugChoice::Abort) => return ended(Outcome::Canceled, "aborted at the debug prompt"),
                Some(DebugChoice::Run) | None => {}
            }
        }
        loop {
            let end = work(state);
            let has_failed = end.outcome == Outcome::Failed && !step.continue_on_error;
            if !has_failed && end.outcome != Outcome::Canceled {
                return end;
            }
            let Some(scene) = self.scene(position, treatment, node, state) else { return end };
            let failure = end.reason.as_deref().unwrap_or_default();
            match has_failed.then(|| lease.halt(node, Some(failure), &scene, &self.stops.job)).flatten() {
                Some(DebugChoice::Run) => node.line(&format!("##[warning]{failure}; run again from the debug prompt")),
                Some(DebugChoice::Skip) => return skipped(),
                Some(DebugChoice::Abort) | None => {
                    if !self.trouble.has_begun(state) {
                        lease.mark_failure(node, scene);
                    }
                    return end;
                }
            }
        }
    }

    /// The step's last process, or what can be told without one.
    fn scene(&self, position: usize, treatment: &Treatment<'_>, node: &Node, state: &mut JobState) -> Option<Scene> {
        if state.scene.is_none() {
            self.attempt(position, node, &self.stops.grace, state, |run| {
                run.state.scene = Some(Scene { process: run.likely_process(treatment), target: run.target });
                ended(Outcome::Succeeded, "")
            });
        }
        state.scene.take()
    }
}

impl StepRun<'_> {
    fn likely_process(&self, treatment: &Treatment<'_>) -> Process {
        let (inputs, variable) =
            (self.inputs(treatment).unwrap_or_default(), |it| self.variable(it).unwrap_or_default());
        let folder = match input(&inputs, "workingDirectory") {
            absolute if absolute.starts_with('/') => absolute.into(),
            inside => format!("{}/{inside}", variable("System.DefaultWorkingDirectory")),
        };
        let mut process = Process { env: self.environment(), folder, ..Process::default() };
        let (program, ending) = match tasks::find(treatment.uses).map(|task| task.name) {
            Some("Bash" | "CmdLine") => ("bash", "sh"),
            Some("PowerShell") => ("pwsh", "ps1"),
            _ => return process,
        };
        let text = input(&inputs, "script").to_string();
        if !text.is_empty() {
            let path = format!("{}/step.{ending}", variable("Agent.TempDirectory"));
            process.argv = vec![program.into(), path.clone()];
            process.files.push(ScriptFile { path, text, mode: 0o644 });
        }
        process
    }
}
