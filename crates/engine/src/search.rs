//! Finding files on the job's machine by patterns, as `findMatch` of Azure's task library does.

use std::collections::BTreeMap;

use pipewright_glob::{MatchOptions, OrderedSet, PatternError, Roots, Start};
use pipewright_model::{MachinePath, Os};
use pipewright_worker::{Entry, EntryKind, WalkOptions, WorkerError};

use crate::Lease;

#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    #[error("the link {0} leads nowhere, which fails this task's search for files")]
    BrokenLink(MachinePath),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Machine(#[from] WorkerError),
}

/// What a search does with the symbolic links that it meets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Links {
    List,
    /// A link that leads nowhere is listed as a link.
    Follow,
    /// A link that leads nowhere fails the search, whether or not a pattern matches it.
    FollowOrFail,
}

#[derive(Clone, Copy)]
pub struct Search<'a> {
    /// Where relative patterns start.
    pub root: &'a str,
    /// The patterns, one on each line.
    pub patterns: &'a str,
    pub options: MatchOptions,
    pub links: Links,
}

impl Lease {
    /// The files or the folders that Azure-style patterns choose, following links, as sorted absolute paths.
    pub fn find(&self, root: &str, patterns: &str, kind: EntryKind) -> Result<Vec<MachinePath>, SearchError> {
        let root = self.root().resolve(root);
        let found =
            self.search(Search { root: &root, patterns, options: MatchOptions::LIBRARY, links: Links::Follow })?;
        Ok(found.into_iter().filter(|entry| entry.kind == kind).map(|entry| MachinePath::new(entry.path)).collect())
    }

    /// Everything that the patterns choose, with absolute paths, sorted.
    ///
    /// What a walk finds has a normalised path, so a pattern with both a wildcard and a `.` or `..` matches nothing.
    pub fn search(&self, search: Search<'_>) -> Result<Vec<Entry>, SearchError> {
        let default_root = MachinePath::new(search.root);
        let roots = Roots { default: &default_root, literal: self.root() };
        let options = MatchOptions { on_windows: self.os() == Os::Windows, ..search.options };
        let patterns = OrderedSet::rooted(search.patterns, roots, options)?;
        let mut found = BTreeMap::new();
        // Each starting folder is walked once, as deep as its deepest pattern needs.
        let mut depths = BTreeMap::<MachinePath, usize>::new();
        for start in patterns.starts() {
            match start {
                Start::Path(path) => {
                    if let Some(entry) = self.worker().stat(path, search.links != Links::List)? {
                        found.insert(MachinePath::new(path), entry);
                    }
                }
                Start::Folder { path, depth } => {
                    let deepest = depths.entry(MachinePath::default().resolve(path)).or_default();
                    *deepest = depth.unwrap_or(usize::MAX).max(*deepest);
                }
            }
        }
        for (folder, depth) in depths {
            found.extend(self.entries_below(&folder, depth, search.links)?);
        }
        let chosen = found.into_iter().filter(|(path, _)| patterns.matches(path));
        Ok(chosen.map(|(path, entry)| Entry { path: path.into(), ..entry }).collect())
    }

    fn entries_below(
        &self,
        folder: &MachinePath,
        depth: usize,
        links: Links,
    ) -> Result<Vec<(MachinePath, Entry)>, SearchError> {
        // Azure walks the whole folder for any pattern, so a broken link counts at every depth.
        let max_depth = if links == Links::FollowOrFail { None } else { Some(depth) };
        let entries = match self.worker().walk(folder, WalkOptions { follow_links: links != Links::List, max_depth }) {
            Err(WorkerError::NotFound(_)) => return Ok(Vec::new()),
            entries => entries?,
        };
        let mut found = Vec::new();
        for entry in entries {
            let path = folder.resolve(&entry.path);
            // A link that leads back to a folder above it is listed as a link too.
            let may_be_broken = links == Links::FollowOrFail && entry.kind == EntryKind::Link;
            if may_be_broken && self.worker().stat(&path, true)?.is_none() {
                return Err(SearchError::BrokenLink(path));
            }
            found.push((path, entry));
        }
        Ok(found)
    }
}
