//! The user's folder, and what git knows of it.

use std::path::{Path, PathBuf};

use pipewright_model::{GitAddress, Revision};

use crate::GitError;
use crate::command::{Git, records};

/// The ref that stands in when a folder is on no branch.
const DEFAULT_BRANCH: &str = "refs/heads/main";

/// A folder of sources, which need not be under git.
#[derive(Clone, Debug)]
pub struct WorkTree {
    root: PathBuf,
    under_git: bool,
}

/// A bare name means a branch.
pub fn full_reference(name: &str) -> String {
    if name.starts_with("refs/") { name.into() } else { format!("refs/heads/{name}") }
}

impl WorkTree {
    /// The working tree that `folder` lies in, if there is one.
    pub fn around(folder: &Path) -> Option<Self> {
        folder.ancestors().map(Self::at).find(|tree| tree.under_git)
    }

    pub fn at(root: &Path) -> Self {
        let git = root.join(".git");
        Self { root: root.into(), under_git: git.is_file() || git.join("HEAD").is_file() }
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub(crate) fn is_under_git(&self) -> bool {
        self.under_git
    }

    pub(crate) fn git(&self) -> Git {
        Git::at(&self.root)
    }

    /// The revision at `commit`, or else at `HEAD`. What git cannot tell is left empty.
    pub fn revision(&self, commit: Option<&str>) -> Result<Revision, GitError> {
        let name = self.root.file_name().map_or_else(|| "project".into(), |name| name.to_string_lossy().into_owned());
        let mut revision = Revision { repository: name, reference: DEFAULT_BRANCH.into(), ..Revision::default() };
        let commit = commit.map(|name| self.git().commit(name)).transpose()?;
        if !self.under_git {
            return Ok(revision);
        }
        let url = self.git().start(&["config", "remote.origin.url"]);
        let branch = self.git().start(&["symbolic-ref", "-q", "HEAD"]);
        let default_branch = self.git().start(&["symbolic-ref", "-q", "refs/remotes/origin/HEAD"]);
        let has_commit = describe(self.git(), commit.as_deref().unwrap_or("HEAD"), &mut revision).is_ok();
        let reference = match branch.text() {
            Ok(branch) => Some(branch),
            Err(_) if has_commit => self.name_of(&revision.commit),
            Err(_) => None,
        };
        if let Some(reference) = reference {
            revision.reference = reference;
        }
        if let Ok(url) = url.text() {
            set_url(&mut revision, &url);
        }
        revision.default_branch =
            default_branch.text().ok().map(|it| it.replacen("refs/remotes/origin/", "refs/heads/", 1));
        Ok(revision)
    }

    pub fn has_commit(&self, commit: &str) -> bool {
        self.under_git && self.git().commit(commit).is_ok()
    }

    /// Whether `HEAD` is this commit, or one that comes after it.
    pub fn builds_on(&self, commit: &str) -> bool {
        self.under_git && self.git().descends_from("HEAD", commit)
    }

    /// A tag or branch at a detached commit.
    fn name_of(&self, commit: &str) -> Option<String> {
        let query = ["for-each-ref", "--format=%(refname)", "--points-at", commit, "refs/heads", "refs/tags"];
        self.git().text(&query).ok()?.lines().last().map(Into::into)
    }

    /// The files below `folder` that git does not ignore, from the root.
    pub fn files(&self, folder: &str) -> Vec<String> {
        let folder = if folder.is_empty() { "." } else { folder };
        let query = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", folder];
        let listed =
            if self.under_git { self.git().env("GIT_LITERAL_PATHSPECS", "1").bytes(&query).ok() } else { None };
        let mut files: Vec<String> = match listed {
            Some(output) => records(&output).map(|path| String::from_utf8_lossy(path).into_owned()).collect(),
            None => files_below(&self.root, folder),
        };
        files.retain(|path| self.root.join(path).is_file());
        files.sort();
        files.dedup();
        files
    }
}

pub(crate) fn files_below(root: &Path, folder: &str) -> Vec<String> {
    let found = walkdir::WalkDir::new(root.join(folder)).into_iter().filter_entry(|entry| entry.file_name() != ".git");
    let relative = |entry: walkdir::DirEntry| {
        let path = entry.path().strip_prefix(root).ok()?.to_str()?;
        pipewright_source::normalize_path(path)
    };
    found.flatten().filter(|entry| entry.path().is_file()).filter_map(relative).collect()
}

/// Fills in the commit, its message and its author.
pub(crate) fn describe(git: Git, commit: &str, revision: &mut Revision) -> Result<(), GitError> {
    let text = git.text(&["log", "-1", "--encoding=UTF-8", "--format=%H%n%an%n%ae%n%B", commit, "--"])?;
    let fields = [&mut revision.commit, &mut revision.author, &mut revision.email, &mut revision.message];
    for (field, line) in fields.into_iter().zip(text.lines()) {
        *field = line.into();
    }
    Ok(())
}

/// Takes the address without its credentials, and the repository's name from it.
pub(crate) fn set_url(revision: &mut Revision, url: &str) {
    // A remote that is a local folder is no address for a job, which must not reach the user's repositories.
    let Some(address) = GitAddress::parse(url) else { return };
    let url = match address.scheme {
        // Over SSH the login is only a user's name, and is needed. Over HTTP it may hold a token.
        Some(scheme) if address.is_http() => format!("{scheme}://{}/{}", address.host, address.path),
        _ => url.into(),
    };
    let parts: Vec<&str> = address.repository().split('/').collect();
    let on_azure = parts.contains(&"_git") || parts.first() == Some(&"v3");
    let name = parts[parts.len().saturating_sub(if on_azure { 1 } else { 2 })..].join("/");
    if !name.is_empty() {
        revision.repository = name;
    }
    revision.url = Some(url);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_gives_a_name_and_loses_its_credentials() {
        for (url, name, kept) in [
            ("https://me:pw@example.test/org/app.git", "org/app", Some("https://example.test/org/app.git")),
            ("git@example.test:org/app.git", "org/app", Some("git@example.test:org/app.git")),
            ("https://example.test/org/team/_git/app", "app", Some("https://example.test/org/team/_git/app")),
            ("/srv/a:b/app.git", "", None),
        ] {
            let mut revision = Revision::default();
            set_url(&mut revision, url);
            assert_eq!((revision.repository.as_str(), revision.url.as_deref()), (name, kept));
        }
    }
}
