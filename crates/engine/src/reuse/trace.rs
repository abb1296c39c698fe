//! All that a run notes about one step, beside the dialect's own record of its result.

use pipewright_model::RunId;
use pipewright_recording::FileTime;
use serde::{Deserialize, Serialize};

use super::checkpoints::Checkpoint;
use super::reads::SourceReads;
use super::{StepInputs, Transfers};
use crate::{Node, NodeRef, Run, Topic};

/// There is one topic for each step, by its node's id.
pub const TRACES: Topic<Trace> = Topic::new("trace", 1);

/// A step that is carried over keeps the trace that it got when it really ran.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Trace {
    /// The run whose journal it was read from, and which has its checkpoint and its publications.
    #[serde(skip)]
    pub(super) holder: RunId,
    /// When the step ended, in milliseconds since 1970.
    pub(super) ended: i64,
    pub(super) began: Option<FileTime>,
    pub(super) inputs: StepInputs,
    pub(super) surroundings: u64,
    /// One entry for each repository that was checked out.
    pub(super) reads: Vec<SourceReads>,
    pub(super) is_remote: bool,
    /// Whether a process of this step or of an earlier one was still running when it ended.
    pub(super) leaves_process: bool,
    pub(super) checkpoint: Option<Box<Checkpoint>>,
    /// Why a slow step has no checkpoint.
    pub(super) obstacle: Option<String>,
    pub(super) transfers: Transfers,
    /// Why its result may differ from that of a fresh run, whatever it read. A resumed run takes it over all the same.
    pub(super) doubt: Option<String>,
    pub(super) publishes_or_deploys: bool,
}

impl Trace {
    /// Whether the step ran on another machine, where what it reads cannot be seen.
    pub fn is_remote(&self) -> bool {
        self.is_remote
    }

    pub fn publishes_or_deploys(&self) -> bool {
        self.publishes_or_deploys
    }
}

impl Run {
    /// There is no trace of a step that ran on a server or in version 0.1.0, or whose run has been removed.
    pub fn trace_of(&self, step: NodeRef) -> Option<Trace> {
        let trace = self.recall_from(step.run(), &TRACES.about(step.node()))?;
        Some(Trace { holder: step.run(), ..trace })
    }
}

impl Node {
    pub(super) fn write_trace(&self, trace: &Trace) {
        self.run().remember(&TRACES.about(self.id()), trace);
    }

    /// Makes the trace, the checkpoint and the publications of an earlier step this one's.
    pub(crate) fn take_over_trace(&self, done: NodeRef) {
        let run = self.run();
        let Some(trace) = run.trace_of(done) else { return };
        // A checkpoint that has been removed is missed only when a later run wants it.
        run.adopt_checkpoint(&trace);
        if let Err(error) = self.publish_again(&trace) {
            run.fail(format!("cannot take over what run {} has published: {error}", trace.holder));
        }
        self.write_trace(&trace);
    }
}
