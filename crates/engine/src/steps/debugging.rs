//! The loop of `--debug` and `--break`: stop before a step or at its failure, and run it again if the user wants.

use crate::DebugChoice;

const SKIPPED: &str = "skipped at the debug prompt";

/// How one try of a step has ended.
pub enum StepStatus {
    /// There is nothing to look into: it passed, its failure is tolerated, or its machine is gone.
    Settled,
    /// It holds the message that the user is shown.
    Failed(String),
    /// It was canceled or timed out. No prompt opens, but a later shell can start there.
    Interrupted,
}

pub trait DebuggableStep {
    /// The dialect's own result of a step.
    type End;

    /// Whether the user has asked to stop before this step.
    fn has_breakpoint(&self) -> bool;

    fn perform(&mut self) -> Self::End;

    fn status(&self, end: &Self::End) -> StepStatus;

    /// Opens the prompt through [`crate::Lease::prompt`]. There is no choice if nobody is debugging.
    fn prompt(&mut self, failure: Option<&str>) -> Option<DebugChoice>;

    /// Writes a warning in the step's log.
    fn warn(&self, text: &str);

    fn skip(&mut self, reason: &str) -> Self::End;

    /// The user has canceled the run at a breakpoint. `None` lets the step run all the same, as clean-up must.
    fn abort(&mut self) -> Option<Self::End>;

    /// Keeps the place for `pipewright shell`, through [`crate::Lease::mark_failure`].
    fn mark_failure(&mut self);
}

pub fn run_with_debugger<S: DebuggableStep>(step: &mut S) -> S::End {
    if step.has_breakpoint() {
        match step.prompt(None) {
            Some(DebugChoice::Skip) => return step.skip(SKIPPED),
            Some(DebugChoice::Abort) => {
                if let Some(end) = step.abort() {
                    return end;
                }
            }
            Some(DebugChoice::Run) | None => {}
        }
    }
    loop {
        let end = step.perform();
        match step.status(&end) {
            StepStatus::Settled => return end,
            StepStatus::Interrupted => {}
            StepStatus::Failed(failure) => match step.prompt(Some(&failure)) {
                Some(DebugChoice::Run) => {
                    step.warn(&format!("{failure}; run again from the debug prompt"));
                    continue;
                }
                Some(DebugChoice::Skip) => return step.skip(SKIPPED),
                Some(DebugChoice::Abort) | None => {}
            },
        }
        step.mark_failure();
        return end;
    }
}
