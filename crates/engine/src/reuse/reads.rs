//! Which source files the steps on one machine open.

use std::collections::{BTreeMap, HashSet};
use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;

use pipewright_git::Listing;
use pipewright_recording::{Accesses, WatchedPath, Watcher};
use pipewright_source::Repository;
use serde::{Deserialize, Serialize};

/// A step that opens more files than this counts as having read everything, which keeps the journal small.
const MAX_FILES: usize = 100_000;

const GIT_FOLDER: &str = ".git";

/// One repository among a run's sources.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceId {
    /// `None` stands for the project's own.
    pub repository: Option<Repository>,
    /// The paths that lead down to it, if it is a submodule.
    pub submodule: Vec<String>,
}

impl SourceId {
    /// How the user is shown a path in this repository.
    pub fn show(&self, path: &str) -> String {
        let folders: String = self.submodule.iter().map(|folder| format!("{folder}/")).collect();
        let alias = self.repository.as_ref().map(|repository| format!("@{}", repository.alias));
        format!("{folders}{path}{}", alias.unwrap_or_default())
    }
}

/// What one step has read of one repository.
#[derive(Clone, Serialize, Deserialize)]
pub struct SourceReads {
    pub source: SourceId,
    pub commit: String,
    pub layout_digest: String,
    pub extent: Extent,
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    /// The id of each file's content, by its path. Files that an earlier step on the machine has read are left out,
    /// since a step never stands once one before it has fallen.
    Files(BTreeMap<String, String>),
    /// It has read `.git`, from which it can learn the commit and every file.
    Git,
    Unknown,
}

struct Source {
    id: SourceId,
    listing: Arc<Listing>,
    /// Whether every checkout of it is being watched.
    is_watched: bool,
    already_read: HashSet<String>,
}

#[derive(Default)]
pub struct ReadLog {
    /// It starts with the first checkout.
    watcher: Option<Watcher>,
    sources: Vec<Source>,
    /// Whether the next step runs among the files of a failed attempt, and so builds on whatever that one read.
    pub has_leftovers: bool,
}

impl ReadLog {
    /// Notes that a repository is checked out at `folder`. With none, the checkout is out of sight.
    pub fn add_checkout(&mut self, id: SourceId, listing: Arc<Listing>, folder: Option<&Path>) {
        let number = self.sources.iter().position(|known| known.id == id).unwrap_or(self.sources.len());
        let is_watched = folder.is_some_and(|folder| self.watch(number, folder, &listing));
        match self.sources.get_mut(number) {
            Some(known) => {
                known.is_watched &= is_watched;
                if known.listing.commit != listing.commit {
                    known.listing = listing;
                    known.already_read.clear();
                }
            }
            None => self.sources.push(Source { id, listing, is_watched, already_read: HashSet::new() }),
        }
    }

    /// Returns false if that cannot be done, as when the user's limit of watches has been reached.
    fn watch(&mut self, number: usize, folder: &Path, listing: &Listing) -> bool {
        if self.watcher.is_none() {
            self.watcher = Watcher::start().ok();
        }
        // Every command of git opens `HEAD`, so the folders inside `.git` need no watch.
        let folders = listing.folders().into_iter().chain([GIT_FOLDER]);
        self.watcher.as_ref().is_some_and(|watcher| watcher.watch(number, folder, folders).is_ok())
    }

    pub fn take_accesses(&self) -> Accesses {
        self.watcher.as_ref().map(Watcher::take).unwrap_or_default()
    }

    /// Turns the accesses of a step that has ended into its reads.
    pub fn settle(&mut self, accesses: &Accesses) -> Vec<SourceReads> {
        let has_leftovers = std::mem::take(&mut self.has_leftovers);
        let settle_source = |(number, source): (usize, &mut Source)| SourceReads {
            extent: if has_leftovers { Extent::Unknown } else { source.extent(number, accesses) },
            source: source.id.clone(),
            commit: source.listing.commit.clone(),
            layout_digest: source.listing.layout_digest.clone(),
        };
        self.sources.iter_mut().enumerate().map(settle_source).collect()
    }
}

impl Source {
    fn extent<'a>(&mut self, number: usize, accesses: &'a Accesses) -> Extent {
        if !self.is_watched || accesses.is_incomplete {
            return Extent::Unknown;
        }
        let own = |paths: &'a HashSet<WatchedPath>| -> HashSet<&'a str> {
            paths.iter().filter(|(of, _)| *of == number).map(|(_, path)| path.as_str()).collect()
        };
        let mut files = own(&accesses.files);
        let folders = own(&accesses.folders);
        let removed = own(&accesses.removed);
        // A file that is removed counts, or else an edit would bring it back. When the whole checkout goes, none can.
        if !self.is_whole(&removed) {
            files.extend(removed);
        }
        if files.iter().chain(&folders).any(|path| Path::new(path).starts_with(GIT_FOLDER)) {
            return Extent::Git;
        }
        let listed = &self.listing.files;
        let opened = files.iter().filter_map(|path| listed.get_key_value(*path));
        let moved = folders.iter().flat_map(|folder| files_below(listed, folder));
        let new = opened.chain(moved).filter(|(path, _)| !self.already_read.contains(*path));
        let read: BTreeMap<String, String> = new.map(|(path, id)| (path.clone(), id.clone())).collect();
        if read.len() > MAX_FILES {
            return Extent::Unknown;
        }
        self.already_read.extend(read.keys().cloned());
        Extent::Files(read)
    }

    fn is_whole(&self, paths: &HashSet<&str>) -> bool {
        let is_covered = |path: &String| paths.contains(path.as_str()) || self.already_read.contains(path);
        paths.contains(GIT_FOLDER) && self.listing.files.keys().all(is_covered)
    }
}

fn files_below<'a>(
    files: &'a BTreeMap<String, String>,
    folder: &str,
) -> impl Iterator<Item = (&'a String, &'a String)> + use<'a> {
    let prefix = format!("{folder}/");
    let from_there = files.range::<str, _>((Bound::Included(prefix.as_str()), Bound::Unbounded));
    from_there.take_while(move |(path, _)| path.starts_with(&prefix))
}
