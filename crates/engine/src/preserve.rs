//! Keeping a job's files as they were at a failure, and going on in them.

use std::collections::HashMap;

use pipewright_backend::{MachineError, Workspace};
use pipewright_model::{Backend, Needs, NoteKind};
use pipewright_worker::{Cancel, EntryKind, WalkOptions};

use crate::{Lease, Node};

impl Node {
    /// Like [`Self::lease`], in the folders that an earlier run has left, with the edited sources brought in.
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
        // A distant machine has been sent the copy, which is out of date from here on.
        lease.discard_preserved()?;
        lease.recall_checkouts();
        if let Err(error) = lease.update_sources(false, self, cancel) {
            lease.release(true);
            let failed = MachineError::Failed(format!("cannot bring in the edited sources: {error}"));
            return Err(if cancel.is_canceled() { MachineError::Canceled } else { failed });
        }
        let say = |text: &str| self.run().note(NoteKind::Notice, text);
        say("processes that earlier steps left in the background are not brought back");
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
    /// Keeps the job's files as they are now for a resumed run, before something changes them. Says whether it did.
    pub fn preserve(&self, cancel: &Cancel) -> bool {
        // A cancel is not held up by a copy over the network.
        let cancel = if self.backend().is_remote() { self.holder.run().cancel() } else { cancel };
        if self.is_lost() || cancel.is_canceled() {
            return false;
        }
        let preserved = self.machine.preserve(cancel);
        if let Err(MachineError::Failed(why)) = &preserved {
            let text = format!("the workspace could not be kept as it was at the failure: {why}");
            self.holder.note(NoteKind::Notice, &text);
        }
        preserved.is_ok()
    }

    /// Removes them from the preserved copy too.
    pub fn remove_secret_files(&self, paths: Vec<String>) -> Result<(), MachineError> {
        self.worker().remove(paths.clone())?;
        self.amend_preserved(&paths)
    }

    /// Does `work`, and to the preserved copy what that did to files: for the removal of credentials.
    pub fn also_in_preserved<T>(&self, work: impl FnOnce() -> T) -> T {
        if !self.is_preserved() {
            return work();
        }
        let files = || {
            let entries = self.worker().walk(self.root(), WalkOptions::default()).unwrap_or_default();
            let files = entries.into_iter().filter(|entry| entry.kind != EntryKind::Folder);
            files.map(|file| (file.path, (file.size, file.modified))).collect::<HashMap<_, _>>()
        };
        let (before, done, after) = (files(), work(), files());
        let changed = before.iter().filter(|(path, state)| after.get(*path) != Some(state));
        let paths: Vec<_> = changed.map(|(path, _)| format!("{}/{path}", self.root())).collect();
        if let Err(error) = self.amend_preserved(&paths) {
            self.holder.note(NoteKind::Warning, &format!("credentials may be left in the kept workspace: {error}"));
        }
        done
    }
}
