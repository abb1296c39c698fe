//! The manifest of the Kubernetes Job that runs one CI job. Its pod is what the pipeline asks for, overridden by the
//! user's template and settings.

use pipewright_config::KubernetesSettings;
use pipewright_model::{ContainerSpec, MachineError, Needs};
use serde_json::{Value, json};

use super::json::{merge, with_defaults};
use super::parts::PodParts;
use super::secrets::Secrets;
use crate::RemoteRequest;

/// The container that the job's worker runs in.
pub const JOB_CONTAINER: &str = "job";

/// Where the volume with the worker and the job's folder is mounted.
pub const SHARED_FOLDER: &str = "/pipewright";
pub const SHARED_VOLUME: &str = "pipewright";

/// The command of the job's container. It runs as long as the worker's supervisor, whose process id is in the file
/// `$0`, and gives up if no supervisor starts within two minutes.
const WAIT_FOR_THE_WORKER: &str = r#"trap exit TERM; waited=0
    until [ -s "$0" ] || [ $waited -ge 120 ]; do sleep 1; waited=$((waited + 1)); done
    while kill -0 "$(cat "$0")"; do sleep 1 & wait; done 2>/dev/null"#;

/// This is added to the job's timeout, to allow for starting and cleaning up.
const GRACE_SECONDS: u64 = 1800;

/// This is short because a container that only idles ignores SIGTERM.
const TERMINATION_GRACE_SECONDS: u32 = 2;

/// How long the cluster keeps a Job that has finished.
const FINISHED_JOB_TTL_SECONDS: u32 = 10;

pub struct Manifest {
    pub job: Value,
    pub secrets: Secrets,
    /// The names of the pipeline's containers beside the job's own.
    pub sidecar_names: Vec<String>,
}

impl Manifest {
    pub fn new(name: &str, image: &str, request: &RemoteRequest<'_>) -> Result<Self, MachineError> {
        let mut containers = request.needs.container.iter().chain(&request.needs.services);
        let has_docker_options = |spec: &&ContainerSpec| !spec.options.is_empty() || !spec.volumes.is_empty();
        if let Some(ContainerSpec { image, .. }) = containers.find(has_docker_options) {
            let why = format!("the `options` and `volumes` of `{image}` are Docker's, and not supported on Kubernetes");
            return Err(MachineError::Unavailable(why));
        }
        Self::assemble(name, image, request).map_err(MachineError::Failed)
    }

    fn assemble(name: &str, image: &str, request: &RemoteRequest<'_>) -> Result<Self, String> {
        let RemoteRequest { needs, settings, holds_secret, .. } = *request;
        let template = PodParts::from_template(&settings.kubernetes)?;
        let mut pod = PodParts::from_pipeline(needs.pod.as_ref(), &template, settings)?;
        merge(&mut pod.job_container, json!({"image": needs.container.as_ref().map(|container| &container.image)}));
        let sidecar_names =
            pod.sidecars.iter().filter_map(|sidecar| sidecar["name"].as_str().map(String::from)).collect();
        for container in pod.sidecars.iter_mut().chain([&mut pod.job_container]) {
            merge(container, json!({"volumeMounts": [{"name": SHARED_VOLUME, "mountPath": SHARED_FOLDER}]}));
        }
        pod.sidecars.splice(..0, services(needs, holds_secret));
        let secrets = Secrets::take_from(&mut pod, name, holds_secret)?;

        pod.override_with(template);
        merge(&mut pod.spec, pod_settings(needs, &settings.kubernetes));
        merge(&mut pod.job_container, job_container_settings(&settings.kubernetes));
        pod.job_container = with_defaults(pod.job_container, json!({"image": image}));
        Ok(Self { job: job(name, pod_template(pod), needs), secrets, sidecar_names })
    }
}

/// Builds the Job's `spec.template`.
fn pod_template(PodParts { metadata, mut spec, job_container, init_containers, sidecars }: PodParts) -> Value {
    // Sidecars become init containers that restart, so that they start before the job's container and end with it.
    let sidecars = sidecars.into_iter().map(|sidecar| with_defaults(sidecar, json!({"restartPolicy": "Always"})));
    // Like Docker, pull an image only if it is missing.
    let pulled_if_absent = |container| with_defaults(container, json!({"imagePullPolicy": "IfNotPresent"}));
    spec["initContainers"] = init_containers.into_iter().chain(sidecars).map(pulled_if_absent).collect();
    spec["containers"] = json!([pulled_if_absent(job_container)]);
    // The deadline is set on the Job instead.
    spec["activeDeadlineSeconds"] = Value::Null;

    let has_account = spec["serviceAccountName"].is_string() || spec["serviceAccount"].is_string();
    // A pod gets no token for the cluster's API unless it names a service account.
    let mounts_token = if has_account { None } else { Some(false) };
    let defaults = json!({
        "automountServiceAccountToken": mounts_token,
        "terminationGracePeriodSeconds": TERMINATION_GRACE_SECONDS,
    });
    let metadata = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    json!({"metadata": metadata, "spec": with_defaults(spec, defaults)})
}

fn job(name: &str, template: Value, needs: &Needs) -> Value {
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": {"app.kubernetes.io/managed-by": "pipewright"}},
        "spec": {
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": FINISHED_JOB_TTL_SECONDS,
            "activeDeadlineSeconds": needs.time_limit.map(|limit| limit.as_secs() + GRACE_SECONDS),
            "template": template,
        },
    })
}

fn services(needs: &Needs, holds_secret: &dyn Fn(&str) -> bool) -> Vec<Value> {
    let variable = |(name, value): (&String, &String)| {
        // Kubernetes expands `$(NAME)` and `$$` in a value, but not in one that comes from a Secret.
        let value = if holds_secret(value) { value.clone() } else { value.replace('$', "$$") };
        json!({"name": name, "value": value})
    };
    let service = |(number, spec): (u32, &ContainerSpec)| {
        let env: Vec<_> = spec.env.iter().map(variable).collect();
        json!({"name": format!("service-{number}"), "image": spec.image, "env": env})
    };
    (1..).zip(&needs.services).map(service).collect()
}

fn pod_settings(needs: &Needs, settings: &KubernetesSettings) -> Value {
    let hosts: Vec<String> = needs.services.iter().map(|service| service.alias.to_lowercase()).collect();
    // A pod's containers share one network, so each service's name resolves to loopback.
    let host_aliases = if hosts.is_empty() { Value::Null } else { json!([{"ip": "127.0.0.1", "hostnames": hosts}]) };
    json!({
        "restartPolicy": "Never",
        "volumes": [{"name": SHARED_VOLUME, "emptyDir": {}}],
        "hostAliases": host_aliases,
        "serviceAccountName": settings.service_account,
        "nodeSelector": settings.node_selector,
    })
}

fn job_container_settings(settings: &KubernetesSettings) -> Value {
    json!({
        "name": JOB_CONTAINER,
        "command": ["sh", "-c", WAIT_FOR_THE_WORKER, format!("{SHARED_FOLDER}/pid")],
        "args": [],
        "resources": {"requests": settings.requests, "limits": settings.limits},
    })
}
