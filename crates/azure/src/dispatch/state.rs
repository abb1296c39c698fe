//! All that one step can leave for the next, apart from files.

use indexmap::IndexMap;
use pipewright_azure_tasks::PostJob;
use pipewright_engine::StepProcess;
use pipewright_model::Outcome;

use super::result_name;
use crate::variables::{Variable, Variables};

pub struct JobState {
    pub variables: Variables,
    /// The folders that steps have prepended to the machine's `PATH`, newest first.
    pub path: Vec<String>,
    /// The output variables, under names of the form `step.name`.
    pub outputs: IndexMap<String, Variable>,
    /// The job's result so far. It can only get worse.
    pub status: Outcome,
    /// Why the status is what it is.
    pub reason: Option<String>,
    /// The work to do at the job's end, each with the position of the step that asked for it.
    pub post_jobs: Vec<(usize, PostJob)>,
    /// What a task's parts leave for each other, by the position of its step.
    pub task_variables: IndexMap<usize, Variables>,
    /// The last process of the step that is running.
    pub last_process: Option<StepProcess>,
}

/// The outcome of a step or a job after its `continueOnError`.
pub fn tolerated(outcome: Outcome, continue_on_error: bool) -> Outcome {
    if outcome == Outcome::Failed && continue_on_error { Outcome::Partial } else { outcome }
}

/// A cancel overrides a failure, since the conditions of later steps must see it.
fn severity(outcome: Outcome) -> u8 {
    match outcome {
        Outcome::Canceled => 3,
        Outcome::Failed => 2,
        Outcome::Partial => 1,
        _ => 0,
    }
}

impl JobState {
    /// Makes the state for a plan, where `Agent.JobStatus` has no value.
    pub fn planned(variables: Variables) -> Self {
        Self {
            variables,
            path: Vec::new(),
            outputs: IndexMap::new(),
            status: Outcome::Succeeded,
            reason: None,
            post_jobs: Vec::new(),
            task_variables: IndexMap::new(),
            last_process: None,
        }
    }

    pub fn started(mut variables: Variables) -> Self {
        variables.predefine("Agent.JobStatus", result_name(Outcome::Succeeded));
        Self::planned(variables)
    }

    pub fn worsen(&mut self, outcome: Outcome, reason: impl FnOnce() -> String) {
        if severity(outcome) > severity(self.status) {
            self.status = outcome;
            self.reason = Some(reason());
            self.variables.predefine("Agent.JobStatus", result_name(outcome));
        }
    }

    pub fn prepend_path(&mut self, folder: &str) {
        self.path.retain(|known| known != folder);
        self.path.insert(0, folder.into());
    }
}
