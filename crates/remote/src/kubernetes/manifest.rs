//! The Job for one CI job. It holds no secret: the worker's stream carries those.

use pipewright_config::{KubernetesSettings, read_text};
use pipewright_model::{ContainerSpec, Needs};
use serde_json::{Value, json};

use crate::RemoteError;

/// The container that the worker runs in, and the volume that it works in.
pub const CONTAINER: &str = "job";
pub const FOLDER: &str = "/pipewright";

/// The pod lives as long as the worker's supervisor does, and gives up if none comes, as when the controller has died.
const WAIT_FOR_THE_WORKER: &str = r#"trap exit TERM; waited=0
    until [ -s /pipewright/pid ] || [ $waited -ge 120 ]; do sleep 1; waited=$((waited + 1)); done
    while kill -0 "$(cat /pipewright/pid)"; do sleep 1 & wait; done 2>/dev/null"#;

/// On top of the job's timeout, for starting and for cleaning up.
const GRACE_SECONDS: u64 = 1800;

pub fn job(name: &str, image: &str, needs: &Needs, settings: &KubernetesSettings) -> Result<Value, RemoteError> {
    let mut pod = match &settings.pod_template {
        Some(file) => read_pod(&read_text(file).map_err(|error| format!("{}: {error}", file.display())))?,
        None => json!({}),
    };
    let mut spec = object(pod["spec"].take());
    let mut containers = list(spec["containers"].take());
    let position = containers.iter().position(|container| container["name"] == CONTAINER);
    let mut own = position.map_or_else(|| json!({"name": CONTAINER}), |at| containers.remove(at));
    own["image"] = needs.container.as_ref().map_or(image, |container| &container.image).into();
    (own["command"], own["args"]) = (json!(["sh", "-c", WAIT_FOR_THE_WORKER]), json!([]));
    append(&mut own, "volumeMounts", json!({"name": "pipewright", "mountPath": FOLDER}));
    for (kind, amounts) in [("requests", &settings.requests), ("limits", &settings.limits)] {
        if !amounts.is_empty() {
            own["resources"] = object(own["resources"].take());
            own["resources"][kind] = json!(amounts);
        }
    }
    append(&mut spec, "volumes", json!({"name": "pipewright", "emptyDir": {}}));

    // As sidecars they start first and end with the job's own container.
    for mut sidecar in containers.into_iter().map(object).chain((1..).zip(&needs.services).map(service)) {
        sidecar["restartPolicy"] = "Always".into();
        pull_if_absent(&mut sidecar);
        append(&mut spec, "initContainers", sidecar);
    }
    if !needs.services.is_empty() {
        let names: Vec<String> = needs.services.iter().map(|service| service.alias.to_lowercase()).collect();
        append(&mut spec, "hostAliases", json!({"ip": "127.0.0.1", "hostnames": names}));
    }
    pull_if_absent(&mut own);
    (spec["containers"], spec["restartPolicy"]) = (json!([own]), "Never".into());
    match &settings.service_account {
        Some(account) => spec["serviceAccountName"] = account.as_str().into(),
        None if spec["serviceAccountName"].is_null() => spec["automountServiceAccountToken"] = false.into(),
        None => {}
    }
    for (label, value) in &settings.node_selector {
        spec["nodeSelector"] = object(spec["nodeSelector"].take());
        spec["nodeSelector"][label] = value.as_str().into();
    }
    let metadata = json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
    Ok(json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "labels": {"app.kubernetes.io/managed-by": "pipewright"}},
        "spec": {
            "backoffLimit": 0,
            "ttlSecondsAfterFinished": 10,
            "activeDeadlineSeconds": needs.time_limit.map(|limit| limit.as_secs() + GRACE_SECONDS),
            "template": {"metadata": metadata, "spec": spec},
        },
    }))
}

fn read_pod(text: &Result<String, String>) -> Result<Value, RemoteError> {
    let pod = text.clone().and_then(|text| serde_saphyr::from_str(&text).map_err(|error| error.to_string()));
    pod.map(object).map_err(|why| RemoteError::Failed(format!("cannot read the pod template: {why}")))
}

fn object(value: Value) -> Value {
    if value.is_object() { value } else { json!({}) }
}

fn list(value: Value) -> Vec<Value> {
    if let Value::Array(items) = value { items } else { Vec::new() }
}

fn append(owner: &mut Value, key: &str, item: Value) {
    owner[key] = list(owner[key].take()).into_iter().chain([item]).collect();
}

/// As Docker does it.
fn pull_if_absent(container: &mut Value) {
    if container["imagePullPolicy"].is_null() {
        container["imagePullPolicy"] = "IfNotPresent".into();
    }
}

fn service((number, spec): (u32, &ContainerSpec)) -> Value {
    let env: Vec<Value> = spec.env.iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
    json!({"name": format!("service-{number}"), "image": spec.image, "env": env})
}
