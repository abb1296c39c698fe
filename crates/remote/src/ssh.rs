//! `ssh:HOST`, through the user's own `ssh` and its configuration.

use std::process::Command;

use pipewright_model::MachineError;

use crate::bootstrap::{Bootstrap, PRIVATE_FOLDER_PRELUDE};
use crate::{RemoteRequest, RemoteWorker};

/// These turn off the terminal, agent forwarding and X11 forwarding, none of which a job should get.
const SWITCHES: [&str; 3] = ["-T", "-a", "-x"];

/// Host keys are checked as the user has configured, but nobody is there to type a password or to accept a new key.
/// A job does not get the user's forwarded ports either.
const OPTIONS: [&str; 4] = ["BatchMode=yes", "ClearAllForwardings=yes", "RemoteCommand=none", "ConnectTimeout=30"];

pub fn start(host: &str, request: &RemoteRequest<'_>) -> Result<RemoteWorker, MachineError> {
    let mut command = Command::new("ssh");
    command.args(SWITCHES).args(OPTIONS.iter().flat_map(|option| ["-o", option])).args(["--", host, "sh"]);
    let bootstrap =
        Bootstrap { command, prelude: PRIVATE_FOLDER_PRELUDE, folder: Some(request.folder), program: request.program };
    bootstrap.start(request.cancel, &mut || {}).map_err(|error| match error {
        MachineError::Unreachable(why) if why.contains("Host key verification failed") => {
            MachineError::Unreachable(format!("{why} Run `ssh {host}` once, to check its key."))
        }
        other => other,
    })
}
