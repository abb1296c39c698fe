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
use crate::{Allocation, Remote, Request, Waiting, unique_name};
use kubectl::Kubectl;
use manifest::{Manifest, OWN_CONTAINER, SHARED_FOLDER};

/// A job's running pod.
pub struct Pod {
    kubectl: Kubectl,
    name: String,
    /// The pipeline's containers beside the job's own. They all see the job's folder.
    guests: Vec<String>,
    program: PathBuf,
}

pub fn start(image: &str, request: &Request<'_>, waiting: Waiting<'_>) -> Result<Remote, MachineError> {
    let (name, settings) = (unique_name(), &request.settings.kubernetes);
    let Manifest { job, secrets, guests } = Manifest::new(&name, image, request)?;
    let kubectl = Kubectl::new(settings);
    let allocation = Allocation::ended_by(&kubectl.command(&["delete", "job", &name, "--wait=false"]))?;
    let created = kubectl.create(&job)?;
    if let Some(secret) = secrets.owned_by(&created) {
        kubectl.create(&secret)?;
    }
    let name = startup::await_pod(&kubectl, &name, settings.start_seconds, request.cancel, waiting)?;
    let pod = Pod { kubectl, name, guests, program: request.program.into() };

    // Guests may run as other users, and must be able to write where the job's own worker has made folders.
    let umask = if pod.guests.is_empty() { "" } else { "umask 0; " };
    let prelude = format!(
        r#"echo $$ > {SHARED_FOLDER}/pid; {umask}base={SHARED_FOLDER}; mkdir -p "$base/bin" "$base/tools" "$base/kept""#
    );
    let remote = pod.start_worker(OWN_CONTAINER, &prelude, Some(request.folder), request.cancel)?;
    Ok(Remote { pod: Some(pod), allocation: Some(allocation), ..remote })
}

impl Pod {
    pub fn has_guest(&self, name: &str) -> bool {
        self.guests.iter().any(|guest| guest == name)
    }

    /// Starts a further worker, in one of the pipeline's containers.
    pub fn enter(&self, guest: &str, cancel: &Cancel) -> Result<Worker, MachineError> {
        self.start_worker(guest, &format!("base={SHARED_FOLDER}"), None, cancel).map(|remote| remote.worker)
    }

    fn start_worker(
        &self,
        container: &str,
        prelude: &str,
        folder: Option<&str>,
        cancel: &Cancel,
    ) -> Result<Remote, MachineError> {
        let command = self.kubectl.command(&["exec", "--stdin", &self.name, "--container", container, "--", "sh"]);
        Bootstrap { command, prelude, folder, program: &self.program }.start(cancel, &mut || {})
    }
}
