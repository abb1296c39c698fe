//! What a pipeline may learn of other runs. It can read their records and files, and change nothing.

use pipewright_model::{RunId, RunTree};
use pipewright_store::{PipelineKey, RunRow, StoreError};

use crate::{Artifacts, Run};

pub struct History<'a> {
    run: &'a Run,
}

impl Run {
    pub fn history(&self) -> History<'_> {
        History { run: self }
    }
}

impl History<'_> {
    pub fn run(&self, id: RunId) -> Result<Option<RunRow>, StoreError> {
        self.run.store().run(id)
    }

    /// Up to `limit` of a pipeline's runs with ids below `before`, newest first.
    pub fn runs_of(&self, pipeline: PipelineKey<'_>, before: RunId, limit: u32) -> Result<Vec<RunRow>, StoreError> {
        self.run.store().runs_of(pipeline, before, limit)
    }

    /// The stages, jobs, steps and notes of a run.
    pub fn tree(&self, row: &RunRow) -> Result<RunTree, StoreError> {
        self.run.store().tree(row.info.clone())
    }

    pub fn artifacts_of(&self, id: RunId) -> Artifacts {
        Artifacts::at(self.run.home().run(id).artifacts())
    }

    pub fn stashes_of(&self, id: RunId) -> Artifacts {
        Artifacts::at(self.run.home().run(id).stashes())
    }
}
