//! Bringing edited sources into checkouts that steps have worked in, and may have moved or copied.

use std::collections::HashSet;

use pipewright_backend::Target;
use pipewright_git::{SeedOptions, Snapshot};
use pipewright_model::{MachinePath, NoteKind};
use pipewright_source::Repository;
use pipewright_worker::{Cancel, Exit, Process, Stream, WorkerError};
use serde::{Deserialize, Serialize};

use crate::checkout::GitRunner;
use crate::{CheckoutError, Lease, Node, Topic};

/// How deep in a job's folder a checkout is looked for.
const MAX_DEPTH: &str = "16";
const MAX_ANSWER_BYTES: usize = 16 << 20;

/// A snapshot that was checked out on a machine.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct CheckoutRecord {
    pub repository: Option<Repository>,
    /// The paths that lead down to it, if it is a submodule.
    pub submodule: Vec<String>,
    pub commit: String,
    pub depth: u32,
    pub large_files: bool,
}

/// A git repository in the job's folder.
struct FoundRepository {
    folder: MachinePath,
    /// The commit that it is at.
    head: String,
}

struct CommandOutput {
    succeeded: bool,
    stdout: String,
}

impl Lease {
    fn checkouts_topic(&self) -> Topic<Vec<CheckoutRecord>> {
        Topic::new("checkouts", 1).about(self.root())
    }

    pub(crate) fn recall_checkouts(&self) {
        *self.checkouts.lock() = self.holder.run().recall_last(&self.checkouts_topic()).unwrap_or_default();
    }

    pub(crate) fn change_checkouts(&self, change: impl FnOnce(&mut Vec<CheckoutRecord>)) {
        let mut checkouts = self.checkouts.lock();
        change(&mut checkouts);
        self.holder.run().remember(&self.checkouts_topic(), &*checkouts);
    }

    /// Changes only the files that differ between the commit that was checked out and the run's, or with `afresh`
    /// the working tree's as it is now. All others keep their times, and what steps did to them.
    pub fn update_sources(&self, afresh: bool, log: &Node, cancel: &Cancel) -> Result<(), CheckoutError> {
        let all = self.checkouts.lock().clone();
        let sources = log.run().sources();
        if all.is_empty() {
            return Ok(());
        }
        if self.lacks_git()? {
            return self.with_git_here(self.root(), log, cancel, |here, _| here.update_sources(afresh, log, cancel));
        }
        let runner = GitRunner { lease: self, step: log, cancel };
        let found = runner.repositories()?;
        let mut updated = HashSet::new();
        for (index, record) in all.iter().enumerate() {
            let repository = record.repository.as_ref();
            let outer = if afresh { sources.snapshot_afresh(repository) } else { sources.snapshot(repository) }?;
            let snapshot = record.submodule.iter().try_fold(&*outer, |snapshot, path| {
                snapshot.submodules.iter().find(|(known, _)| known == path).map(|(_, inner)| inner)
            });
            let Some(snapshot) = snapshot else { continue };
            let mut folders: Vec<_> = found.iter().filter(|it| it.head == record.commit).collect();
            if folders.is_empty() {
                // A step may have committed on top, or gone to another branch.
                let has_commit = |folder| runner.query(&["git", "cat-file", "-e", &record.commit], folder);
                folders =
                    found.iter().filter(|it| has_commit(&it.folder).is_ok_and(|output| output.succeeded)).collect();
            }
            if folders.is_empty() && snapshot.revision.commit != record.commit {
                let name = &snapshot.revision.repository;
                let text = format!("edits to {name} are not applied: its checkout is no longer in the job's folder");
                log.note(NoteKind::Notice, &text);
                continue;
            }
            for FoundRepository { folder, head } in folders {
                let is_first_visit = updated.insert(folder);
                if is_first_visit {
                    runner.update(folder, head, record, snapshot)?;
                }
            }
            self.change_checkouts(|all| all[index].commit.clone_from(&snapshot.revision.commit));
        }
        Ok(())
    }
}

impl GitRunner<'_> {
    /// Runs a command for its output. Nothing of it goes to the log.
    fn query(&self, argv: &[&str], folder: &str) -> Result<CommandOutput, WorkerError> {
        let process = Process { split_stderr: true, ..Process::new(argv.to_vec(), folder) };
        let mut stdout = Vec::new();
        let exit = self.lease.run(process, Target::Machine, self.cancel, &mut |stream, bytes| {
            if stream == Stream::Stdout {
                let room = MAX_ANSWER_BYTES - stdout.len();
                stdout.extend(bytes.iter().take(room));
            }
        })?;
        let Exit::Code(code) = exit else { return Err(WorkerError::Canceled) };
        Ok(CommandOutput { succeeded: code == 0, stdout: String::from_utf8_lossy(&stdout).trim_end().into() })
    }

    fn repositories(&self) -> Result<Vec<FoundRepository>, WorkerError> {
        let root = self.lease.root();
        let find = ["find", root, "-maxdepth", MAX_DEPTH, "-name", ".git", "-type", "d", "-prune", "-print0"];
        let paths = self.query(&find, root)?.stdout;
        let mut found = Vec::new();
        for folder in paths.split('\0').filter_map(|path| path.strip_suffix("/.git")) {
            let head = self.query(&["git", "rev-parse", "HEAD"], folder)?.stdout;
            found.push(FoundRepository { folder: MachinePath::new(folder), head });
        }
        Ok(found)
    }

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
        let options = SeedOptions { depth: record.depth, without_tags: true, large_files: record.large_files };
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
        let changed = self.query(&["git", "diff-tree", "-r", "--name-only", old, new], folder)?.stdout;
        let count = changed.lines().count();
        let more = if count > 10 { format!(" and {} more", count - 10) } else { String::new() };
        self.step
            .line(&format!("Brought in edits to {}{more}", changed.lines().take(10).collect::<Vec<_>>().join(", ")));
        Ok(())
    }
}
