//! All that one step can leave for the next, apart from files.

use indexmap::IndexMap;
use pipewright_azure_tasks::PostJob;
use pipewright_engine::Scene;
use pipewright_model::Outcome;

use crate::dispatch::result_name;
use crate::variables::{Variable, Variables};

pub struct JobState {
    pub variables: Variables,
    /// The folders before the machine's `PATH`, newest first.
    pub path: Vec<String>,
    /// By `step.name`.
    pub outputs: IndexMap<String, Variable>,
    /// It only worsens.
    pub status: Outcome,
    /// Why the status is what it is.
    pub reason: Option<String>,
    /// With the position of the step that left each.
    pub post_jobs: Vec<(usize, PostJob)>,
    /// What a task's parts leave for each other, by the position of its step.
    pub task_variables: IndexMap<usize, Variables>,
    /// The last process of the step that is running.
    pub scene: Option<Scene>,
}

impl JobState {
    pub fn new(mut variables: Variables) -> Self {
        variables.predefine("Agent.JobStatus", result_name(Outcome::Succeeded));
        let (path, outputs, post_jobs, task_variables) = Default::default();
        Self {
            variables,
            path,
            outputs,
            status: Outcome::Succeeded,
            reason: None,
            post_jobs,
            task_variables,
            scene: None,
        }
    }

    pub fn worsen(&mut self, outcome: Outcome, reason: impl FnOnce() -> String) {
        let rank =
            |outcome| [Outcome::Partial, Outcome::Failed, Outcome::Canceled].iter().position(|it| *it == outcome);
        if rank(outcome) > rank(self.status) {
            (self.status, self.reason) = (outcome, Some(reason()));
            self.variables.predefine("Agent.JobStatus", result_name(outcome));
        }
    }

    pub fn prepend_path(&mut self, folder: &str) {
        self.path.retain(|known| known != folder);
        self.path.insert(0, folder.into());
    }
}
