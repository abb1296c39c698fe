//! What the user changes in a shell. Edits to the sources are kept as patches, so that they can be offered to the user,
//! and applied again when a resumed run goes back to an earlier step.

use std::collections::BTreeSet;
use std::path::PathBuf;

use pipewright_backend::Machine;
use pipewright_model::{MachinePath, NoteKind, now_millis};
use pipewright_recording::{FileClock, FileTime};
use pipewright_worker::{Cancel, CopyOptions, WorkerError};
use serde::{Deserialize, Serialize};

use super::staleness::name_some;
use super::{KeptState, SourceId};
use crate::checkout_update::CheckoutRecord;
use crate::repositories::{JobGit, locate_checkouts};
use crate::{Lease, Node};

/// If more files than this have changed in a checkout, a program has done it, and they are not kept as patches.
const MAX_EDITED_FILES: usize = 200;

/// Programs write these when the user only looks around.
const TRACES_OF_LOOKING: [&str; 6] = [".git", ".viminfo", ".lesshst", "lesshst", ".python_history", "nvim"];

const BY_HAND: &str = "it ran on files that were changed in a shell";

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct ShellEdits {
    /// The edits to source files, oldest first.
    pub(super) files: Vec<FileEdit>,
    /// Whether any other file of the job was made or changed.
    pub(super) has_other_changes: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FileEdit {
    pub source: SourceId,
    pub path: String,
    /// The id of the file's content in the project, if it was there.
    original: Option<String>,
    patch: String,
    /// When the shell ended, in milliseconds since 1970.
    pub at: i64,
}

impl ShellEdits {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && !self.has_other_changes
    }

    pub(crate) fn add(&mut self, later: Self) {
        self.files.extend(later.files);
        self.has_other_changes |= later.has_other_changes;
    }

    /// The edits to the project's own repository, as `git apply` takes them there.
    pub fn patch_for_project(&self) -> String {
        let is_own = |edit: &&FileEdit| edit.source.repository.is_none() && edit.source.submodule.is_empty();
        self.files.iter().filter(is_own).map(|edit| edit.patch.as_str()).collect()
    }

    pub fn describe(&self) -> String {
        let paths: BTreeSet<String> = self.files.iter().map(|edit| edit.source.show(&edit.path)).collect();
        let paths = name_some(&Vec::from_iter(paths));
        match (self.files.is_empty(), self.has_other_changes) {
            (true, _) => "files of the job were changed in a shell".into(),
            (false, false) => format!("{paths}: edited in a shell, and not in your project"),
            (false, true) => {
                format!("{paths}: edited in a shell, and not in your project; other files were changed too")
            }
        }
    }
}

/// The state of a job's files before a shell opens.
pub struct EditTracker<'a> {
    machine: &'a Machine,
    checkouts: Vec<TrackedCheckout<'a>>,
    opened: Option<FileTime>,
}

struct TrackedCheckout<'a> {
    git: JobGit<'a>,
    record: CheckoutRecord,
    tree: String,
    /// The files that steps have made, and that git does not ignore.
    made_by_steps: BTreeSet<String>,
}

impl<'a> EditTracker<'a> {
    /// A checkout in which git does not work is not tracked.
    pub fn start(machine: &'a Machine, records: &[CheckoutRecord], earlier: &ShellEdits, cancel: &'a Cancel) -> Self {
        let mut checkouts = Vec::new();
        for (record, folders) in records.iter().zip(locate_checkouts(machine, records, cancel).unwrap_or_default()) {
            for found in folders {
                let git = JobGit::new(machine, found.folder, cancel);
                checkouts.extend(TrackedCheckout::start(git, record, earlier));
            }
        }
        let opened = machine.local_files().and_then(|files| FileClock::beside(files.root).ok()?.now().ok());
        Self { machine, checkouts, opened }
    }

    /// Finds what has changed since. A patch that `holds_secret` is not kept.
    pub fn finish(self, holds_secret: &dyn Fn(&str) -> bool) -> ShellEdits {
        let mut edits = ShellEdits::default();
        let mut accounted_for = BTreeSet::<PathBuf>::new();
        for checkout in &self.checkouts {
            for edit in checkout.edits().unwrap_or_default().into_iter().filter(|edit| !holds_secret(&edit.patch)) {
                accounted_for.insert(checkout.git.folder().join(&edit.path).as_str().into());
                edits.files.push(edit);
            }
        }
        if let Some(files) = self.machine.local_files()
            && let Some(opened) = self.opened
        {
            let changed = pipewright_recording::changed_files(files, opened).unwrap_or_default();
            let is_trace_of_looking =
                |path: &PathBuf| path.iter().any(|name| TRACES_OF_LOOKING.iter().any(|it| name == *it));
            edits.has_other_changes =
                changed.iter().any(|path| !accounted_for.contains(path) && !is_trace_of_looking(path));
        }
        edits
    }
}

impl<'a> TrackedCheckout<'a> {
    fn start(git: JobGit<'a>, record: &CheckoutRecord, earlier: &ShellEdits) -> Option<Self> {
        let mut made_by_steps = untracked_files(&git)?;
        for edit in earlier.files.iter().filter(|edit| edit.source == record.source()) {
            made_by_steps.remove(&edit.path);
        }
        let tree = write_tree(&git, &made_by_steps)?;
        Some(Self { git, record: record.clone(), tree, made_by_steps })
    }

    fn edits(&self) -> Option<Vec<FileEdit>> {
        let tree = write_tree(&self.git, &self.made_by_steps)?;
        let compare = ["diff-tree", "-r", "--no-renames", &self.tree, &tree];
        let listing = self.git.output(&[&compare[..], &["-z", "--numstat"]].concat())?;
        // Git counts no lines for a binary file.
        let text_files = listing.split('\0').filter(|record| !record.starts_with('-'));
        let paths: Vec<&str> = text_files.filter_map(|record| record.splitn(3, '\t').nth(2)).collect();
        if paths.len() > MAX_EDITED_FILES {
            return None;
        }
        let edit_of = |path: &str| {
            let patch = self.git.output(&[&compare[..], &["--patch", "--", path]].concat())?;
            let original = self.git.output(&["rev-parse", &format!("{}:{path}", self.record.commit)]);
            Some(FileEdit { source: self.record.source(), path: path.into(), original, patch, at: now_millis() })
        };
        Some(paths.into_iter().filter_map(edit_of).collect())
    }
}

/// The files that git neither tracks nor ignores. Those in a new folder are left out, since that is mostly a build's.
fn untracked_files(git: &JobGit<'_>) -> Option<BTreeSet<String>> {
    let listing = git.output(&["ls-files", "-z", "--others", "--exclude-standard", "--directory"])?;
    Some(listing.split('\0').filter(|path| !path.is_empty() && !path.ends_with('/')).map(String::from).collect())
}

/// Makes a tree of the source files as they are now, without touching the checkout's own index.
fn write_tree(git: &JobGit<'_>, made_by_steps: &BTreeSet<String>) -> Option<String> {
    let new_files: String = untracked_files(git)?.difference(made_by_steps).map(|path| format!("{path}\0")).collect();
    let index = git.folder().join(".git/pipewright-index");
    let copy = (git.folder().join(".git/index").into(), index.to_string());
    git.worker().copy(vec![copy], CopyOptions { overwrite: true, keep_times: true }).ok()?;
    let git = git.with_index(&index);
    git.output(&["add", "--update"])?;
    git.with_input(new_files).output(&["update-index", "--add", "-z", "--stdin"])?;
    Some(git.output(&["write-tree"])?.trim_end().into())
}

impl Lease {
    /// Makes the edits of an earlier attempt this one's, apart from those to files that have changed in the project
    /// since. There, the project's version wins.
    pub(super) fn adopt_shell_edits(&self, mut edits: ShellEdits) {
        let sources = self.holder.run().sources();
        let is_unchanged = |edit: &FileEdit| {
            let outer = sources.snapshot(edit.source.repository.as_ref()).ok()?;
            let listing = outer.submodule(&edit.source.submodule)?.listing().ok()?;
            Some(match (&edit.original, listing.files.get(&edit.path)) {
                (Some(original), Some(now)) => original.starts_with(now),
                (original, now) => original.is_none() && now.is_none(),
            })
        };
        edits.files.retain(|edit| is_unchanged(edit) == Some(true));
        self.add_shell_edits(edits.clone());
        // The rest of the earlier state is out of date as soon as a step runs, and this run may be killed.
        KeptState { shell_edits: edits, ..KeptState::default() }.write(&self.workspace());
    }

    pub(crate) fn add_shell_edits(&self, edits: ShellEdits) {
        if let Some(mut state) = self.recorder.state()
            && !edits.is_empty()
        {
            state.shell_edits.add(edits);
            state.doubt = Some(BY_HAND.into());
        }
    }

    pub(crate) fn shell_edits(&self) -> ShellEdits {
        self.recorder.state().map(|state| state.shell_edits.clone()).unwrap_or_default()
    }

    /// Applies the edits to a checkout that does not have them yet.
    pub(crate) fn apply_shell_edits(
        &self,
        source: &SourceId,
        folder: &MachinePath,
        log: &Node,
        cancel: &Cancel,
    ) -> Result<(), WorkerError> {
        let edits = self.shell_edits().files;
        let edits: Vec<&FileEdit> = edits.iter().filter(|edit| edit.source == *source).collect();
        let paths: BTreeSet<&str> = edits.iter().map(|edit| edit.path.as_str()).collect();
        let git = JobGit::new(self, folder.clone(), cancel);
        for path in paths {
            let patches: Vec<&str> = edits.iter().filter(|edit| edit.path == path).map(|edit| &*edit.patch).collect();
            let is_applied =
                |patch: &&str| git.with_input(patch.to_string()).output(&["apply", "--reverse", "--check"]).is_some();
            let first_missing = patches.iter().rposition(is_applied).map_or(0, |last| last + 1);
            let missing = patches[first_missing..].concat();
            if !missing.is_empty() && !git.with_input(missing).run(&["apply"])?.succeeded {
                let text = format!("the edit that was made to {} in a shell no longer applies", source.show(path));
                log.note(NoteKind::Warning, &text);
            }
        }
        Ok(())
    }
}
