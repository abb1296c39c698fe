//! Snapshots of a job's files at a failure, and resuming from them.

use std::collections::HashMap;
use std::fmt::Display;

use pipewright_backend::{MachineError, Workspace};
use pipewright_model::{Backend, Needs, NoteKind};
use pipewright_worker::{Cancel, EntryKind, WalkOptions};

use crate::{Lease, Node};

impl Node {
    /// Like [`Self::lease`], in the folders that an earlier run has left, with the edits to the sources applied.
    pub fn lease_again(
        &self,
        needs: &Needs,
        nested: bool,
        workspace: &Workspace,
        cancel: &Cancel,
    ) -> Result<Lease, MachineError> {
        let is_there = workspace.still_exists();
        let lease = self.lease_in(needs, nested, Some(workspace), cancel)?;
        if !is_there {
            return Ok(lease);
        }
        // A remote machine has been sent the snapshot, which is out of date from here on.
        lease.discard_snapshot()?;
        lease.recall_checkouts();
        if let Err(error) = lease.update_sources(false, self, cancel) {
            lease.release(true);
            let failed = MachineError::Failed(format!("cannot apply the edits to the sources: {error}"));
            return Err(if cancel.is_canceled() { MachineError::Canceled } else { failed });
        }
        let say = |text: &str| self.run().note(NoteKind::Notice, text);
        say("processes that earlier steps left in the background are not restored");
        if lease.container_of(Default::default()).is_some() || !needs.services.is_empty() {
            say("containers start afresh: what earlier steps changed in them outside the job's folder is gone");
        }
        if workspace.backend != *lease.backend() || matches!(workspace.backend, Backend::Kubernetes(_)) {
            say(&format!("what earlier steps changed outside the job's folder on `{}` is gone", workspace.backend));
        }
        Ok(lease)
    }
}

impl Lease {
    /// Saves a snapshot of the job's files for a resumed run, before something changes them. Returns whether it did.
    pub fn save_snapshot(&self, cancel: &Cancel) -> bool {
        // A cancel is not held up by a copy over the network.
        let cancel = if self.backend().is_remote() { self.holder.run().cancel() } else { cancel };
        if self.is_lost() || cancel.is_canceled() {
            return false;
        }
        let saved = self.machine.save_snapshot(cancel);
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
