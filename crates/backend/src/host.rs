//! The `host` back end: the worker as a child process, with no isolation.

use std::path::Path;
use std::process::Command;

use parking_lot::Mutex;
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
    let mut worker = Worker::start(command, cancel)?;
    worker.shares_files = true;
    Ok(worker)
}

/// The idle workers on the host. Starting one takes longer than a short job, and nothing ties it to its job, so it is
/// reused.
#[derive(Default)]
pub struct WorkerPool {
    idle: Mutex<Vec<Worker>>,
}

impl WorkerPool {
    pub fn take(&self, program: &Path, cancel: &Cancel) -> Result<Worker, WorkerError> {
        let idle = self.idle.lock().pop();
        match idle {
            Some(worker) if !worker.is_lost() => Ok(worker),
            _ => start(program, cancel),
        }
    }

    /// Keeps a worker for the next job. It must have ended its last job's processes.
    pub fn give_back(&self, worker: Worker) {
        self.idle.lock().push(worker);
    }

    pub fn shut_down(&self) {
        self.idle.lock().clear();
    }
}
