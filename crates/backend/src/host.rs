//! The plainest back end: the worker as a child, with nothing around it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::JoinHandle;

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

/// Starting a worker takes longer than a short job. On the host nothing ties one to its job, so it serves the next.
pub struct Workers {
    program: PathBuf,
    first: Mutex<Option<JoinHandle<Option<Worker>>>>,
    idle: Mutex<Vec<Worker>>,
}

impl Workers {
    /// If one `is_expected` to be needed, it starts while the first job is worked out.
    pub fn new(program: &Path, is_expected: bool) -> Self {
        let own = program.to_owned();
        let early = || std::thread::Builder::new().spawn(move || start(&own, &Cancel::default()).ok()).ok();
        Self { program: program.into(), first: is_expected.then(early).flatten().into(), idle: Mutex::default() }
    }

    pub fn take(&self, cancel: &Cancel) -> Result<Worker, WorkerError> {
        let first = self.first.lock().take();
        let ready = first.map_or_else(|| self.idle.lock().pop(), |first| first.join().ok().flatten());
        ready.filter(|worker| !worker.is_lost()).map_or_else(|| start(&self.program, cancel), Ok)
    }

    /// The worker must have ended its job's processes.
    pub fn give_back(&self, worker: Worker) {
        self.idle.lock().push(worker);
    }

    pub fn dismiss(&self) {
        drop(self.first.lock().take().map(JoinHandle::join));
        self.idle.lock().clear();
    }
}
