//! The way of every step of a run: it is carried over from an earlier run or it runs, and then it is journalled.

use pipewright_model::{NodeInfo, NoteKind};

use crate::reuse::Recording;
use crate::{Node, NodeRef};

/// What an earlier run's journal holds of a step, when that can stand for the step now.
pub struct EarlierResult<R> {
    /// The node that has the step's log and reports.
    pub node: NodeRef,
    pub record: R,
}

/// What becomes of a step.
pub enum Turn<'a, R> {
    CarryOver(EarlierResult<R>),
    Run {
        /// There is none in a run that does not record its steps.
        recording: Option<Recording<'a>>,
        /// Why an earlier result could not be taken over, if there was one.
        why_again: Option<String>,
    },
}

/// A dialect's side of one step. The methods stand in the order in which they are called.
pub trait JournalledStep {
    /// What the dialect's journal holds of a step.
    type Record;
    /// The dialect's own result of a step.
    type End;

    /// Repeats the step's effect on the job, such as the variables that it set, without doing its work.
    fn restore(&mut self, record: Self::Record, node: &Node) -> Self::End;

    /// Does the step's work, through [`super::run_with_debugger`] if it has a machine.
    fn run(&mut self, node: &Node) -> Self::End;

    /// Whether a later run could go on after this step, so that a checkpoint is of use.
    fn has_passed(&self, end: &Self::End) -> bool;

    /// Writes the record from which a later run can restore the step.
    fn journal(&mut self, end: &Self::End, node: &Node);

    /// Ends the node, and lets the result count for the job.
    fn finish(&mut self, end: &Self::End, node: &Node);
}

/// Takes a step through its turn, under a new node of `job`.
pub fn run_step<S: JournalledStep>(
    step: &mut S,
    job: &Node,
    info: NodeInfo<String>,
    turn: Turn<'_, S::Record>,
) -> S::End {
    let info = match &turn {
        Turn::CarryOver(earlier) => job.run().carried(info, earlier.node),
        Turn::Run { .. } => info,
    };
    let node = job.begin(info);
    let end = match turn {
        Turn::CarryOver(earlier) => {
            node.take_over_trace(earlier.node);
            node.copy_results_of(earlier.node);
            step.restore(earlier.record, &node)
        }
        Turn::Run { recording, why_again } => {
            if let Some(why) = why_again {
                node.note(NoteKind::Rerun, &why);
            }
            run_recorded(step, &node, recording)
        }
    };
    // A step that was carried over is journalled too, so that this run can be resumed in its turn.
    step.journal(&end, &node);
    step.finish(&end, &node);
    end
}

fn run_recorded<S: JournalledStep>(step: &mut S, node: &Node, recording: Option<Recording<'_>>) -> S::End {
    let Some(recording) = recording else { return step.run(node) };
    recording.begin(node);
    let end = step.run(node);
    recording.end(node, step.has_passed(&end));
    end
}
