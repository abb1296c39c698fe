//! What is being built.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Revision {
    /// The repository's name: `owner/name` from its remote, else its folder's.
    pub repository: String,
    /// The remote's address, without credentials.
    pub url: Option<String>,
    /// A full ref: `refs/heads/…`, `refs/tags/…` or `refs/pull/…`.
    pub reference: String,
    /// The commit's id. It is empty in a folder that has no commit.
    pub commit: String,
    /// The first line of the commit's message.
    pub message: String,
    pub author: String,
    pub email: String,
    /// Whether `commit` was made for this run, to hold uncommitted edits.
    pub edited: bool,
    /// Why the run started, in Azure's words: `Manual`, `IndividualCI`, `PullRequest`…
    pub reason: String,
}

impl Revision {
    pub fn branch(&self) -> Option<&str> {
        self.reference.strip_prefix("refs/heads/")
    }

    pub fn tag(&self) -> Option<&str> {
        self.reference.strip_prefix("refs/tags/")
    }

    /// The number in `refs/pull/N/…`.
    pub fn pull_request(&self) -> Option<&str> {
        self.reference.strip_prefix("refs/pull/")?.split('/').next()
    }
}
