//! Listing a repository's branches and tags.

use std::collections::BTreeMap;

use crate::GitError;
use crate::command::{Git, RunningGit};

/// Branches and tags by their full refs, as a remote would have them.
pub(crate) type References = BTreeMap<String, RefTarget>;

/// What a ref points at.
pub(crate) struct RefTarget {
    /// The tag object for an annotated tag, and otherwise the commit.
    pub object: String,
    pub commit: String,
}

impl RefTarget {
    pub fn at_commit(commit: &str) -> Self {
        Self { object: commit.into(), commit: commit.into() }
    }
}

/// Starts the listing that [`read_references`] waits for.
pub(crate) fn start_listing_references(git: Git) -> RunningGit {
    let format = "--format=%(refname) %(objectname) %(*objectname)";
    git.start(&["for-each-ref", format, "refs/heads", "refs/remotes/origin", "refs/tags"])
}

/// A branch of `origin` is listed after a local branch of the same name, and so replaces it.
pub(crate) fn read_references(listing: RunningGit) -> Result<References, GitError> {
    let mut references = References::new();
    for line in listing.text()?.lines() {
        let mut fields = line.split_whitespace();
        let Some(name) = fields.next() else { continue };
        let Some(object) = fields.next() else { continue };
        let commit = fields.next().unwrap_or(object);
        let name = name.replacen("refs/remotes/origin/", "refs/heads/", 1);
        if name != "refs/heads/HEAD" {
            references.insert(name, RefTarget { object: object.into(), commit: commit.into() });
        }
    }
    Ok(references)
}

/// `--branch` takes any text, and git refuses a list of refs that has a malformed name in it.
pub(crate) fn is_valid_reference(name: &str) -> bool {
    let is_valid_part =
        |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with('.') && !part.ends_with(".lock");
    name.split('/').all(is_valid_part)
        && !name.contains(|c: char| c.is_control() || " ~^:?*[\\".contains(c))
        && !name.contains("..")
        && !name.contains("@{")
}
