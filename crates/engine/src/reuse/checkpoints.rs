//! Taking checkpoints, and passing them from run to run.

use std::path::PathBuf;

use pipewright_backend::CheckpointObstacle;
use pipewright_config::Settings;
use pipewright_model::RunId;
use pipewright_recording::{Credentials, SaveOptions};
use pipewright_store::Home;
use pipewright_worker::tree;
use serde::{Deserialize, Serialize};

use super::{TRACES, Trace};
use crate::checkout_update::CheckoutRecord;
use crate::{Earlier, Lease, Node, Recalled, Run, ShellSite, StepProcess};

/// A job's files after one of its steps. Variables and outputs are in the dialect's records of the steps up to it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Checkpoint {
    /// The name of its folder, which is the same in every run that has it.
    name: String,
    pub site: ShellSite,
    pub checkouts: Vec<CheckoutRecord>,
}

impl Checkpoint {
    pub fn folder(&self, home: &Home, run: RunId) -> PathBuf {
        home.checkpoints(run).join(&self.name)
    }
}

impl Lease {
    pub(super) fn take_checkpoint(
        &self,
        step: &Node,
        last_process: Option<StepProcess>,
        credentials: &[Credentials],
    ) -> Result<Checkpoint, CheckpointObstacle> {
        let run = step.run();
        let history = &run.settings().site.history;
        if history.keep_workspaces == 0 {
            return Err(CheckpointObstacle::Failed("`history.keep-workspaces` is 0".into()));
        }
        let checkpoint = Checkpoint {
            name: format!("{}-{}", run.info().id, step.id()),
            site: self.shell_site(step, last_process.unwrap_or_else(|| StepProcess::in_folder(self.root()))),
            checkouts: self.checkouts.lock().clone(),
        };
        let options = SaveOptions { credentials, max_bytes: u64::from(history.max_mib) << 20, cancel: run.cancel() };
        self.save_checkpoint(&checkpoint.folder(run.home(), run.info().id), &options)?;
        Ok(checkpoint)
    }
}

impl Run {
    /// Gives this run its own links to a step's checkpoint, so that the earlier run can be removed. Returns whether this
    /// run has the checkpoint then.
    pub(super) fn adopt_checkpoint(&self, trace: &Trace) -> bool {
        let Some(checkpoint) = &trace.checkpoint else { return false };
        let own = checkpoint.folder(self.home(), self.info().id);
        let theirs = checkpoint.folder(self.home(), trace.holder);
        if own.exists() || !theirs.exists() {
            return own.exists();
        }
        // Checkpoints are renamed before they are removed, so one that is still there was whole while it was linked.
        let is_linked = tree::link(&theirs, &own).is_ok() && theirs.exists();
        if !is_linked {
            let _ = tree::remove(&own);
        }
        is_linked
    }
}

impl Earlier {
    /// For each job that has a checkpoint, the place of its last one.
    pub fn checkpoint_sites(&self, home: &Home, settings: &Settings) -> Vec<Recalled<ShellSite>> {
        let mut sites = Vec::<Recalled<ShellSite>>::new();
        for node in self.tree.nodes() {
            let Some(Recalled { value: trace, whole }) = self.journal.recall(&TRACES.about(node.id), settings).pop()
            else {
                continue;
            };
            let Some(checkpoint) = trace.checkpoint else { continue };
            let folder = checkpoint.folder(home, self.id());
            if folder.exists() {
                sites.retain(|site| site.value.job != checkpoint.site.job);
                sites.push(Recalled { value: checkpoint.site.at_checkpoint(folder, checkpoint.checkouts), whole });
            }
        }
        sites
    }
}
