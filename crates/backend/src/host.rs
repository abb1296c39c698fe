//! The plainest back end: the worker as a child, with nothing around it.

use std::path::Path;
use std::process::Command;

use pipewright_worker::{Cancel, SUBCOMMAND, Worker, WorkerError};

use crate::environment;

/// A command with the environment that local steps inherit.
pub fn command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir("/").env_clear().envs(environment::inherited());
    command
}

pub fn start(program: &Path, cancel: &Cancel) -> Result<Worker, WorkerError> {
    let mut command = command(program);
    command.arg(SUBCOMMAND);
    Worker::start(command, None, cancel)
}
