//! The form of a checkpoint on disk.
//!
//! A checkpoint is a folder with a manifest and data files. A large file of the job is a data file of its own, and the
//! small ones lie end to end in one, which is many times quicker than making a file for each. Data files never change,
//! so a checkpoint shares those of the one before it through hard links, and can be removed without regard to others.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pipewright_worker::tree::about;
use serde::{Deserialize, Serialize};

use super::scan::{Tree, change_time};
use crate::FileTime;

/// The number is that of the format. Restoring a checkpoint in another format fails, since it lacks this file.
const FILE_NAME: &str = "manifest-1";

/// The attribute by which a folder in an overlay hides the machine's folder of the same name.
pub const OPAQUE_ATTRIBUTE: &str = "user.overlay.opaque";

#[derive(Serialize, Deserialize)]
pub struct Entry {
    pub tree: Tree,
    /// The path below the top of its tree, which need not be UTF-8.
    pub path: Vec<u8>,
    pub kind: Kind,
    pub mode: u32,
    pub user: u32,
    pub group: u32,
    pub modified_seconds: i64,
    pub modified_nanos: i64,
}

#[derive(Serialize, Deserialize)]
pub enum Kind {
    Folder {
        is_opaque: bool,
    },
    File(Extent),
    /// Another name for the entry at this index.
    HardLink(usize),
    Link {
        target: Vec<u8>,
    },
    Pipe,
    /// An overlay's mark for a file of the machine that the job has removed.
    Whiteout,
}

/// Where a file's content is.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    /// The number that names the data file.
    pub data_file: u32,
    pub offset: u64,
    pub length: u64,
}

pub fn data_path(checkpoint: &Path, data_file: u32) -> PathBuf {
    checkpoint.join(data_file.to_string())
}

pub fn write(checkpoint: &Path, entries: &[Entry]) -> io::Result<()> {
    let path = checkpoint.join(FILE_NAME);
    let bytes = postcard::to_stdvec(entries).map_err(io::Error::other)?;
    fs::write(&path, bytes).map_err(about(&path))
}

pub fn read(checkpoint: &Path) -> io::Result<Vec<Entry>> {
    let path = checkpoint.join(FILE_NAME);
    let bytes = fs::read(&path).map_err(about(&path))?;
    postcard::from_bytes(&bytes).map_err(io::Error::other).map_err(about(&path))
}

/// Tells one version of one file from every other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct FileVersion {
    inode: u64,
    length: u64,
    changed: FileTime,
}

impl FileVersion {
    pub fn of(metadata: &Metadata) -> Self {
        Self { inode: metadata.ino(), length: metadata.len(), changed: change_time(metadata) }
    }
}

/// Which of a running job's files a checkpoint holds, so that the next one need not copy them again.
pub struct SavedFiles {
    pub(super) checkpoint: PathBuf,
    extents: HashMap<FileVersion, Extent>,
}

impl SavedFiles {
    /// A file that has changed as late as `now` is left out, since it could change again and keep its time.
    pub(super) fn new(checkpoint: &Path, mut extents: HashMap<FileVersion, Extent>, now: FileTime) -> Self {
        extents.retain(|version, _| version.changed < now);
        Self { checkpoint: checkpoint.into(), extents }
    }

    pub(super) fn extent_of(&self, metadata: &Metadata) -> Option<Extent> {
        self.extents.get(&FileVersion::of(metadata)).copied()
    }

    pub(super) fn first_unused_number(&self) -> u32 {
        self.extents.values().map(|extent| extent.data_file + 1).max().unwrap_or(0)
    }
}
