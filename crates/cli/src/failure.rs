//! Exit codes, and errors that end a command.

use std::fmt::Display;
use std::process::ExitCode;

use pipewright_engine::RunError;
use pipewright_git::GitError;
use pipewright_model::RunResult;
use pipewright_source::Diagnostic;

use crate::output::terminal;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Success = 0,
    Failed = 1,
    /// There is a mistake in the pipeline, the settings or the command line.
    Invalid = 2,
    /// Nothing failed, but a chosen job was unavailable.
    Incomplete = 3,
}

impl From<Status> for ExitCode {
    fn from(status: Status) -> Self {
        Self::from(status as u8)
    }
}

impl From<RunResult> for Status {
    fn from(result: RunResult) -> Self {
        match result {
            RunResult::Succeeded | RunResult::Partial => Self::Success,
            RunResult::Incomplete => Self::Incomplete,
            RunResult::Failed | RunResult::Canceled => Self::Failed,
        }
    }
}

pub struct Failure {
    status: Status,
    /// This is `None` if the error has been printed already.
    diagnostic: Option<Diagnostic>,
}

impl Failure {
    pub fn invalid(message: impl Display) -> Self {
        Diagnostic::error(message.to_string()).into()
    }

    /// Something is wrong with this machine, not with what was asked.
    pub fn system(message: impl Display) -> Self {
        Self { status: Status::Failed, diagnostic: Some(Diagnostic::error(message.to_string())) }
    }

    pub fn already_shown(status: Status) -> Self {
        Self { status, diagnostic: None }
    }

    pub fn report(self) -> Status {
        if let Some(diagnostic) = self.diagnostic {
            terminal::say(&diagnostic.render(true));
        }
        self.status
    }
}

impl From<Diagnostic> for Failure {
    fn from(diagnostic: Diagnostic) -> Self {
        Self { status: Status::Invalid, diagnostic: Some(diagnostic) }
    }
}

impl From<RunError> for Failure {
    fn from(error: RunError) -> Self {
        Self::system(error)
    }
}

impl From<GitError> for Failure {
    fn from(error: GitError) -> Self {
        if let GitError::Io(_) = error { Self::system(error) } else { Self::invalid(error) }
    }
}

impl From<pipewright_store::StoreError> for Failure {
    fn from(error: pipewright_store::StoreError) -> Self {
        Self::system(error)
    }
}
