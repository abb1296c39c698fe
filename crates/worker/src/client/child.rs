//! A child process with piped streams, such as a worker, `ssh` or `kubectl`.

use std::io::{self, Read};
use std::process::{Child, ChildStdin, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pipewright_model::now_millis;

use super::WorkerError;
use crate::os;

/// At least this much of the end of a child's stderr is kept, and at most twice as much.
const TAIL_BYTES: usize = 1024;

/// A running command with its three standard streams piped.
pub struct PipedChild {
    pub child: Child,
    /// The value of [`os::MARKER_VARIABLE`] in the environment of the child and of its descendants.
    pub(super) marker: String,
}

impl PipedChild {
    /// Starts `command` detached from the terminal, so that it can neither prompt nor receive Ctrl-C.
    pub fn spawn(mut command: Command) -> Result<Self, WorkerError> {
        os::without_a_terminal(&mut command);
        Self::spawn_unchanged(command)
    }

    /// Starts `command` without detaching it from the terminal.
    pub(super) fn spawn_unchanged(mut command: Command) -> Result<Self, WorkerError> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let marker = format!("{}-{}-{}", std::process::id(), now_millis(), STARTED.fetch_add(1, Relaxed));
        command.env(os::MARKER_VARIABLE, &marker).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().map_err(|error| {
            let message = format!("cannot start `{}`: {error}", command.get_program().to_string_lossy());
            if error.kind() == io::ErrorKind::NotFound {
                WorkerError::NotFound(message)
            } else {
                WorkerError::Lost(message)
            }
        })?;
        Ok(Self { child, marker })
    }

    /// Hands over the child's stdin and stdout, unless they have been taken already.
    pub fn take_streams(&mut self) -> Option<(ChildStdin, ChildStdout)> {
        let stdin = self.child.stdin.take()?;
        let stdout = self.child.stdout.take()?;
        Some((stdin, stdout))
    }

    /// Kills the child and its descendants, and returns the end of what it wrote to stderr.
    pub fn kill(mut self) -> String {
        let _ = self.child.kill();
        os::kill_orphans(&self.child, &self.marker);
        let stderr = self.child.stderr.take().map(read_tail).unwrap_or_default();
        let _ = self.child.wait();
        stderr
    }
}

/// Reads `stream` to its end, and returns the last part.
pub(super) fn read_tail(mut stream: impl Read) -> String {
    let mut kept = Vec::new();
    let mut buffer = [0; TAIL_BYTES];
    while let Ok(count @ 1..) = stream.read(&mut buffer) {
        kept.drain(..kept.len().saturating_sub(TAIL_BYTES));
        kept.extend(&buffer[..count]);
    }
    String::from_utf8_lossy(&kept).trim().to_string()
}
