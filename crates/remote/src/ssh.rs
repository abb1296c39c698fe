//! `ssh:HOST`, through the user's own `ssh` and its configuration.

use std::process::Command;

use pipewright_model::MachineError;

use crate::bootstrap::{Bootstrap, PRIVATE_BASE};
use crate::{Remote, Request};

/// Host keys are checked as the user has it. Nobody is there to type a password or to accept a new key, and a job has
/// no business with the user's agent, display or forwarded ports.
const SWITCHES: [&str; 3] = ["-T", "-a", "-x"];
const OPTIONS: [&str; 4] = ["BatchMode=yes", "ClearAllForwardings=yes", "RemoteCommand=none", "ConnectTimeout=30"];

pub fn start(host: &str, request: &Request<'_>) -> Result<Remote, MachineError> {
    let mut command = Command::new("ssh");
    command.args(SWITCHES).args(OPTIONS.iter().flat_map(|option| ["-o", option])).args(["--", host, "sh"]);
    let bootstrap =
        Bootstrap { command, prelude: PRIVATE_BASE, folder: Some(request.folder), program: request.program };
    bootstrap.start(request.cancel, &mut || {}).map_err(|error| match error {
        MachineError::Unreachable(why) if why.contains("Host key verification failed") => {
            MachineError::Unreachable(format!("{why} Run `ssh {host}` once, to check its key."))
        }
        other => other,
    })
}
