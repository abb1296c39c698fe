//! The record of where a job worked, and of the snapshot from which a later run can resume it.
//!
//! A snapshot here is a copy of the job's folder and of the sandbox's changes, kept in the state folder.

use std::path::{Path, PathBuf};

use pipewright_model::{Backend, MachinePath};
use serde::{Deserialize, Serialize};

/// Where a job worked. It is stored in the run's journal, so that a later run can find the job's files again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub root: MachinePath,
    /// The folder for the sandbox's changes, on this machine. The snapshot lies beside it.
    pub(crate) layer: PathBuf,
    pub backend: Backend,
}

impl Workspace {
    /// Whether other runs use its folder too, as they do in a pool that keeps workspaces.
    pub(crate) fn is_shared(&self) -> bool {
        Path::new(self.root.as_str()).parent() != self.layer.parent()
    }

    pub(crate) fn is_in(&self, state_folder: &Path) -> bool {
        Path::new(self.root.as_str()).starts_with(state_folder) && self.layer.starts_with(state_folder)
    }

    /// Whether it has a snapshot, or else a folder that no other run can have changed.
    pub fn still_exists(&self) -> bool {
        snapshot_path(&self.layer).exists() || (!self.is_shared() && Path::new(self.root.as_str()).exists())
    }
}

/// The snapshot of the job whose sandbox layer is `layer`.
pub fn snapshot_path(layer: &Path) -> PathBuf {
    layer.with_extension("saved")
}

/// Whether the folder above `path` exists and is reached without a link. Code outside the sandbox checks this before it
/// touches a job's file, since a link that the job has made could lead anywhere.
pub fn has_real_parent(path: &Path) -> bool {
    // A path that ends in `..` has no file name, and leads out of its parent.
    path.file_name().is_some()
        && path.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real == parent))
}
