//! Back ends: each is a way to start the same worker.

mod environment;
pub mod guard;
mod machine;
mod slots;

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pipewright_config::Settings;
use pipewright_model::{Backend, Needs, Placement, RunId};
use pipewright_worker::{Cancel, SUBCOMMAND, Worker, WorkerError};

pub use machine::{Machine, Target};
use slots::Slots;

#[derive(Debug, thiserror::Error)]
pub enum MachineError {
    /// No machine here meets the needs. That is no fault of the pipeline's.
    #[error("{0}")]
    Unavailable(String),
    /// The machine, or a container on it, would not start.
    #[error("{0}")]
    Failed(String),
    #[error("canceled")]
    Canceled,
}

impl From<WorkerError> for MachineError {
    fn from(error: WorkerError) -> Self {
        match error {
            WorkerError::Canceled => Self::Canceled,
            other => Self::Failed(other.to_string()),
        }
    }
}

/// What the machines of one run have in common.
#[derive(Clone, Debug)]
pub struct Site {
    /// The state folder. Of it, a job may see only its own folder, the tools and what is `shared`.
    pub home: PathBuf,
    /// The root of the user's working tree, which no job may change.
    pub project: PathBuf,
    /// Folders that jobs on this machine must be able to read.
    pub shared: Vec<PathBuf>,
    pub run: RunId,
    /// The `pipewright` binary, which is also the worker.
    pub program: PathBuf,
}

pub struct JobRequest<'a> {
    /// The job's key, which stays the same from run to run.
    pub key: &'a str,
    pub needs: &'a Needs,
    /// Whether whoever asks already holds a machine. It then waits for no slot, which it might be holding itself.
    pub nested: bool,
}

/// What happens while a machine is got ready.
pub enum Progress<'a> {
    Waiting(&'a str),
    /// Output for the log, such as that of pulling an image.
    Output(&'a [u8]),
    /// Something for the user to read once.
    Notice(&'a str),
}

pub struct Machines {
    settings: Settings,
    site: Site,
    slots: Slots,
    started: AtomicU32,
}

impl Machines {
    pub fn new(settings: &Settings, site: Site) -> Self {
        Self { slots: Slots::new(settings.machines.parallel()), settings: settings.clone(), site, started: 0.into() }
    }

    /// Waits for a free slot and starts a worker there, with the job's container and services.
    pub fn start(
        &self,
        job: &JobRequest<'_>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Machine, MachineError> {
        let backend = match self.settings.machines.place(job.needs) {
            Placement::Backend { backend, .. } => backend,
            Placement::Agentless => Backend::Host,
            Placement::Unavailable { reason } => return Err(MachineError::Unavailable(reason)),
        };
        if !matches!(backend, Backend::Auto | Backend::Host) {
            return Err(MachineError::Unavailable(format!("the back end `{backend}` is not supported")));
        }
        if let Some(container) = job.needs.container.iter().chain(&job.needs.services).next() {
            let alias = &container.alias;
            return Err(MachineError::Unavailable(format!(
                "containers are not supported; add --container {alias}=none"
            )));
        }
        let waiting = || progress(Progress::Waiting("for a free slot; --parallel sets how many there are"));
        let slot = if job.nested { None } else { Some(self.slots.take(cancel, waiting)?) };

        let number = self.started.fetch_add(1, Relaxed) + 1;
        let root = self.site.home.join("work").join(self.site.run.to_string()).join(number.to_string());
        let mut command = Command::new(&self.site.program);
        command.arg(SUBCOMMAND).current_dir("/").env_clear().envs(environment::inherited());
        let worker = Worker::start(command, None, cancel)?;
        let env = self.settings.env.iter().map(|(name, value)| (name.clone(), value.to_string())).collect();
        Machine::new(Backend::Host, worker, root, self.site.home.join("tools"), env, slot)
    }
}
