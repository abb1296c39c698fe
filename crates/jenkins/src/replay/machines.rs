//! The workspaces of a build that is resumed, or may be.

use pipewright_engine::{Lease, Workspace};
use pipewright_groovy::{Result, Vm};

use super::entries::{Entry, Line};
use crate::results::Status;
use crate::scope::Scope;

impl Scope {
    /// The workspace that this `node` had in the run that is resumed.
    pub fn earlier_workspace(&self, vm: &mut Vm) -> Result<Option<Workspace>> {
        self.take(vm, "`node`", |entry| if let Entry::Machine(it) = entry { Some(it.clone()) } else { None })
    }

    /// A machine on which another strand has failed is preserved before this one uses it.
    pub fn entering(&self, lease: &Lease) {
        let workspace = lease.workspace();
        let before = self.build.replay.state.lock().left_by.insert(workspace.root.clone(), self.strand.clone());
        if let Some(failed) = before.filter(|it| it.name != self.strand.name && it.is_in_trouble()) {
            self.preserve(lease, failed);
        }
        self.note_down(Entry::Machine(workspace));
    }

    /// A step that follows a failure may clean up, so the files are preserved before it.
    pub(super) fn before_changing_files(&self) {
        self.forget_stale_copy();
        if let Ok(lease) = self.lease()
            && (self.strand.is_in_trouble() || self.build.status() >= Status::Failure)
        {
            self.preserve(lease, self.strand.clone());
        }
    }

    fn preserve(&self, lease: &Lease, failed: std::sync::Arc<super::Strand>) {
        let (root, Some(run)) = (lease.workspace().root, &self.build.run) else { return };
        if self.build.replay.state.lock().preserved_for.contains_key(&root) {
            return;
        }
        self.build.replay.state.lock().preserved_for.insert(root.clone(), failed);
        // No other branch may start or end a step meanwhile, or the journal would not say what the copy holds.
        if lease.preserve(run.cancel().haste()) {
            self.write(Line::Preserved { root, is: true });
        }
    }

    /// Removes a copy that was made for a failure which the script has got over.
    pub(super) fn forget_stale_copy(&self) {
        let Ok(lease) = self.lease() else { return };
        let root = lease.workspace().root;
        let failed = self.build.replay.state.lock().preserved_for.get(&root).cloned();
        if failed.is_some_and(|it| !it.is_in_trouble())
            && self.build.status() < Status::Failure
            && lease.discard_preserved().is_ok()
        {
            self.build.replay.state.lock().preserved_for.remove(&root);
            self.write(Line::Preserved { root, is: false });
        }
    }
}
