//! The containers of a job's pod. They all start with the pod, and steps run in one through an extra worker there.

use std::io::Write;
use std::sync::Arc;

use pipewright_model::{ContainerSpec, Needs};
use pipewright_remote::Pod;
use pipewright_worker::{Cancel, Exit, Process, Stream, Worker, WorkerError};

use super::{Container, ContainerId, ContainerRole, Containers, Port};
use crate::{MachineError, environment};

struct PodContainer {
    container: Container,
    /// The worker that runs steps in the container. A service has none.
    worker: Option<Arc<Worker>>,
    added_env: Vec<(String, String)>,
}

pub struct PodContainers {
    pod: Pod,
    containers: boxcar::Vec<PodContainer>,
    added_env: Vec<(String, String)>,
}

impl PodContainer {
    fn new(spec: &ContainerSpec, worker: Option<Arc<Worker>>, added_env: Vec<(String, String)>) -> Self {
        let mut env = worker.as_ref().map(|worker| worker.machine_info().env.clone()).unwrap_or_default();
        env.extend(added_env.iter().cloned());
        // A pod's containers share one network, so no port is mapped to another.
        let ports = spec.ports.iter().filter_map(|written| container_port(written));
        let ports = ports.map(|port| Port { container: port, host: port }).collect();
        let container = Container { alias: spec.alias.clone(), id: spec.alias.clone(), ports, spec: spec.clone(), env };
        Self { container, worker, added_env }
    }
}

/// The container's side of a port mapping such as `8080:80/tcp`.
fn container_port(mapping: &str) -> Option<u16> {
    mapping.split('/').next()?.rsplit(':').next()?.parse().ok()
}

impl PodContainers {
    pub fn new(pod: Pod, needs: &Needs, job_worker: &Arc<Worker>, added_env: &[(String, String)]) -> Self {
        let containers = boxcar::Vec::new();
        if let Some(spec) = &needs.container {
            let env = spec.env.clone().into_iter().chain(added_env.to_vec()).collect();
            containers.push(PodContainer::new(spec, Some(Arc::clone(job_worker)), env));
        }
        // The machine's PATH is left out for sidecars, since its folders mean nothing in another image.
        let added_env = added_env.iter().filter(|(name, _)| name != "PATH").cloned().collect();
        Self { pod, containers, added_env }
    }

    /// Returns the worker of a container, and adds that container's variables to `process`.
    fn worker_for(&self, id: ContainerId, process: &mut Process) -> Result<&Worker, WorkerError> {
        let Some(PodContainer { worker: Some(worker), added_env, .. }) = self.containers.get(id.0) else {
            return Err(WorkerError::Refused("running a step in a service is not supported on Kubernetes".into()));
        };
        environment::prepend(process, added_env);
        Ok(worker)
    }
}

impl Containers for PodContainers {
    fn get(&self, id: ContainerId) -> Option<&Container> {
        self.containers.get(id.0).map(|entry| &entry.container)
    }

    fn find(&self, alias: &str) -> Option<ContainerId> {
        let found = self.containers.iter().find(|(_, entry)| entry.container.alias.eq_ignore_ascii_case(alias));
        found.map(|(index, _)| ContainerId(index))
    }

    fn pod_has(&self, name: &str) -> bool {
        self.pod.has_sidecar(name)
    }

    fn is_lost(&self) -> bool {
        self.containers.iter().any(|(_, entry)| entry.worker.as_ref().is_some_and(|worker| worker.is_lost()))
    }

    fn start_services(
        &mut self,
        services: &[ContainerSpec],
        _: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> Result<(), MachineError> {
        for service in services {
            output(format!("The service {} runs in the pod, at its own ports\n", service.alias).as_bytes());
            self.containers.push(PodContainer::new(service, None, Vec::new()));
        }
        Ok(())
    }

    fn start(
        &self,
        spec: &ContainerSpec,
        _: ContainerRole<'_>,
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
        let index = self.containers.push(PodContainer::new(spec, Some(Arc::new(worker)), self.added_env.clone()));
        Ok(ContainerId(index))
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

    /// Does nothing, since a container lasts as long as its pod.
    fn stop(&self, _: ContainerId) -> Result<(), MachineError> {
        Ok(())
    }

    fn remove_all(&mut self) -> Result<(), MachineError> {
        self.containers.clear();
        Ok(())
    }
}
