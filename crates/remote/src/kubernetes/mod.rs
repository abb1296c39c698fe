//! `kubernetes:IMAGE`: one Job for each CI job, through the user's own `kubectl`.

mod guard;
mod json;
mod kubectl;
mod manifest;
mod parts;
mod secrets;
mod startup;

use std::path::PathBuf;

use pipewright_model::MachineError;
use pipewright_worker::{Cancel, Worker};

use crate::bootstrap::Bootstrap;
use crate::{Allocation, OnWaiting, RemoteRequest, RemoteWorker, unique_name};
use kubectl::Kubectl;
use manifest::{JOB_CONTAINER, Manifest, SHARED_FOLDER};

/// A job's running pod.
pub struct Pod {
    kubectl: Kubectl,
    name: String,
    /// The names of the pipeline's containers beside the job's own. They all see the job's folder.
    sidecar_names: Vec<String>,
    program: PathBuf,
}

pub fn start(
    image: &str,
    request: &RemoteRequest<'_>,
    on_waiting: OnWaiting<'_>,
) -> Result<RemoteWorker, MachineError> {
    let name = unique_name();
    let settings = &request.settings.kubernetes;
    let Manifest { job, secrets, sidecar_names } = Manifest::new(&name, image, request)?;
    let kubectl = Kubectl::new(settings);
    let allocation = Allocation::released_by(&kubectl.command(&["delete", "job", &name, "--wait=false"]))?;
    let created = kubectl.create(&job)?;
    if let Some(secret) = secrets.into_manifest(&created) {
        kubectl.create(&secret)?;
    }
    let pod_name = startup::await_pod(&kubectl, &name, settings.start_seconds, request.cancel, on_waiting)?;
    let pod = Pod { kubectl, name: pod_name, sidecar_names, program: request.program.into() };

    // Sidecars may run as other users, and must be able to write in the folders that the job's own worker makes.
    let umask = if pod.sidecar_names.is_empty() { "" } else { "umask 0; " };
    let prelude = format!(
        r#"echo $$ > {SHARED_FOLDER}/pid; {umask}base={SHARED_FOLDER}; mkdir -p "$base/bin" "$base/tools" "$base/kept""#
    );
    let remote = pod.start_worker(JOB_CONTAINER, &prelude, Some(request.folder), request.cancel)?;
    Ok(RemoteWorker { pod: Some(pod), allocation: Some(allocation), ..remote })
}

impl Pod {
    pub fn has_sidecar(&self, name: &str) -> bool {
        self.sidecar_names.iter().any(|sidecar| sidecar == name)
    }

    /// Starts an extra worker in one of the pipeline's sidecar containers.
    pub fn enter(&self, sidecar: &str, cancel: &Cancel) -> Result<Worker, MachineError> {
        let remote = self.start_worker(sidecar, &format!("base={SHARED_FOLDER}"), None, cancel)?;
        Ok(remote.worker)
    }

    fn start_worker(
        &self,
        container: &str,
        prelude: &str,
        folder: Option<&str>,
        cancel: &Cancel,
    ) -> Result<RemoteWorker, MachineError> {
        let command = self.kubectl.command(&["exec", "--stdin", &self.name, "--container", container, "--", "sh"]);
        Bootstrap { command, prelude, folder, program: &self.program }.start(cancel, &mut || {})
    }
}
