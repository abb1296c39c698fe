//! The commits that a snapshot has beyond an earlier commit or another branch.

use crate::command::{Git, GitError};
use crate::{Snapshot, is_commit_id};

/// Only the newest commits are listed. This is also the limit of Jenkins's git plugin.
const MAX_COMMITS: usize = 1024;

#[derive(Clone, Copy)]
pub enum ChangesSince<'a> {
    Commit(&'a str),
    /// The point at which the snapshot left this branch, as `origin` has it or else as it is here.
    Branch(&'a str),
    /// The last real commit, so that only the uncommitted edits count.
    LastCommit,
}

#[derive(Clone, Debug)]
pub struct Commit {
    pub id: String,
    pub author: String,
    pub email: String,
    /// The time of the commit, in seconds since 1970.
    pub time: i64,
    pub message: String,
    /// Each file that it changes, with git's letter for the change, such as `A` for an added file.
    pub files: Vec<(char, String)>,
}

impl Snapshot {
    /// Lists the commits, oldest first and without merges. It returns `None` if the history lacks the earlier point.
    pub fn commits_since(&self, since: ChangesSince<'_>) -> Result<Option<Vec<Commit>>, GitError> {
        let Some(base) = self.resolve(since) else { return Ok(None) };
        let range = format!("{base}..{}", self.revision.commit);
        let limit = format!("--max-count={MAX_COMMITS}");
        let format = "--format=%x00%H%x00%an%x00%ae%x00%ct%x00%B";
        let arguments =
            ["log", "-z", "--reverse", "--no-merges", "--no-renames", "--name-status", format, &limit, &range];
        let output = Git::bare(&self.repository).bytes(&arguments)?;
        Ok(Some(parse_log(&String::from_utf8_lossy(&output))))
    }

    fn resolve(&self, since: ChangesSince<'_>) -> Option<String> {
        match since {
            ChangesSince::Commit(id) if is_commit_id(id) => Git::bare(&self.repository).commit(id).ok(),
            ChangesSince::Commit(_) => None,
            ChangesSince::Branch(name) => {
                let candidates = [format!("refs/remotes/origin/{name}"), format!("refs/heads/{name}")];
                candidates.iter().find_map(|reference| Some(self.references.get(reference)?.commit.clone()))
            }
            ChangesSince::LastCommit => self.base_of_edits.clone(),
        }
    }
}

/// Each commit is an empty field, its five fields, and then a status and a path for each file.
fn parse_log(output: &str) -> Vec<Commit> {
    let fields: Vec<&str> = output.split('\0').collect();
    let mut rest = fields.as_slice();
    let mut commits = vec![];
    while let ["", id, author, email, time, message, after_header @ ..] = rest {
        rest = after_header;
        let mut files = vec![];
        while let [status, path, after_file @ ..] = rest
            && let Some(letter) = status.trim().chars().next()
        {
            files.push((letter, path.to_string()));
            rest = after_file;
        }
        commits.push(Commit {
            id: id.to_string(),
            author: author.to_string(),
            email: email.to_string(),
            time: time.parse().unwrap_or_default(),
            message: message.to_string(),
            files,
        });
    }
    commits
}
