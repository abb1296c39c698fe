//! `ssh:HOST`, through the user's own `ssh` and its configuration.

use std::process::Command;

use crate::{Remote, RemoteError, Request, bootstrap, unique_name};

/// Host keys are checked as the user has it. Nobody is there to type a password or to accept a new key, and a job has
/// no business with the user's agent, display or forwarded ports.
const OPTIONS: [&str; 11] = [
    "-T",
    "-a",
    "-x",
    "-o",
    "BatchMode=yes",
    "-o",
    "ClearAllForwardings=yes",
    "-o",
    "RemoteCommand=none",
    "-o",
    "ConnectTimeout=30",
];

pub fn start(host: &str, request: Request<'_>) -> Result<Remote, RemoteError> {
    let mut command = Command::new("ssh");
    command.args(OPTIONS).args(["--", host, "sh"]);
    bootstrap::start(command, &unique_name(), "", &request, &mut || {}).map_err(|error| match error {
        RemoteError::Failed(why) if why.contains("Host key verification failed") => {
            RemoteError::Failed(format!("{why} Run `ssh {host}` once, to check its key."))
        }
        other => other,
    })
}
