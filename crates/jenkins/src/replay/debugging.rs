//! Stopping at a step for the user, and what a shell then finds.

use std::sync::atomic::Ordering::Relaxed;

use pipewright_engine::steps::{DebuggableStep, StepStatus, run_with_debugger};
use pipewright_engine::{DebugChoice, Lease, Node, Process, ScriptFile, StepProcess};
use pipewright_groovy::Result;
use pipewright_model::Outcome;

use crate::exception_marks;
use crate::results::{self, Status};
use crate::steps::{StepCall, empty_result};

/// Does `work`, as often as the user at the debug prompt wants. A failure is marked for a later shell.
pub fn debuggable(call: &mut StepCall, work: &dyn Fn(&mut StepCall) -> Result) -> Result {
    let scope = call.scope.clone();
    let (Ok(lease), Some(node)) = (scope.lease(), call.node.clone()) else { return work(call) };
    let is_first_of_stage = !scope.job.has_stepped.swap(true, Relaxed);
    run_with_debugger(&mut DebuggedStep { call, work, lease, node, is_first_of_stage })
}

struct DebuggedStep<'a, 'call> {
    call: &'a mut StepCall<'call>,
    work: &'a dyn Fn(&mut StepCall) -> Result,
    lease: &'a Lease,
    node: Node,
    is_first_of_stage: bool,
}

impl DebuggableStep for DebuggedStep<'_, '_> {
    type End = Result;

    fn has_breakpoint(&self) -> bool {
        let mut names = vec![self.call.name, self.node.name()];
        // A stage's name stands for its first step.
        if self.is_first_of_stage {
            names.push(&self.call.scope.job.name);
        }
        self.node.run().debugger().is_some_and(|debugger| debugger.breaks_at(&names))
    }

    fn perform(&mut self) -> Result {
        match (self.work)(self.call) {
            Err(thrown) if self.lease.is_lost() && results::is_abort(&thrown) => {
                Err(exception_marks::mark_fault(thrown))
            }
            result => result,
        }
    }

    fn status(&self, end: &Result) -> StepStatus {
        match end {
            Ok(_) => StepStatus::Settled,
            Err(thrown) if self.lease.is_lost() && results::is_abort(thrown) => StepStatus::Settled,
            Err(thrown) if thrown.is_halt() || Status::after(thrown) != Status::Failure => StepStatus::Interrupted,
            Err(thrown) => StepStatus::Failed(results::summary(thrown)),
        }
    }

    fn prompt(&mut self, failure: Option<&str>) -> Option<DebugChoice> {
        self.node.run().debugger()?;
        let step_process = step_process(self.call);
        self.call.vm.waiting(|| self.lease.prompt(&self.node, failure, &step_process, self.node.run().cancel()))
    }

    fn warn(&self, text: &str) {
        self.node.line(text);
    }

    fn skip(&mut self, reason: &str) -> Result {
        self.node.finish(Outcome::Omitted, Some(reason));
        Ok(empty_result(self.call))
    }

    fn abort(&mut self) -> Option<Result> {
        self.call.scope.interrupts.token().err().map(Err)
    }

    fn mark_failure(&mut self) {
        mark_failure(self.call);
    }
}

pub fn mark_failure(call: &mut StepCall) {
    let scope = call.scope.clone();
    if let (Ok(lease), Some(node)) = (scope.lease(), call.node.clone())
        && !scope.branch_journal.has_open_failure()
    {
        lease.mark_failure(&node, step_process(call));
    }
}

fn step_process(call: &mut StepCall) -> StepProcess {
    let scope = call.scope.clone();
    let mut process =
        Process { env: scope.environment_changes(), folder: scope.folder.to_string(), ..Process::default() };
    if let (Ok(Some(text)), Ok(folder), "sh") = (call.text("script"), scope.scratch(), call.name) {
        let path = String::from(folder.join("script.sh"));
        if !text.starts_with("#!") {
            process.argv = vec!["sh".into(), "-xe".into()];
        }
        process.argv.push(path.clone());
        process.files.push(ScriptFile { path, text, mode: 0o755 });
    }
    StepProcess { process, target: scope.target }
}
