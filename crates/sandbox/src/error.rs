//! What goes wrong in making a sandbox, or in `sudo`.

use std::io;

#[derive(Debug, thiserror::Error)]
pub enum SandboxError {
    #[error("cannot {action}: {cause}")]
    System { action: String, cause: io::Error },
    #[error("cannot apply the Landlock rules: {0}")]
    Landlock(String),
    #[error("cannot filter system calls: {0}")]
    Seccomp(String),
    #[error("the files of /etc are larger than the limit of {0} MiB")]
    ConfigurationTooLarge(u64),
    #[error("unknown {kind} {name}")]
    UnknownAccount { kind: &'static str, name: String },
    #[error("{0}: command not found")]
    CommandNotFound(String),
    #[error("no command was given")]
    NoCommand,
}

pub trait Context<T> {
    /// Says what was being done, in words that follow "cannot".
    fn context<S: Into<String>>(self, action: impl FnOnce() -> S) -> Result<T, SandboxError>;
}

impl<T, E: Into<io::Error>> Context<T> for Result<T, E> {
    fn context<S: Into<String>>(self, action: impl FnOnce() -> S) -> Result<T, SandboxError> {
        self.map_err(|cause| SandboxError::System { action: action().into(), cause: cause.into() })
    }
}
