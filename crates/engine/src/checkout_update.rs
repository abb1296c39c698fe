//! Bringing edited sources into checkouts that steps have worked in, and may have moved or copied.

use pipewright_git::{SeedOptions, Snapshot};
use pipewright_model::{MachinePath, NoteKind};
use pipewright_source::Repository;
use pipewright_worker::Cancel;
use serde::{Deserialize, Serialize};

use crate::checkout::GitRunner;
use crate::repositories::{FoundRepository, JobGit, MAX_ANSWER_BYTES, locate_checkouts};
use crate::reuse::SourceId;
use crate::{CheckoutError, Lease, Node, Topic};

/// A snapshot that was checked out on a machine.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckoutRecord {
    pub repository: Option<Repository>,
    /// The paths that lead down to it, if it is a submodule.
    pub submodule: Vec<String>,
    pub commit: String,
    pub depth: u32,
    pub large_files: bool,
}

impl CheckoutRecord {
    pub fn source(&self) -> SourceId {
        SourceId { repository: self.repository.clone(), submodule: self.submodule.clone() }
    }
}

/// The checkouts in the workspace at `root`. The last entry counts.
pub(crate) fn checkouts_topic(root: &MachinePath) -> Topic<Vec<CheckoutRecord>> {
    Topic::new("checkouts", 1).about(root)
}

impl Lease {
    pub(crate) fn recall_checkouts(&self) {
        *self.checkouts.lock() = self.holder.run().recall_last(&checkouts_topic(self.root())).unwrap_or_default();
    }

    pub(crate) fn change_checkouts(&self, change: impl FnOnce(&mut Vec<CheckoutRecord>)) {
        let mut checkouts = self.checkouts.lock();
        change(&mut checkouts);
        self.holder.run().remember(&checkouts_topic(self.root()), &*checkouts);
    }

    /// Changes only the files that differ between the commit that was checked out and the run's, or with `afresh`
    /// the working tree's as it is now. All others keep their times, and what steps did to them.
    pub fn update_sources(&self, afresh: bool, log: &Node, cancel: &Cancel) -> Result<(), CheckoutError> {
        let all = self.checkouts.lock().clone();
        let sources = log.run().sources();
        if all.is_empty() {
            return Ok(());
        }
        let lacks_git = self.lacks_git()?;
        let mut located = vec![Vec::new(); all.len()];
        if lacks_git {
            self.with_git_here(self.root(), log, cancel, |here, _| here.update_sources(afresh, log, cancel))?;
        } else {
            located = locate_checkouts(self, &all, cancel)?;
        }
        let runner = GitRunner { lease: self, step: log, cancel };
        for (index, (record, folders)) in all.iter().zip(located).enumerate() {
            let repository = record.repository.as_ref();
            let outer = if afresh { sources.snapshot_afresh(repository) } else { sources.snapshot(repository) }?;
            let Some(snapshot) = outer.submodule(&record.submodule) else { continue };
            let is_covered_by_another = all[..index].iter().any(|other| other.commit == record.commit);
            if folders.is_empty() && !is_covered_by_another {
                self.watch_checkout(record.source(), snapshot, None)?;
                if snapshot.revision.commit != record.commit && !lacks_git {
                    let name = &snapshot.revision.repository;
                    let text =
                        format!("edits to {name} are not applied: its checkout is no longer in the job's folder");
                    log.note(NoteKind::Notice, &text);
                }
                continue;
            }
            for FoundRepository { folder, head } in &folders {
                runner.update(folder, head, record, snapshot)?;
                self.apply_shell_edits(&record.source(), folder, log, cancel)?;
                self.watch_checkout(record.source(), snapshot, Some(folder))?;
            }
            self.change_checkouts(|all| all[index].commit.clone_from(&snapshot.revision.commit));
        }
        Ok(())
    }
}

impl GitRunner<'_> {
    fn update(
        &self,
        folder: &MachinePath,
        head: &str,
        record: &CheckoutRecord,
        snapshot: &Snapshot,
    ) -> Result<(), CheckoutError> {
        let old = &record.commit;
        let new = &snapshot.revision.commit;
        let worker = self.lease.worker();
        if snapshot.revision.url.is_none() {
            // `origin` points at the earlier run's snapshot, which was removed when that run ended.
            self.git(folder, &["config", "remote.origin.url", &snapshot.origin()])?;
        }
        if old == new {
            return Ok(());
        }
        let CheckoutRecord { depth, large_files, .. } = *record;
        let options = SeedOptions { depth, without_tags: true, large_files, shared_history: self.shared_history() };
        let seed = self.step.run().sources().seed(snapshot, options)?;
        for part in ["objects", "lfs"].into_iter().filter(|part| seed.folder.join(part).exists()) {
            worker.send_tree(&seed.folder.join(part), None, &folder.join(".git").join(part), self.cancel)?;
        }
        if let Ok(boundary) = std::fs::read(seed.folder.join("shallow")) {
            let path = folder.join(".git/shallow");
            let before = worker.read_file(&path, MAX_ANSWER_BYTES).unwrap_or_default();
            worker.write_file(&path, &[before, boundary].concat(), None)?;
        }
        // With two trees, git leaves alone every path that is the same in both.
        self.git(folder, &["read-tree", "--reset", "-u", old, new])?;
        if head == old {
            self.git(folder, &["update-ref", "HEAD", new])?;
        }
        if seed.large_files {
            self.git(folder, &["lfs", "pull"])?;
        }
        let git = JobGit::new(self.lease, folder.clone(), self.cancel);
        let changed = git.output(&["diff-tree", "-r", "--name-only", old, new]).unwrap_or_default();
        let count = changed.lines().count();
        let more = if count > 10 { format!(" and {} more", count - 10) } else { String::new() };
        self.step
            .line(&format!("Brought in edits to {}{more}", changed.lines().take(10).collect::<Vec<_>>().join(", ")));
        Ok(())
    }
}
