//! The files of a snapshot, for telling which of them differ in another.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::command::{Git, records};
use crate::{GitError, Snapshot};

const REGULAR_FILE_MODES: [&str; 2] = ["100644", "100755"];

/// How many hexadecimal digits of an object's id or of a digest are kept.
const ID_DIGITS: usize = 16;

pub struct Listing {
    pub commit: String,
    /// The start of each regular file's object id, by its path.
    pub files: BTreeMap<String, String>,
    /// All that a step can learn without opening a file: a record for each path, with its mode or its link's target.
    /// Each record is `FACTS PATH`, and ends with a NUL.
    pub layout: String,
    pub layout_digest: String,
}

impl Listing {
    /// The folders that hold files, with the top one as the empty path.
    pub fn folders(&self) -> BTreeSet<&str> {
        let mut folders = BTreeSet::from([""]);
        for (path, _) in layout_records(&self.layout) {
            folders.extend(path.match_indices('/').map(|(end, _)| &path[..end]));
        }
        folders
    }

    /// Says in words how the layout differs from an `earlier` one, by the first path that does.
    pub fn first_difference_from(&self, earlier: &str) -> Option<String> {
        let before: BTreeMap<_, _> = layout_records(earlier).collect();
        let now: BTreeMap<_, _> = layout_records(&self.layout).collect();
        if let Some(removed) = before.keys().find(|path| !now.contains_key(*path)) {
            return Some(format!("{removed} was removed"));
        }
        let (path, _) = now.iter().find(|(path, facts)| before.get(*path) != Some(facts))?;
        Some(if before.contains_key(path) {
            format!("{path} has another mode or target")
        } else {
            format!("{path} was added")
        })
    }
}

/// Each path with its facts.
fn layout_records(layout: &str) -> impl Iterator<Item = (&str, &str)> {
    layout.split('\0').filter_map(|record| record.split_once(' ')).map(|(facts, path)| (path, facts))
}

impl Snapshot {
    /// Lists the files on the first call.
    pub fn listing(&self) -> Result<Arc<Listing>, GitError> {
        let mut known = self.listing.lock();
        if let Some(listing) = &*known {
            return Ok(Arc::clone(listing));
        }
        Ok(Arc::clone(known.insert(Arc::new(self.list_files()?))))
    }

    fn list_files(&self) -> Result<Listing, GitError> {
        let commit = self.revision.commit.clone();
        let output = Git::bare(&self.repository).bytes(&["ls-tree", "-rz", &commit])?;
        let mut files = Vec::new();
        let mut layout = String::new();
        for record in records(&output).map(String::from_utf8_lossy) {
            // A record is `MODE TYPE ID`, a tab, and the path.
            let Some((fields, path)) = record.split_once('\t') else { continue };
            let Some((mode, _)) = fields.split_once(' ') else { continue };
            let Some((_, id)) = fields.rsplit_once(' ') else { continue };
            let id = id.get(..ID_DIGITS).unwrap_or(id);
            let is_regular = REGULAR_FILE_MODES.contains(&mode);
            if is_regular {
                files.push((path.to_string(), id.to_string()));
            }
            // A submodule that the user has checked out has a listing of its own. A `.gitattributes` is opened only by
            // the checkout, but changes how other files are written.
            let is_listed_itself = self.submodules.iter().any(|(submodule, _)| submodule == path);
            let content_counts = if is_regular { path.ends_with(".gitattributes") } else { !is_listed_itself };
            layout.extend([mode, if content_counts { id } else { "" }, " ", path, "\0"]);
        }
        let layout_digest = hex::encode(&Sha256::digest(&layout)[..ID_DIGITS / 2]);
        Ok(Listing { commit, files: files.into_iter().collect(), layout, layout_digest })
    }
}
