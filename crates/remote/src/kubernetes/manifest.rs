//! The Job for one CI job. Its pod is what the pipeline asks for, with the user's template and settings laid over it.

use pipewright_config::{KubernetesSettings, MachineSettings, read_text};
use pipewright_model::{ContainerSpec, MachineError, Needs, PodSpec};
use serde_json::{Value, json};

use super::guard;
use super::json::{items, merge, take_objects};
use super::secrets::{self, Secrets};
use crate::Request;

/// The container that the job's worker runs in.
pub const OWN_CONTAINER: &str = "job";

/// Where the volume with the worker and the job's folder is mounted.
pub const SHARED_FOLDER: &str = "/pipewright";
const SHARED_VOLUME: &str = "pipewright";

/// The pod lives as long as the worker's supervisor does, and gives up if none comes within two minutes.
const WAIT_FOR_THE_WORKER: &str = r#"trap exit TERM; waited=0
    until [ -s "$0" ] || [ $waited -ge 120 ]; do sleep 1; waited=$((waited + 1)); done
    while kill -0 "$(cat "$0")"; do sleep 1 & wait; done 2>/dev/null"#;

/// On top of the job's timeout, for starting and for cleaning up.
const GRACE_SECONDS: u64 = 1800;

const MAX_POD_BYTES: usize = 1 << 20;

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
        let mut site = site_pod(&settings.kubernetes)?;
        let mut pod = pipeline_pod(needs.pod.as_ref(), &site, settings)?;
        let metadata = json!({"labels": pod["metadata"]["labels"], "annotations": pod["metadata"]["annotations"]});
        let spec = &mut pod["spec"];

        let mut guests = take_objects(&mut spec["containers"]);
        let mut own = json!({"image": image});
        merge(&mut own, take_named(&mut guests, needs.pod.as_ref().map_or("", |pod| &pod.own_container)));
        merge(&mut own, json!({"image": needs.container.as_ref().map(|container| &container.image)}));
        // What they run is Jenkins's agent, or a command that only keeps the container alive.
        (own["command"], own["args"]) = (Value::Null, Value::Null);
        let names = guests.iter().filter_map(|guest| guest["name"].as_str().map(String::from)).collect();
        let mut preparing = take_objects(&mut spec["initContainers"]);
        let mut services = services(needs, holds_secret);

        let mut secrets = Secrets::new(name);
        for container in preparing.iter_mut().chain(&mut guests).chain(&mut services).chain([&mut own]) {
            secrets.take_from(container, holds_secret)?;
        }
        secrets::refuse_any(&json!({"metadata": metadata, "spec": spec}), holds_secret)?;

        let mut helpers = take_objects(&mut site["spec"]["containers"]);
        merge(&mut own, take_named(&mut helpers, OWN_CONTAINER));
        preparing.splice(..0, take_objects(&mut site["spec"]["initContainers"]));
        merge(spec, site["spec"].take());
        merge(spec, pod_settings(needs, &settings.kubernetes));
        merge(&mut own, own_settings(&settings.kubernetes));
        secrets.make_pod_wait(spec, &mut own);
        for container in guests.iter_mut().chain([&mut own]) {
            merge(container, json!({"volumeMounts": [{"name": SHARED_VOLUME, "mountPath": SHARED_FOLDER}]}));
        }
        // As sidecars they start first and end with the job's own container.
        let sidecars = [helpers, services, guests].concat().into_iter();
        let sidecars = sidecars.map(|sidecar| with_defaults(sidecar, json!({"restartPolicy": "Always"})));
        // As Docker does it.
        let pulled_if_absent = |container| with_defaults(container, json!({"imagePullPolicy": "IfNotPresent"}));
        spec["initContainers"] = preparing.into_iter().chain(sidecars).map(pulled_if_absent).collect();
        spec["containers"] = json!([pulled_if_absent(own)]);
        spec["activeDeadlineSeconds"] = Value::Null;

        let has_account = spec["serviceAccountName"].is_string() || spec["serviceAccount"].is_string();
        // A container that only idles ignores SIGTERM.
        let defaults = json!({"terminationGracePeriodSeconds": 2, "automountServiceAccountToken": (!has_account).then_some(false)});
        let mut template = json!({"metadata": metadata, "spec": with_defaults(spec.take(), defaults)});
        let of_the_site = json!({"labels": site["metadata"]["labels"], "annotations": site["metadata"]["annotations"]});
        merge(&mut template["metadata"], of_the_site);
        Ok(Self { job: job(name, template, needs), secrets, guests: names })
    }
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

/// Gives an object whose `metadata` and `spec` are objects.
fn read_pod(text: &str) -> Result<Value, String> {
    if text.len() > MAX_POD_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_POD_BYTES >> 20));
    }
    let written = serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
    let pod = with_defaults(written, json!({"metadata": {}, "spec": {}}));
    let is_pod = pod["metadata"].is_object() && pod["spec"].is_object();
    if is_pod { Ok(pod) } else { Err("it is not a Pod's manifest".into()) }
}

fn site_pod(settings: &KubernetesSettings) -> Result<Value, String> {
    let Some(file) = &settings.pod_template else { return read_pod("{}") };
    let text = read_text(file).map_err(|error| error.to_string());
    text.and_then(|text| read_pod(&text))
        .map_err(|why| format!("cannot read the pod template {}: {why}", file.display()))
}

/// Checked, and with the images that `--container` gives.
fn pipeline_pod(written: Option<&PodSpec>, site: &Value, settings: &MachineSettings) -> Result<Value, String> {
    let mut pod = read_pod("{}")?;
    for text in written.iter().flat_map(|it| &it.manifests) {
        merge(&mut pod, read_pod(text).map_err(|why| format!("cannot read the pipeline's pod: {why}"))?);
    }
    let own_name = written.map_or("", |it| &it.own_container);
    let as_chosen = |mut container: Value| {
        let text = |key: &str| container[key].as_str().unwrap_or_default().to_string();
        let spec = ContainerSpec { alias: text("name"), image: text("image"), ..ContainerSpec::default() };
        let is_own = spec.alias == own_name;
        let image = settings.container(spec).map(|chosen| chosen.image);
        let is_kept = image.is_some() || is_own;
        container["image"] = image.filter(|image| !image.is_empty()).into();
        is_kept.then_some(container)
    };
    pod["spec"]["containers"] =
        take_objects(&mut pod["spec"]["containers"]).into_iter().filter_map(as_chosen).collect();
    guard::check(&pod, site, settings).map_err(|why| format!("the pipeline's pod {why}"))?;
    let is_reserved = |volume: &&Value| volume["name"].as_str().is_some_and(|name| name.starts_with(SHARED_VOLUME));
    match items(&pod["spec"]["volumes"]).find(is_reserved) {
        Some(volume) => Err(format!("the pipeline's pod has a volume {}, a name that is reserved", volume["name"])),
        None => Ok(pod),
    }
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

fn take_named(containers: &mut Vec<Value>, name: &str) -> Value {
    containers.extract_if(.., |container| container["name"] == name).next().unwrap_or_default()
}

fn with_defaults(value: Value, mut defaults: Value) -> Value {
    merge(&mut defaults, value);
    defaults
}
