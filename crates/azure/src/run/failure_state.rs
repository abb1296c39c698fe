//! What a job must remember about its first failure: whether it was a fault, and whether the workspace has been saved
//! for a resume since.

use std::cell::Cell;

use pipewright_engine::{Cancel, Lease, Node};
use pipewright_model::Outcome;

use super::record::Record;
use crate::dispatch::{JobState, Leg};

pub struct FailureState {
    failed_in_earlier_pass: Cell<bool>,
    /// It is set until the workspace has been saved, and never for a job whose failure is tolerated.
    must_save_workspace: Cell<bool>,
    /// Whether the first failure was that of the infrastructure.
    is_fault: Cell<bool>,
}

pub fn is_failure(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Failed | Outcome::Canceled)
}

impl FailureState {
    pub fn new(leg: &Leg<'_>) -> Self {
        Self {
            failed_in_earlier_pass: Cell::new(false),
            must_save_workspace: Cell::new(!leg.continue_on_error),
            is_fault: Cell::new(false),
        }
    }

    pub fn begin_pass(&self, outcome_so_far: Outcome) {
        self.failed_in_earlier_pass.set(is_failure(outcome_so_far));
    }

    pub fn has_failed(&self, state: &JobState) -> bool {
        self.failed_in_earlier_pass.get() || is_failure(state.status)
    }

    pub fn is_fault(&self) -> bool {
        self.is_fault.get()
    }

    /// A step has failed by the loss of its machine, and `state` does not know yet.
    pub fn machine_lost(&self, state: &JobState) {
        if !self.has_failed(state) {
            self.is_fault.set(true);
        }
    }

    pub fn machine_unreachable(&self) {
        if !self.failed_in_earlier_pass.get() {
            self.is_fault.set(true);
        }
    }

    /// The first step to run after a failure may clean up, so the workspace is saved before it.
    pub fn save_workspace(&self, state: &JobState, lease: &Lease, job: &Node, cancel: &Cancel) {
        if !self.has_failed(state) || !self.must_save_workspace.get() {
            return;
        }
        self.must_save_workspace.set(false);
        let is_saved = lease.save_snapshot(cancel);
        if !is_saved {
            Record::Disturbed.write(job);
        }
    }

    /// Gives a machine back between two passes. The one on which the job has failed keeps its workspace.
    pub fn release_between_passes(&self, lease: Lease) {
        let keep_workspace = self.failed_in_earlier_pass.get() && self.must_save_workspace.get();
        if keep_workspace {
            self.must_save_workspace.set(false);
        }
        lease.release(keep_workspace);
    }
}
