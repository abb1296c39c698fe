//! The Job for one CI job. Its pod is what the pipeline asks for, with the user's template and settings laid over it.

use pipewright_config::KubernetesSettings;
use pipewright_model::{ContainerSpec, MachineError, Needs};
use serde_json::{Value, json};

use super::json::{merge, with_defaults};
use super::parts::Parts;
use super::secrets::Secrets;
use crate::Request;

/// The container that the job's worker runs in.
pub const OWN_CONTAINER: &str = "job";

/// Where the volume with the worker and the job's folder is mounted.
pub const SHARED_FOLDER: &str = "/pipewright";
pub const SHARED_VOLUME: &str = "pipewright";

/// The pod lives as long as the worker's supervisor does, and gives up if none comes within two minutes.
const WAIT_FOR_THE_WORKER: &str = r#"trap exit TERM; waited=0
    until [ -s "$0" ] || [ $waited -ge 120 ]; do sleep 1; waited=$((waited + 1)); done
    while kill -0 "$(cat "$0")"; do sleep 1 & wait; done 2>/dev/null"#;

/// On top of the job's timeout, for starting and for cleaning up.
const GRACE_SECONDS: u64 = 1800;

pub struct Manifest {
    pub job: Value,
    pub secrets: Secrets,
    /// The names of the pipeline's containers beside the job's own.
    pub guests: Vec<String>,
}

impl Manifest {
    pub fn new(name: &str, image: &str, request: &Request<'_>) -> Result<Self, MachineError> {
        let mut containers = request.needs.container.iter().chain(&request.needs.services);
        if let Some(ContainerSpec { image, .. }) =
            containers.find(|it| !it.options.is_empty() || !it.volumes.is_empty())
        {
            let why = format!("the `options` and `volumes` of `{image}` are Docker's, and not supported on Kubernetes");
            return Err(MachineError::Unavailable(why));
        }
        Self::assemble(name, image, request).map_err(MachineError::Failed)
    }

    fn assemble(name: &str, image: &str, request: &Request<'_>) -> Result<Self, String> {
        let Request { needs, settings, holds_secret, .. } = *request;
        let site = Parts::of_the_site(&settings.kubernetes)?;
        let mut pod = Parts::of_the_pipeline(needs.pod.as_ref(), &site, settings)?;
        merge(&mut pod.own, json!({"image": needs.container.as_ref().map(|container| &container.image)}));
        let guests = pod.sidecars.iter().filter_map(|guest| guest["name"].as_str().map(String::from)).collect();
        for container in pod.sidecars.iter_mut().chain([&mut pod.own]) {
            merge(container, json!({"volumeMounts": [{"name": SHARED_VOLUME, "mountPath": SHARED_FOLDER}]}));
        }
        pod.sidecars.splice(..0, services(needs, holds_secret));
        let secrets = Secrets::take_from(&mut pod, name, holds_secret)?;

        pod.lay_under(site);
        merge(&mut pod.spec, pod_settings(needs, &settings.kubernetes));
        merge(&mut pod.own, own_settings(&settings.kubernetes));
        pod.own = with_defaults(pod.own, json!({"image": image}));
        Ok(Self { job: job(name, template(pod), needs), secrets, guests })
    }
}

fn template(Parts { metadata, mut spec, own, preparing, sidecars }: Parts) -> Value {
    // As init containers that restart, they start first and end with the job's own.
    let sidecars = sidecars.into_iter().map(|sidecar| with_defaults(sidecar, json!({"restartPolicy": "Always"})));
    // As Docker does it.
    let pulled_if_absent = |container| with_defaults(container, json!({"imagePullPolicy": "IfNotPresent"}));
    spec["initContainers"] = preparing.into_iter().chain(sidecars).map(pulled_if_absent).collect();
    spec["containers"] = json!([pulled_if_absent(own)]);
    // The Job has the deadline.
    spec["activeDeadlineSeconds"] = Value::Null;

    let has_account = spec["serviceAccountName"].is_string() || spec["serviceAccount"].is_string();
    let defaults = json!({
        "automountServiceAccountToken": (!has_account).then_some(false),
        // A container that only idles ignores SIGTERM.
        "terminationGracePeriodSeconds": 2,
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
            "ttlSecondsAfterFinished": 10,
            "activeDeadlineSeconds": needs.time_limit.map(|limit| limit.as_secs() + GRACE_SECONDS),
            "template": template,
        },
    })
}

fn services(needs: &Needs, holds_secret: &dyn Fn(&str) -> bool) -> Vec<Value> {
    let variable = |(name, value): (&String, &String)| {
        // Kubernetes expands `$(NAME)` and `$$` in a value, but not in one that comes from a Secret.
        json!({"name": name, "value": if holds_secret(value) { value.clone() } else { value.replace('$', "$$") }})
    };
    let service = |(number, spec): (u32, &ContainerSpec)| {
        let env: Vec<_> = spec.env.iter().map(variable).collect();
        json!({"name": format!("service-{number}"), "image": spec.image, "env": env})
    };
    (1..).zip(&needs.services).map(service).collect()
}

fn pod_settings(needs: &Needs, settings: &KubernetesSettings) -> Value {
    let hosts: Vec<String> = needs.services.iter().map(|service| service.alias.to_lowercase()).collect();
    json!({
        "restartPolicy": "Never",
        "volumes": [{"name": SHARED_VOLUME, "emptyDir": {}}],
        "hostAliases": (!hosts.is_empty()).then(|| json!([{"ip": "127.0.0.1", "hostnames": hosts}])),
        "serviceAccountName": settings.service_account,
        "nodeSelector": settings.node_selector,
    })
}

fn own_settings(settings: &KubernetesSettings) -> Value {
    json!({
        "name": OWN_CONTAINER,
        "command": ["sh", "-c", WAIT_FOR_THE_WORKER, format!("{SHARED_FOLDER}/pid")],
        "args": [],
        "resources": {"requests": settings.requests, "limits": settings.limits},
    })
}
