//! What a run can ask of the server that started it.

use std::sync::Arc;

use pipewright_model::{Answer, Approval, BuildRequest, Built, Rules};
use pipewright_worker::Cancel;

use crate::Run;

/// A call that waits gives nothing if `cancel` comes first.
pub trait Coordinator: Send + Sync {
    fn approve(&self, approval: Approval, cancel: &Cancel) -> Option<Answer>;

    /// What a deployment to this environment must wait for, if anything.
    fn approval_for(&self, environment: &str) -> Option<Approval>;

    /// Sets the rules for later runs of this branch.
    fn declare(&self, rules: Rules);

    fn build(&self, request: BuildRequest, cancel: &Cancel) -> Option<Result<Built, String>>;
}

impl Run {
    /// Call it once, before the pipeline runs.
    pub fn attach(&self, coordinator: Arc<dyn Coordinator>) {
        self.0.coordinator.get_or_init(|| coordinator);
    }

    /// Nothing for a run from the command line.
    pub fn coordinator(&self) -> Option<&dyn Coordinator> {
        self.0.coordinator.get().map(|coordinator| &**coordinator)
    }
}
