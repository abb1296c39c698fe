//! Listing all that belongs to a job.

use std::fs::Metadata;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use pipewright_worker::tree::{MAX_ENTRIES, about};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

use crate::{FileTime, JobFiles};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// One of the two folders of [`JobFiles`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Tree {
    Root,
    Layer,
}

impl<'a> JobFiles<'a> {
    pub(super) fn top_of(self, tree: Tree) -> &'a Path {
        match tree {
            Tree::Root => self.root,
            Tree::Layer => self.layer,
        }
    }
}

pub struct Found {
    pub tree: Tree,
    pub path: PathBuf,
    pub metadata: Metadata,
}

/// Lists both folders and all below them, each folder before its contents. No link is followed.
pub fn scan(files: JobFiles<'_>) -> io::Result<Vec<Found>> {
    let mut found = Vec::new();
    for tree in [Tree::Root, Tree::Layer] {
        let top = files.top_of(tree);
        if tree == Tree::Layer && !top.exists() {
            continue;
        }
        let walk = WalkDir::new(top).follow_root_links(false).into_iter();
        for entry in walk.filter_entry(|entry| !is_sandbox_plumbing(tree, entry)) {
            let entry = entry?;
            let metadata = entry.path().symlink_metadata().map_err(about(entry.path()))?;
            if found.len() == MAX_ENTRIES {
                return Err(io::Error::other(format!("the job has more than {MAX_ENTRIES} files")));
            }
            found.push(Found { tree, metadata, path: entry.into_path() });
        }
    }
    Ok(found)
}

/// What has an extension at the top of a layer, such as an overlay's work folder, is made anew for each sandbox.
fn is_sandbox_plumbing(tree: Tree, entry: &DirEntry) -> bool {
    tree == Tree::Layer && entry.depth() == 1 && entry.path().extension().is_some()
}

/// When a file's content, name, mode or owner last changed. Unlike the time of modification, no step can set it.
pub fn change_time(metadata: &Metadata) -> FileTime {
    metadata.ctime().saturating_mul(NANOS_PER_SECOND).saturating_add(metadata.ctime_nsec())
}
