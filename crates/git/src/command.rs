//! Calling git.

use std::ffi::OsStr;
use std::io::{self, Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use pipewright_config::GIT_LOCATIONS;

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("cannot run git: {0}; pipewright needs it on the PATH")]
    NotRun(io::Error),
    #[error("git {verb} failed: {message}")]
    Failed { verb: String, message: String },
    #[error("git {verb} did not finish within {} seconds", limit.as_secs())]
    TimedOut { verb: String, limit: Duration },
    #[error("git {verb} was stopped, since the repository's address or token has changed")]
    Outdated { verb: String },
    #[error("`{0}` names no commit")]
    NoCommit(String),
    #[error("{folder} has more than {limit} of uncommitted files; name build output in .gitignore")]
    TooManyEdits { folder: String, limit: String },
    #[error("cannot keep a copy of the sources: {0}")]
    Io(#[from] io::Error),
}

/// These override the user's configuration, so that git neither writes in their repository nor runs their hooks.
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

/// How often a wait for a remote asks whether it still makes sense.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Git {
    command: Command,
    input: Vec<u8>,
}

impl Git {
    /// Prepares a call in a working tree.
    pub fn at(folder: &Path) -> Self {
        let mut command = Command::new("git");
        command.current_dir(folder).env("GIT_OPTIONAL_LOCKS", "0").env("GIT_TERMINAL_PROMPT", "0");
        for name in GIT_LOCATIONS {
            command.env_remove(name);
        }
        for setting in SETTINGS {
            command.args(["-c", setting]);
        }
        Self { command, input: Vec::new() }
    }

    /// Prepares a call in a bare repository that pipewright owns.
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

    /// Starts git without waiting for it, so that several calls can overlap.
    pub fn start(mut self, arguments: &[&str]) -> RunningGit {
        let stdin = if self.input.is_empty() { Stdio::null() } else { Stdio::piped() };
        self.command.args(arguments).stdin(stdin).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = self.command.spawn();
        if let Ok(child) = &mut child
            && let Some(mut stdin) = child.stdin.take()
        {
            std::thread::spawn(move || stdin.write_all(&self.input));
        }
        RunningGit { child: Some(child), verb: arguments.first().copied().unwrap_or_default().into() }
    }

    /// Copies the output to `to` as it comes, for output that may be too large to hold.
    pub fn write_to(self, arguments: &[&str], to: &mut dyn Write) -> Result<(), GitError> {
        let mut running = self.start(arguments);
        if let Some(Ok(Child { stdout: Some(output), .. })) = &mut running.child {
            io::copy(output, to)?;
        }
        running.bytes().map(drop)
    }

    pub fn bytes(self, arguments: &[&str]) -> Result<Vec<u8>, GitError> {
        self.start(arguments).bytes()
    }

    pub fn text(self, arguments: &[&str]) -> Result<String, GitError> {
        self.start(arguments).text()
    }

    /// The id of the commit that `name` leads to.
    pub fn commit(self, name: &str) -> Result<String, GitError> {
        match self.text(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]) {
            Err(GitError::Failed { message, .. }) if message.is_empty() => Err(GitError::NoCommit(name.into())),
            other => other,
        }
    }

    /// Whether `later` is `earlier` or comes after it. That is false for a commit that is not here.
    pub fn descends_from(self, later: &str, earlier: &str) -> bool {
        self.bytes(&["merge-base", "--is-ancestor", "--end-of-options", earlier, later]).is_ok()
    }
}

/// A git process, which is killed if it is dropped before it has been waited for.
pub(crate) struct RunningGit {
    /// This is `None` once the process has been waited for.
    child: Option<io::Result<Child>>,
    verb: String,
}

impl RunningGit {
    pub fn bytes(mut self) -> Result<Vec<u8>, GitError> {
        let Some(child) = self.child.take() else { return Ok(Vec::new()) };
        let output = child.map_err(GitError::NotRun)?.wait_with_output()?;
        if output.status.success() {
            return Ok(output.stdout);
        }
        let message = String::from_utf8_lossy(&output.stderr).trim().into();
        Err(GitError::Failed { verb: std::mem::take(&mut self.verb), message })
    }

    /// As [`Self::text`], but git is killed once `limit` has passed, or as soon as `is_outdated` holds.
    pub fn text_within(mut self, limit: Duration, is_outdated: &dyn Fn() -> bool) -> Result<String, GitError> {
        let Some(Ok(child)) = &mut self.child else { return self.text() };
        let deadline = Instant::now() + limit;
        let stdout = read_in_background(child.stdout.take())?;
        let stderr = read_in_background(child.stderr.take())?;
        let wait_for = |stream: mpsc::Receiver<String>| {
            while Instant::now() < deadline {
                match stream.recv_timeout(CHECK_INTERVAL) {
                    Ok(text) => return Ok(text),
                    Err(RecvTimeoutError::Timeout) if is_outdated() => {
                        return Err(GitError::Outdated { verb: self.verb.clone() });
                    }
                    Err(RecvTimeoutError::Timeout) => {}
                    Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            Err(GitError::TimedOut { verb: self.verb.clone(), limit })
        };
        let output = wait_for(stdout)?;
        if child.wait()?.success() {
            return Ok(output.trim_end_matches('\n').into());
        }
        Err(GitError::Failed { message: wait_for(stderr)?.trim().into(), verb: self.verb.clone() })
    }

    /// Waits for git, and returns its output without trailing newlines.
    pub fn text(self) -> Result<String, GitError> {
        Ok(String::from_utf8_lossy(&self.bytes()?).trim_end_matches('\n').to_string())
    }
}

impl Drop for RunningGit {
    fn drop(&mut self) {
        if let Some(Ok(mut child)) = self.child.take()
            && child.kill().is_ok()
        {
            let _ = child.wait();
        }
    }
}

/// Sends all of a stream once it has ended.
fn read_in_background(stream: Option<impl Read + Send + 'static>) -> io::Result<mpsc::Receiver<String>> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().spawn(move || {
        let mut bytes = Vec::new();
        if let Some(mut stream) = stream {
            // What came before an error is all there is to show.
            let _ = stream.read_to_end(&mut bytes);
        }
        sender.send(String::from_utf8_lossy(&bytes).into_owned())
    })?;
    Ok(receiver)
}

/// The records of `-z` output.
pub(crate) fn records(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    output.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_that_never_answers_is_given_up() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("git://{}/repository", silent.local_addr().unwrap());
        let asked = Git::at(&std::env::temp_dir()).start(&["ls-remote", &url]);
        assert!(matches!(asked.text_within(Duration::from_millis(200), &|| false), Err(GitError::TimedOut { .. })));
    }
}
