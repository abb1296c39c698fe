//! Three more ways to start the same worker. Each is a command that leads to a shell on another machine; from there
//! they are all the same.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod bootstrap;
mod kubernetes;
mod shell;
mod slurm;
mod ssh;

use std::path::Path;

use pipewright_config::MachineSettings;
use pipewright_model::{Backend, Needs, now_millis};
use pipewright_worker::{Cancel, Worker, WorkerError};

#[derive(Debug, thiserror::Error)]
pub enum RemoteError {
    /// This machine lacks the client, or the back end cannot do what the job asks.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Failed(String),
    #[error("canceled")]
    Canceled,
}

impl From<WorkerError> for RemoteError {
    fn from(error: WorkerError) -> Self {
        match error {
            WorkerError::Canceled => Self::Canceled,
            WorkerError::NotFound(why) => Self::Unavailable(why),
            other => Self::Failed(other.to_string()),
        }
    }
}

pub struct Request<'a> {
    pub settings: &'a MachineSettings,
    pub needs: &'a Needs,
    /// The `pipewright` binary.
    pub program: &'a Path,
    pub cancel: &'a Cancel,
    /// Told why the job is waiting, each time that changes.
    pub waiting: &'a mut dyn FnMut(&str),
}

/// A worker elsewhere. When it ends, its processes and its folder go.
pub struct Remote {
    pub worker: Worker,
    pub root: String,
    pub tools: String,
    /// Drop it after the worker.
    pub allocation: Option<Allocation>,
}

/// Gives back what a scheduler has granted, when it is dropped.
pub struct Allocation(Option<std::process::Command>);

impl Drop for Allocation {
    fn drop(&mut self) {
        // If this fails, the job's own time limit ends it.
        let _ = self.0.as_mut().map(|give_back| give_back.stdin(std::process::Stdio::null()).output());
    }
}

pub fn start(backend: &Backend, request: Request<'_>) -> Result<Remote, RemoteError> {
    if request.settings.offline {
        return Err(RemoteError::Failed(format!("the back end `{backend}` cannot honour --offline")));
    }
    let container = request.needs.container.iter().chain(&request.needs.services).next();
    match (backend, container) {
        (Backend::Kubernetes(image), _) => kubernetes::start(image, request),
        (_, Some(container)) => Err(RemoteError::Unavailable(format!(
            "containers are not supported on `{backend}`; to do without, add --container {}=none",
            if container.alias.is_empty() { &container.image } else { &container.alias }
        ))),
        (Backend::Ssh(host), _) => ssh::start(host, request),
        (Backend::Slurm(partition), _) => slurm::start(partition.as_deref(), request),
        _ => Err(RemoteError::Failed(format!("`{backend}` is not a remote back end"))),
    }
}

/// A name that no other job has, on any controller. It suits a folder, Slurm and Kubernetes.
fn unique_name() -> String {
    use std::hash::{BuildHasher, RandomState};
    format!("pipewright-{:016x}", RandomState::new().hash_one(now_millis()))
}
