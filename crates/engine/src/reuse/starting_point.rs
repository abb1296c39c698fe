//! Leasing a machine with the files that an earlier run has left.

use pipewright_backend::{MachineError, Rewind, Workspace};
use pipewright_model::{Backend, Needs, NoteKind};
use pipewright_worker::Cancel;

use super::checkpoints::Checkpoint;
use super::{KeptState, ShellEdits};
use crate::lease::EarlierFiles;
use crate::{Lease, Node, Run};

#[derive(Clone)]
pub enum StartingPoint {
    /// The workspace as it was at the failure.
    Kept {
        workspace: Workspace,
        /// Whether it is known to hold nothing of the steps that run again.
        is_untouched: bool,
    },
    Checkpoint {
        checkpoint: Box<Checkpoint>,
        /// The kept workspace of a resumed run. Its edits are taken along, and it is removed.
        replaced: Option<Workspace>,
    },
    /// An empty folder at the path of `workspace`.
    Empty {
        workspace: Workspace,
        /// Whether the workspace is replaced, as above.
        replaces: bool,
    },
}

impl StartingPoint {
    /// The workspace as it was at the failure, of which nothing more is known.
    pub fn as_left(workspace: Workspace) -> Self {
        Self::Kept { workspace, is_untouched: false }
    }

    pub fn workspace(&self) -> &Workspace {
        match self {
            Self::Kept { workspace, .. } | Self::Empty { workspace, .. } => workspace,
            Self::Checkpoint { checkpoint, .. } => &checkpoint.site.workspace,
        }
    }

    /// Whether it is a kept workspace that is still there.
    pub fn is_kept(&self) -> bool {
        matches!(self, Self::Kept { workspace, .. } if workspace.still_exists())
    }

    /// Whether it is a kept workspace that has been removed.
    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Kept { workspace, .. } if !workspace.still_exists())
    }

    fn replaced(&self) -> Option<&Workspace> {
        match self {
            Self::Checkpoint { replaced, .. } => replaced.as_ref(),
            Self::Empty { workspace, replaces: true } => Some(workspace),
            Self::Empty { .. } | Self::Kept { .. } => None,
        }
    }
}

impl Run {
    /// Keeps new jobs from the path of a workspace that this run will go back to.
    pub fn reserve_path_of(&self, workspace: &Workspace) {
        self.0.machines.reserve(workspace);
    }
}

impl Node {
    /// Like [`Self::lease`], with earlier files, to which the edits to the sources are applied.
    pub fn lease_again(
        &self,
        needs: &Needs,
        nested: bool,
        start: &StartingPoint,
        cancel: &Cancel,
    ) -> Result<Lease, MachineError> {
        let run = self.run();
        let is_kept = start.is_kept();
        let checkpoint_folder = match start {
            StartingPoint::Checkpoint { checkpoint, .. } => Some(checkpoint.folder(run.home(), run.info().id)),
            _ => None,
        };
        let rewind = match start {
            StartingPoint::Kept { .. } => None,
            _ => Some(Rewind { checkpoint: checkpoint_folder.as_deref() }),
        };
        let lease =
            self.lease_in(needs, nested, Some(EarlierFiles { workspace: start.workspace(), rewind }), cancel)?;
        if let Err(error) = lease.take_up(start, is_kept, cancel) {
            lease.release(is_kept);
            return Err(if cancel.is_canceled() { MachineError::Canceled } else { error });
        }
        if is_kept || checkpoint_folder.is_some() {
            lease.tell_what_is_not_restored(start);
        }
        Ok(lease)
    }
}

impl Lease {
    fn take_up(&self, start: &StartingPoint, is_kept: bool, cancel: &Cancel) -> Result<(), MachineError> {
        match start {
            StartingPoint::Kept { workspace, is_untouched } if is_kept => {
                // A remote machine has been sent the snapshot, which is out of date from here on.
                self.discard_snapshot()?;
                self.recall_checkouts();
                self.adopt_shell_edits(KeptState::of(workspace).shell_edits);
                if !is_untouched {
                    self.recorder.note_leftovers();
                }
            }
            StartingPoint::Checkpoint { checkpoint, .. } => {
                self.change_checkouts(|all| all.clone_from(&checkpoint.checkouts));
            }
            StartingPoint::Kept { .. } | StartingPoint::Empty { .. } => {}
        }
        if let Some(replaced) = start.replaced() {
            let ShellEdits { files, has_other_changes } = KeptState::of(replaced).shell_edits;
            if has_other_changes {
                let text = "the job goes back to an earlier step, so of what was done in a shell only edits to the \
                            sources are kept";
                self.holder.note(NoteKind::Notice, text);
            }
            self.adopt_shell_edits(ShellEdits { files, has_other_changes: false });
        }
        let updated = self.update_sources(false, &self.holder, cancel);
        updated.map_err(|error| MachineError::Failed(format!("cannot apply the edits to the sources: {error}")))?;
        self.forget_own_reads();
        // A workspace that cannot be removed now goes with its run.
        if let Some(replaced) = start.replaced() {
            let _ = replaced.discard();
        }
        Ok(())
    }

    fn tell_what_is_not_restored(&self, start: &StartingPoint) {
        let say = |text: &str| self.holder.run().note(NoteKind::Notice, text);
        let earlier = &start.workspace().backend;
        if let StartingPoint::Kept { .. } = start {
            if !self.recorder.is_on() || earlier.is_remote() || self.holder.run().has_restart() {
                say("processes that earlier steps left in the background are not restored");
            }
            if self.container_of(Default::default()).is_some() || !self.needs.services.is_empty() {
                say("containers start afresh: what earlier steps changed in them outside the job's folder is gone");
            }
        }
        if earlier != self.backend() || matches!(earlier, Backend::Kubernetes(_)) {
            say(&format!("what earlier steps changed outside the job's folder on `{earlier}` is gone"));
        }
    }
}
