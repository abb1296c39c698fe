//! The containers of a job's pod. They all start with it, and steps enter one through a further worker there.

use std::io::Write;
use std::sync::Arc;

use pipewright_model::{ContainerSpec, Needs};
use pipewright_remote::Pod;
use pipewright_worker::{Cancel, Exit, Process, Stream, Worker, WorkerError};

use super::{Container, ContainerId, Containers, Port, Purpose};
use crate::MachineError;

struct Known {
    container: Container,
    /// A service has none.
    worker: Option<Arc<Worker>>,
    added_env: Vec<(String, String)>,
}

pub struct PodContainers {
    pod: Pod,
    known: boxcar::Vec<Known>,
    added_env: Vec<(String, String)>,
}

impl Known {
    fn new(spec: &ContainerSpec, worker: Option<Arc<Worker>>, added_env: Vec<(String, String)>) -> Self {
        let env = worker.iter().flat_map(|worker| worker.facts().env.clone()).chain(added_env.clone()).collect();
        // A pod's containers share one network, so no port is mapped to another.
        let number = |written: &String| written.split('/').next()?.rsplit(':').next()?.parse().ok();
        let ports = spec.ports.iter().filter_map(number).map(|port| Port { container: port, host: port }).collect();
        let container = Container { alias: spec.alias.clone(), id: spec.alias.clone(), ports, spec: spec.clone(), env };
        Self { container, worker, added_env }
    }
}

impl PodContainers {
    /// `own` is the job's worker.
    pub fn new(pod: Pod, needs: &Needs, own: &Arc<Worker>, added_env: &[(String, String)]) -> Self {
        let of_the_job = |spec: &ContainerSpec| {
            Known::new(spec, Some(Arc::clone(own)), spec.env.clone().into_iter().chain(added_env.to_vec()).collect())
        };
        // The machine's PATH names nothing in another image.
        let added_env = added_env.iter().filter(|(name, _)| name != "PATH").cloned().collect();
        Self { pod, known: needs.container.iter().map(of_the_job).collect(), added_env }
    }

    fn worker_for(&self, id: ContainerId, process: &mut Process) -> Result<&Worker, WorkerError> {
        let Some(Known { worker: Some(worker), added_env, .. }) = self.known.get(id.0) else {
            return Err(WorkerError::Refused("running a step in a service is not supported on Kubernetes".into()));
        };
        process.env.splice(..0, added_env.iter().map(|(name, value)| (name.clone(), Some(value.clone()))));
        Ok(worker)
    }
}

impl Containers for PodContainers {
    fn get(&self, id: ContainerId) -> Option<&Container> {
        self.known.get(id.0).map(|known| &known.container)
    }

    fn find(&self, alias: &str) -> Option<ContainerId> {
        let found = self.known.iter().find(|(_, known)| known.container.alias.eq_ignore_ascii_case(alias));
        found.map(|(index, _)| ContainerId(index))
    }

    fn pod_has(&self, name: &str) -> bool {
        self.pod.has_guest(name)
    }

    fn is_lost(&self) -> bool {
        self.known.iter().any(|(_, known)| known.worker.as_ref().is_some_and(|worker| worker.is_lost()))
    }

    fn start_services(
        &mut self,
        services: &[ContainerSpec],
        _: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> Result<(), MachineError> {
        for service in services {
            output(format!("The service {} runs in the pod, at its own ports\n", service.alias).as_bytes());
            self.known.push(Known::new(service, None, Vec::new()));
        }
        Ok(())
    }

    fn start(
        &self,
        spec: &ContainerSpec,
        _: Purpose<'_>,
        cancel: &Cancel,
        _: &mut dyn FnMut(&[u8]),
    ) -> Result<ContainerId, MachineError> {
        let ContainerSpec { alias, image, .. } = spec;
        if !self.pod_has(alias) {
            return Err(MachineError::Unavailable(format!(
                "starting a container in a running pod is not supported; to do without, add --container {image}=none"
            )));
        }
        if let Some(entered) = self.find(alias) {
            return Ok(entered);
        }
        let worker = self.pod.enter(alias, cancel).map_err(|error| match error {
            MachineError::Unreachable(why) => {
                MachineError::Failed(format!("cannot enter `{alias}`, which needs `sh` and must keep running: {why}"))
            }
            other => other,
        })?;
        Ok(ContainerId(self.known.push(Known::new(spec, Some(Arc::new(worker)), self.added_env.clone()))))
    }

    fn run(
        &self,
        id: ContainerId,
        mut process: Process,
        cancel: &Cancel,
        output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, WorkerError> {
        self.worker_for(id, &mut process)?.run(process, cancel, output)
    }

    fn interact(
        &self,
        id: ContainerId,
        mut process: Process,
        _: &Worker,
        cancel: &Cancel,
        screen: &mut dyn Write,
    ) -> Result<Exit, WorkerError> {
        self.worker_for(id, &mut process)?.interact(process, cancel, screen)
    }

    /// It lasts as long as the pod.
    fn stop(&self, _: ContainerId) -> Result<(), MachineError> {
        Ok(())
    }

    fn remove_all(&mut self) -> Result<(), MachineError> {
        self.known.clear();
        Ok(())
    }
}
