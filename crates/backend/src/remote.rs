//! Jobs on other machines.

use pipewright_config::Pool;
use pipewright_model::{Backend, Needs};
use pipewright_remote::{Allocation, Remote, RemoteError, Request};
use pipewright_worker::{Cancel, Worker};

use crate::{Common, MachineError, Progress};

/// A job's folders there, which go when its worker ends.
pub struct Elsewhere {
    pub root: String,
    pub tools: String,
    _allocation: Option<Allocation>,
}

/// In a pool of several hosts, the slot decides which.
pub fn for_slot(backend: Backend, pool: Option<&Pool>, slot: usize) -> Backend {
    match (&backend, pool.and_then(|pool| pool.host_of(slot))) {
        (Backend::Ssh(_), Some(host)) => Backend::Ssh(host.into()),
        _ => backend,
    }
}

pub fn start(
    backend: &Backend,
    Common { settings, site, .. }: &Common,
    needs: &Needs,
    cancel: &Cancel,
    progress: &mut dyn FnMut(Progress<'_>),
) -> Result<(Worker, Elsewhere), MachineError> {
    let waiting = &mut |reason: &str| progress(Progress::Waiting(reason));
    match pipewright_remote::start(
        backend,
        Request { settings: &settings.machines, needs, program: &site.program, cancel, waiting },
    ) {
        Ok(Remote { worker, root, tools, allocation }) => {
            Ok((worker, Elsewhere { root, tools, _allocation: allocation }))
        }
        Err(RemoteError::Unavailable(why)) => Err(MachineError::Unavailable(why)),
        Err(RemoteError::Failed(why)) => {
            Err(MachineError::Failed(format!("cannot get a machine from `{backend}`: {why}")))
        }
        Err(RemoteError::Canceled) => Err(MachineError::Canceled),
    }
}
