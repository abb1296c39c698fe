//! Calling git.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use pipewright_config::GIT_LOCATIONS;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}; pipewright needs it on the PATH")]
    NotRun(io::Error),
    #[error("git {verb} failed: {message}")]
    Failed { verb: String, message: String },
    #[error("`{0}` names no commit")]
    NoCommit(String),
    #[error("{folder} has more than {limit} of uncommitted files; name build output in .gitignore")]
    TooManyEdits { folder: String, limit: String },
    #[error("cannot keep a copy of the sources: {0}")]
    Io(#[from] io::Error),
}

/// Nothing that the user has configured may write in their repository, or run on our account.
const SETTINGS: [&str; 8] = [
    "core.fsmonitor=false",
    "core.fsync=none",
    "core.hooksPath=/dev/null",
    "core.safecrlf=false",
    "core.splitIndex=false",
    "gc.auto=0",
    "log.showSignature=false",
    "maintenance.auto=false",
];

pub(crate) struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    /// In a working tree.
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0");
        GIT_LOCATIONS.iter().for_each(|name| _ = command.env_remove(name));
        SETTINGS.iter().for_each(|setting| _ = command.args(["-c", setting]));
        Self { command, input: Vec::new() }
    }

    /// In a repository of our own.
    pub fn bare(folder: &Path) -> Self {
        Self::at(folder).env("GIT_DIR", folder)
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn setting(mut self, setting: &str) -> Self {
        self.command.args(["-c", setting]);
        self
    }

    pub fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self { input: input.into(), ..self }
    }

    pub fn bytes(mut self, arguments: &[&str]) -> Result<Vec<u8>, GitError> {
        let stdin = if self.input.is_empty() { Stdio::null() } else { Stdio::piped() };
        self.command.args(arguments).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn().map_err(GitError::NotRun)?;
        if let Some(mut stdin) = child.stdin.take() {
            std::thread::spawn(move || stdin.write_all(&self.input));
        }
        let output = child.wait_with_output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let (verb, message) = (arguments.first().copied().unwrap_or_default(), String::from_utf8_lossy(&output.stderr));
        Err(GitError::Failed { verb: verb.into(), message: message.trim().into() })
    }

    /// Its output without the last newline.
    pub fn text(self, arguments: &[&str]) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.bytes(arguments)?).trim_end_matches('\n').to_string())
    }

    /// The id of the commit that `name` leads to.
    pub fn commit(self, name: &str) -> Result<String, GitError> {
        match self.text(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]) {
            Err(GitError::Failed { message, .. }) if message.is_empty() => Err(GitError::NoCommit(name.into())),
            other => other,
        }
    }
}

/// The records of `-z` output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}
