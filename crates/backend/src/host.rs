//! The plainest back end: the worker as a child, with nothing around it.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::JoinHandle;

use parking_lot::Mutex;
use pipewright_config::Settings;
use pipewright_model::Backend;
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

/// A worker that starts while the pipeline is read, if the default back end is `host`.
#[derive(Default)]
pub struct HeadStart(Option<JoinHandle<Option<Worker>>>);

impl HeadStart {
    pub fn new(settings: &Settings, program: PathBuf) -> Self {
        let begin = || std::thread::Builder::new().spawn(move || start(&program, &Cancel::default()).ok()).ok();
        Self((settings.machines.backend == Backend::Host).then(begin).flatten())
    }
}

/// Starting a worker takes longer than a short job. On the host nothing ties one to its job, so it serves the next.
#[derive(Default)]
pub struct Workers {
    first: Mutex<HeadStart>,
    idle: Mutex<Vec<Worker>>,
}

impl Workers {
    pub fn take_over(&self, head_start: HeadStart) {
        *self.first.lock() = head_start;
    }

    pub fn take(&self, program: &Path, cancel: &Cancel) -> Result<Worker, WorkerError> {
        let first = self.first.lock().0.take();
        let ready = first.map_or_else(|| self.idle.lock().pop(), |first| first.join().ok().flatten());
        ready.filter(|worker| !worker.is_lost()).map_or_else(|| start(program, cancel), Ok)
    }

    /// The worker must have ended its job's processes.
    pub fn give_back(&self, worker: Worker) {
        self.idle.lock().push(worker);
    }

    pub fn dismiss(&self) {
        drop(self.first.lock().0.take().map(JoinHandle::join));
        self.idle.lock().clear();
    }
}
