//! A server's copy of a project's repository. It has no files checked out: runs take their commits from it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use pipewright_model::Revision;
use pipewright_source::{DecodeError, MAX_FILE_BYTES, decode};

use crate::GitError;
use crate::command::{Git, records};
use crate::references::{read_references, start_listing_references};
use crate::remote::{Remote, head_in};
use crate::work_tree::describe;

/// Git itself would wait for ever for a `git://` or SSH server that has accepted the connection and then stays silent.
const LISTING_TIMEOUT: Duration = Duration::from_secs(5 * 60);
/// This leaves time for the first fetch of a very large repository.
const FETCH_TIMEOUT: Duration = Duration::from_secs(2 * 3600);

pub struct Mirror {
    root: PathBuf,
}

/// Whether `text` is a full commit id, and so safe as an argument.
pub fn is_commit_id(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

impl Mirror {
    pub fn at(root: PathBuf) -> Self {
        Self { root }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn git(&self) -> Git {
        Git::bare(&self.root.join(".git"))
    }

    /// Brings every branch and tag up to date, and gives the default branch's ref if the remote names one.
    pub fn update(&self, remote: &Remote<'_>) -> Result<Option<String>, GitError> {
        if !self.root.join(".git/refs").exists() {
            fs::create_dir_all(&self.root)?;
            Git::at(&self.root).bytes(&["init", "--quiet", "--template="])?;
        }
        self.git().bytes(&["config", "--", "remote.origin.url", remote.url])?;
        // This comes first, since a remote that does not answer is then given up by the shorter timeout.
        let listing = remote.call(self.git(), &["ls-remote", "--symref", "--", remote.url, "HEAD"], LISTING_TIMEOUT)?;
        self.fetch(remote, &["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"])?;
        Ok(head_in(&listing))
    }

    /// Fetches one ref that is neither a branch nor a tag, and gives its commit.
    pub fn fetch_reference(&self, remote: &Remote<'_>, name: &str) -> Result<String, GitError> {
        self.fetch(remote, &[&format!("+{name}:{name}")])?;
        self.commit(name)
    }

    fn fetch(&self, remote: &Remote<'_>, refspecs: &[&str]) -> Result<(), GitError> {
        let command =
            ["fetch", "--quiet", "--prune", "--no-tags", "--update-head-ok", "--no-write-fetch-head", "--", remote.url];
        let arguments = [&command[..], refspecs].concat();
        remote.call(self.git(), &arguments, FETCH_TIMEOUT)?;
        Ok(())
    }

    /// The commit of each branch and tag, by its full ref.
    pub fn heads(&self) -> Result<BTreeMap<String, String>, GitError> {
        let references = read_references(start_listing_references(self.git()))?;
        Ok(references.into_iter().map(|(name, target)| (name, target.commit)).collect())
    }

    pub fn commit(&self, name: &str) -> Result<String, GitError> {
        self.git().commit(name)
    }

    pub fn is_ancestor(&self, earlier: &str, later: &str) -> bool {
        self.git().descends_from(later, earlier)
    }

    /// The latest commits of a branch or tag, starting with its head.
    pub fn history(&self, reference: &str, count: usize) -> Result<Vec<String>, GitError> {
        let listing =
            self.git().text(&["rev-list", &format!("--max-count={count}"), "--end-of-options", reference, "--"])?;
        Ok(listing.lines().map(Into::into).collect())
    }

    /// A commit's id, author and first line, and then its whole message.
    pub fn describe(&self, commit: &str) -> Result<(Revision, String), GitError> {
        let mut revision = Revision::default();
        describe(self.git(), commit, &mut revision)?;
        let message = self.git().text(&["log", "-1", "--encoding=UTF-8", "--format=%B", commit, "--"])?;
        Ok((revision, message))
    }

    /// A text file at a commit, or nothing if there is none.
    pub fn read(&self, commit: &str, path: &str) -> Result<Option<Result<String, DecodeError>>, GitError> {
        let query = ["cat-file", "--batch-check=%(objecttype) %(objectsize) %(objectname)", "--follow-symlinks"];
        let answer = self.git().input(format!("{commit}:{path}\n")).text(&query)?;
        let ["blob", size, id] = answer.split(' ').collect::<Vec<_>>()[..] else { return Ok(None) };
        if !size.parse::<usize>().is_ok_and(|size| size <= MAX_FILE_BYTES) {
            return Ok(Some(Err(DecodeError::TooLarge)));
        }
        Ok(Some(decode(&self.git().bytes(&["cat-file", "blob", id])?)))
    }

    /// The paths that differ in a range, which is `A..B`, or `A...B` for what B has changed since it left A.
    pub fn changed(&self, range: &str) -> Result<Vec<String>, GitError> {
        let listing =
            self.git().bytes(&["diff", "--name-only", "--no-renames", "-z", "--end-of-options", range, "--"])?;
        Ok(records(&listing).map(|path| String::from_utf8_lossy(path).into_owned()).collect())
    }

    /// A commit that merges `head` into `base`, or nothing if they conflict. It needs git 2.38.
    pub fn merge(&self, base: &str, head: &Revision) -> Result<Option<String>, GitError> {
        let tree = match self.git().text(&["merge-tree", "--write-tree", "--no-messages", base, &head.commit]) {
            Err(GitError::Failed { message, .. }) if message.is_empty() => return Ok(None),
            tree => tree?,
        };
        let mut git = self.git();
        for role in ["AUTHOR", "COMMITTER"] {
            let name = if head.author.is_empty() { "pipewright" } else { &head.author };
            git = git.env(&format!("GIT_{role}_NAME"), name).env(&format!("GIT_{role}_EMAIL"), &head.email);
        }
        let message = format!("Merge {} into {base}", head.commit);
        git.text(&["commit-tree", "--no-gpg-sign", "-p", base, "-p", &head.commit, "-m", &message, &tree]).map(Some)
    }

    /// Makes `root` a second folder with the same commits. Its runs have a history and caches of their own.
    pub fn link(&self, root: &Path) -> Result<(), GitError> {
        let link = format!("gitdir: {}\n", self.root.join(".git").display());
        // It also has to be written anew after the state folder has been moved.
        if !fs::read_to_string(root.join(".git")).is_ok_and(|present| present == link) {
            fs::create_dir_all(root)?;
            let mut file = tempfile::NamedTempFile::new_in(root)?;
            std::io::Write::write_all(&mut file, link.as_bytes())?;
            file.persist(root.join(".git")).map_err(|error| error.error)?;
        }
        Ok(())
    }
}
