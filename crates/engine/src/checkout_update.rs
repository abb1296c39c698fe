//! Bringing edited sources into checkouts that steps have worked in, and may have moved or copied.

use std::collections::HashSet;

use pipewright_backend::Target;
use pipewright_git::{SeedOptions, Snapshot};
use pipewright_model::NoteKind;
use pipewright_source::Repository;
use pipewright_worker::{Cancel, Exit, Process, Stream, WorkerError};
use serde::{Deserialize, Serialize};

use crate::checkout::Placing;
use crate::{CheckoutError, Lease, Node};

/// How deep in a job's folder a checkout is looked for.
const MAX_DEPTH: &str = "16";
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// A snapshot that was checked out on a machine.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Placed {
    pub repository: Option<Repository>,
    /// The paths that lead down to it, if it is a submodule.
    pub submodule: Vec<String>,
    pub commit: String,
    pub depth: u32,
    pub large_files: bool,
}

impl Lease {
    fn checkouts_topic(&self) -> String {
        format!("checkouts:{}", self.root())
    }

    pub(crate) fn recall_checkouts(&self) {
        *self.placed.lock() = self.holder.run().recall_last(&self.checkouts_topic()).unwrap_or_default();
    }

    pub(crate) fn change_checkouts(&self, change: impl FnOnce(&mut Vec<Placed>)) {
        let mut placed = self.placed.lock();
        change(&mut placed);
        self.holder.run().remember(&self.checkouts_topic(), &*placed);
    }

    /// Changes only the files that differ between the commit that was checked out and the run's, or with `afresh`
    /// the working tree's as it is now. All others keep their times, and what steps did to them.
    pub fn update_sources(&self, afresh: bool, log: &Node, cancel: &Cancel) -> Result<(), CheckoutError> {
        let (all, sources) = (self.placed.lock().clone(), log.run().sources());
        if all.is_empty() {
            return Ok(());
        }
        if self.lacks_git()? {
            return self.with_git_here(self.root(), log, cancel, |here, _| here.update_sources(afresh, log, cancel));
        }
        let placing = Placing { lease: self, step: log, cancel };
        let (found, mut done) = (placing.repositories()?, HashSet::new());
        for (index, placed) in all.iter().enumerate() {
            let repository = placed.repository.as_ref();
            let outer = if afresh { sources.snapshot_afresh(repository) } else { sources.snapshot(repository) }?;
            let snapshot = placed.submodule.iter().try_fold(&*outer, |snapshot, path| {
                snapshot.submodules.iter().find(|(known, _)| known == path).map(|(_, inner)| inner)
            });
            let Some(snapshot) = snapshot else { continue };
            let mut folders: Vec<_> = found.iter().filter(|(_, head)| *head == placed.commit).collect();
            if folders.is_empty() {
                // A step may have committed on top, or gone to another branch.
                let has_it = |folder| placing.answer(&["git", "cat-file", "-e", &placed.commit], folder);
                folders = found.iter().filter(|(folder, _)| matches!(has_it(folder), Ok((true, _)))).collect();
            }
            if folders.is_empty() && snapshot.revision.commit != placed.commit {
                let name = &snapshot.revision.repository;
                let text = format!("edits to {name} are not brought in: its checkout is no longer in the job's folder");
                log.note(NoteKind::Notice, &text);
                continue;
            }
            for (folder, head) in folders.into_iter().filter(|(folder, _)| done.insert(folder)) {
                placing.update(folder, head, placed, snapshot)?;
            }
            self.change_checkouts(|all| all[index].commit.clone_from(&snapshot.revision.commit));
        }
        Ok(())
    }
}

impl Placing<'_> {
    /// Whether a command succeeded, and its stdout.
    fn answer(&self, argv: &[&str], folder: &str) -> Result<(bool, String), WorkerError> {
        let (process, mut stdout) = (Process { split_stderr: true, ..Process::new(argv.to_vec(), folder) }, Vec::new());
        let exit = self.lease.run(process, Target::Machine, self.cancel, &mut |stream, bytes| {
            stdout.extend(bytes.iter().filter(|_| stream == Stream::Stdout).take(MAX_ANSWER_BYTES - stdout.len()));
        })?;
        let Exit::Code(code) = exit else { return Err(WorkerError::Canceled) };
        Ok((code == 0, String::from_utf8_lossy(&stdout).trim_end().into()))
    }

    /// Each repository in the job's folder, with the commit that it is at.
    fn repositories(&self) -> Result<Vec<(String, String)>, WorkerError> {
        let root = self.lease.root();
        let find = ["find", root, "-maxdepth", MAX_DEPTH, "-name", ".git", "-type", "d", "-prune", "-print0"];
        let with_head = |folder: &str| Ok((folder.into(), self.answer(&["git", "rev-parse", "HEAD"], folder)?.1));
        self.answer(&find, root)?.1.split('\0').filter_map(|path| path.strip_suffix("/.git")).map(with_head).collect()
    }

    fn update(&self, folder: &str, head: &str, placed: &Placed, snapshot: &Snapshot) -> Result<(), CheckoutError> {
        let (old, new, worker) = (&placed.commit, &snapshot.revision.commit, self.lease.worker());
        if snapshot.revision.url.is_none() {
            // The snapshot that stood in for a remote went with its run.
            self.git(folder, &["config", "remote.origin.url", &snapshot.origin()])?;
        }
        if old == new {
            return Ok(());
        }
        let options = SeedOptions { depth: placed.depth, without_tags: true, large_files: placed.large_files };
        let seed = self.step.run().sources().seed(snapshot, options)?;
        for part in ["objects", "lfs"].into_iter().filter(|part| seed.folder.join(part).exists()) {
            worker.send_tree(&seed.folder.join(part), None, &format!("{folder}/.git/{part}"), self.cancel)?;
        }
        if let Ok(boundary) = std::fs::read(seed.folder.join("shallow")) {
            let path = format!("{folder}/.git/shallow");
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
        let (_, changed) = self.answer(&["git", "diff-tree", "-r", "--name-only", old, new], folder)?;
        let count = changed.lines().count();
        let more = if count > 10 { format!(" and {} more", count - 10) } else { String::new() };
        self.step
            .line(&format!("Brought in edits to {}{more}", changed.lines().take(10).collect::<Vec<_>>().join(", ")));
        Ok(())
    }
}
