//! Three more ways to start the same worker. Each is a command that leads to a shell on another machine; from there
//! they are all the same.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod allocation;
mod bootstrap;
mod dialogue;
mod install;
mod kubernetes;
mod slurm;
mod ssh;

use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use pipewright_config::MachineSettings;
use pipewright_model::{Backend, MachineError, Needs, now_millis};
use pipewright_worker::{Cancel, Worker};

pub use allocation::Allocation;
pub use kubernetes::Pod;

pub struct Request<'a> {
    pub settings: &'a MachineSettings,
    pub needs: &'a Needs,
    /// The name of the job's folder there, from [`unique_name`].
    pub folder: &'a str,
    /// The `pipewright` binary.
    pub program: &'a Path,
    pub holds_secret: &'a dyn Fn(&str) -> bool,
    pub cancel: &'a Cancel,
}

/// Told why the job is waiting, each time that changes.
pub type Waiting<'a> = &'a mut dyn FnMut(&str);

/// A worker elsewhere. When it ends, its processes and its folder go.
pub struct Remote {
    pub worker: Worker,
    pub root: String,
    pub tools: String,
    pub pod: Option<Pod>,
    /// Drop it after the worker.
    pub allocation: Option<Allocation>,
}

pub fn start(backend: &Backend, request: &Request<'_>, waiting: Waiting<'_>) -> Result<Remote, MachineError> {
    match backend {
        _ if request.settings.offline => Err(MachineError::Failed("it cannot honour --offline".into())),
        Backend::Ssh(host) => ssh::start(host, request),
        Backend::Slurm(partition) => slurm::start(partition.as_deref(), request, waiting),
        Backend::Kubernetes(image) => kubernetes::start(image, request, waiting),
        _ => Err(MachineError::Failed("it is not a remote back end".into())),
    }
}

/// A name that no other job has, on any controller. It suits a folder, Slurm and Kubernetes.
pub fn unique_name() -> String {
    format!("pipewright-{:016x}", RandomState::new().hash_one(now_millis()))
}
