//! Looking at a job's files from outside: which of them its steps open, when they last changed, and checkpoints of them.
//! All of it needs Linux, and none of it needs root.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

#[cfg(target_os = "linux")]
mod linux;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

#[cfg(target_os = "linux")]
pub use linux::{FileClock, SavedFiles, Watcher, changed_files, last_change, restore, save};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{FileClock, SavedFiles, Watcher, changed_files, last_change, restore, save};

/// Nanoseconds since 1970, by the clock with which the kernel stamps files.
pub type FileTime = i64;

/// Where a job's files are on this machine.
#[derive(Clone, Copy)]
pub struct JobFiles<'a> {
    pub root: &'a Path,
    /// The sandbox's changes outside `root`. The folder need not exist.
    pub layer: &'a Path,
}

/// Credentials in a job's folder, which a checkpoint must not hold.
#[derive(Clone, Debug)]
pub struct Credentials {
    /// A file or a folder.
    pub path: PathBuf,
    /// If the file has other content too, this is the text to leave out of it.
    pub text: Option<String>,
}

pub struct SaveOptions<'a> {
    pub credentials: &'a [Credentials],
    /// The most bytes that the job's files may have.
    pub max_bytes: u64,
    pub cancel: &'a pipewright_worker::Cancel,
}

/// A path below one of the watched folders, which is known by the number that it was watched under.
pub type WatchedPath = (usize, String);

/// What has happened in the watched folders.
#[derive(Clone, Debug, Default)]
pub struct Accesses {
    /// The files that were opened, moved or given another mode.
    pub files: HashSet<WatchedPath>,
    /// The folders that were moved, with all that was in them.
    pub folders: HashSet<WatchedPath>,
    /// The files and the folders that were removed.
    pub removed: HashSet<WatchedPath>,
    /// Whether events were lost, so that any file may have been opened.
    pub is_incomplete: bool,
}

impl Accesses {
    pub fn add(&mut self, other: &Self) {
        self.files.extend(other.files.iter().cloned());
        self.folders.extend(other.folders.iter().cloned());
        self.removed.extend(other.removed.iter().cloned());
        self.is_incomplete |= other.is_incomplete;
    }
}
