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
    /// The full ref of the repository's default branch, if it names one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default_branch: Option<String>,
}

impl Revision {
    /// In a repository that names no default branch, `main` and `master` count.
    pub fn is_on_default_branch(&self) -> bool {
        match &self.default_branch {
            Some(default) => *default == self.reference,
            None => matches!(self.branch(), Some("main" | "master")),
        }
    }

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
