//! Snapshots of a job's files at a failure.

use std::collections::HashMap;
use std::fmt::Display;

use pipewright_backend::MachineError;
use pipewright_model::NoteKind;
use pipewright_worker::{Cancel, EntryKind, WalkOptions};

use crate::Lease;

impl Lease {
    /// Saves a snapshot of the job's files for a resumed run, before something changes them. Returns whether it did.
    pub fn save_snapshot(&self, cancel: &Cancel) -> bool {
        // A cancel is not held up by a copy over the network.
        let cancel = if self.backend().is_remote() { self.holder.run().cancel() } else { cancel };
        if self.is_lost() || cancel.is_canceled() {
            return false;
        }
        self.describe_kept_files();
        let saved = self.machine.save_snapshot(cancel);
        self.forget_own_reads();
        if let Err(MachineError::Failed(why)) = &saved {
            let text = format!("the workspace could not be kept as it was at the failure: {why}");
            self.holder.note(NoteKind::Notice, &text);
        }
        saved.is_ok()
    }

    /// Removes files that hold credentials, from the snapshot too.
    pub fn remove_secret_files(&self, paths: Vec<String>) -> Result<(), MachineError> {
        let removed = self.worker().remove(paths.clone()).map_err(MachineError::from);
        let removed = removed.and_then(|()| self.sync_paths_to_snapshot(&paths));
        if let Err(error) = &removed {
            self.warn_of_credentials(error);
        }
        removed
    }

    /// Does `work`, which removes credentials, and then makes the same changes to the files of the snapshot.
    pub fn with_changes_in_snapshot<T>(&self, work: impl FnOnce() -> T) -> T {
        if !self.has_snapshot() {
            return work();
        }
        let before = self.file_states();
        let done = work();
        if let Err(error) = before.and_then(|before| self.repeat_changes_since(&before)) {
            self.warn_of_credentials(&error);
        }
        done
    }

    fn file_states(&self) -> Result<FileStates, MachineError> {
        let entries = self.worker().walk(self.root(), WalkOptions::default())?;
        let files = entries.into_iter().filter(|entry| entry.kind != EntryKind::Folder);
        Ok(files.map(|file| (file.path, FileState { size: file.size, modified: file.modified })).collect())
    }

    fn repeat_changes_since(&self, before: &FileStates) -> Result<(), MachineError> {
        let after = self.file_states()?;
        let changed = before.iter().filter(|(path, state)| after.get(*path) != Some(state));
        let paths: Vec<_> = changed.map(|(path, _)| self.root().join(path).into()).collect();
        self.sync_paths_to_snapshot(&paths)
    }

    /// Says that credentials could not be removed from the job's folder.
    pub fn warn_of_credentials(&self, cause: &dyn Display) {
        if !self.is_lost_with_its_files() {
            self.holder.note(NoteKind::Warning, &self.credentials_warning(cause));
        }
    }

    pub(crate) fn credentials_warning(&self, cause: &dyn Display) -> String {
        let run = self.holder.run().info().id;
        format!(
            "credentials may be left in the job's workspace: {cause}; if it is kept, \
             `pipewright clean --workspaces {run}` removes it"
        )
    }

    /// A remote machine removes the job's folder when it loses the connection.
    pub(crate) fn is_lost_with_its_files(&self) -> bool {
        self.is_lost() && self.backend().is_remote()
    }
}

/// The state of each file, by its path in the job's folder.
type FileStates = HashMap<String, FileState>;

#[derive(PartialEq)]
struct FileState {
    size: u64,
    modified: i64,
}
