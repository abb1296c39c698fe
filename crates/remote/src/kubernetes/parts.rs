//! A pod as the user's template or the pipeline describes it, with its containers sorted by what they are for.

use pipewright_config::{KubernetesSettings, MachineSettings, read_text};
use pipewright_model::{ContainerSpec, PodSpec};
use serde_json::{Value, json};

use super::guard;
use super::json::{merge, take_objects, with_defaults};
use super::manifest::JOB_CONTAINER;

const MAX_POD_BYTES: usize = 1 << 20;

/// The parts of a pod's manifest. Each `Value` is a JSON object.
pub struct PodParts {
    pub metadata: Value,
    /// The pod's spec, without its containers.
    pub spec: Value,
    /// The container that the job's worker runs in.
    pub job_container: Value,
    pub init_containers: Vec<Value>,
    pub sidecars: Vec<Value>,
}

impl PodParts {
    fn split(mut pod: Value, job_container_name: &str) -> Self {
        let metadata = pod["metadata"].take();
        let mut spec = pod["spec"].take();
        let init_containers = take_objects(&mut spec["initContainers"]);
        let mut sidecars = take_objects(&mut spec["containers"]);
        let job_container = match sidecars.iter().position(|container| container["name"] == job_container_name) {
            Some(index) => sidecars.remove(index),
            None => json!({}),
        };
        Self { metadata, spec, job_container, init_containers, sidecars }
    }

    /// Reads the pod template that the user's settings name. Without one, the pod is empty.
    pub fn from_template(settings: &KubernetesSettings) -> Result<Self, String> {
        let Some(file) = &settings.pod_template else { return Ok(Self::split(empty_pod(), JOB_CONTAINER)) };
        let pod = read_text(file).map_err(|error| error.to_string()).and_then(|text| read_pod(&text));
        let pod = pod.map_err(|why| format!("cannot read the pod template {}: {why}", file.display()))?;
        Ok(Self::split(pod, JOB_CONTAINER))
    }

    /// Reads the pod that the pipeline describes, applies `--container` to it, and checks it against the guard's rules.
    pub fn from_pipeline(
        written: Option<&PodSpec>,
        template: &Self,
        settings: &MachineSettings,
    ) -> Result<Self, String> {
        let job_container_name = written.map_or("", |spec| &spec.own_container);
        let mut pod = empty_pod();
        for text in written.iter().flat_map(|spec| &spec.manifests) {
            let manifest = read_pod(text).map_err(|why| format!("cannot read the pipeline's pod: {why}"))?;
            merge(&mut pod, manifest);
        }
        let containers = take_objects(&mut pod["spec"]["containers"]).into_iter();
        pod["spec"]["containers"] =
            containers.filter_map(|container| apply_image_override(container, job_container_name, settings)).collect();

        let refused = |why| format!("the pipeline's pod {why}");
        guard::check_fields(&pod, settings).map_err(refused)?;
        let mut parts = Self::split(pod, job_container_name);
        guard::check_names(&parts, template).map_err(refused)?;
        // The worker replaces this command, which starts Jenkins's agent or only keeps the container alive.
        parts.job_container["command"] = Value::Null;
        parts.job_container["args"] = Value::Null;
        for container in parts.containers_mut() {
            stringify_scalars(container);
        }
        Ok(parts)
    }

    pub fn containers(&self) -> impl Iterator<Item = &Value> {
        self.init_containers.iter().chain(&self.sidecars).chain([&self.job_container])
    }

    pub fn containers_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.init_containers.iter_mut().chain(&mut self.sidecars).chain([&mut self.job_container])
    }

    /// Merges `top` into this pod. `top` wins where both have a value, and its containers start first.
    pub fn override_with(&mut self, top: Self) {
        merge(&mut self.metadata, top.metadata);
        merge(&mut self.spec, top.spec);
        merge(&mut self.job_container, top.job_container);
        self.init_containers.splice(..0, top.init_containers);
        self.sidecars.splice(..0, top.sidecars);
    }
}

fn empty_pod() -> Value {
    json!({"metadata": {}, "spec": {}})
}

fn read_pod(text: &str) -> Result<Value, String> {
    if text.len() > MAX_POD_BYTES {
        return Err(format!("it is larger than the limit of {} MiB", MAX_POD_BYTES >> 20));
    }
    let parsed = serde_saphyr::from_str(text).map_err(|error| error.to_string())?;
    let pod = with_defaults(parsed, empty_pod());
    let is_pod = pod["metadata"].is_object() && pod["spec"].is_object();
    if is_pod { Ok(pod) } else { Err("it is not a Pod's manifest".into()) }
}

/// Applies `--container` to a container, and returns `None` if that leaves it out. The job's container is never left
/// out: it loses its image, and so gets the back end's.
fn apply_image_override(mut container: Value, job_container_name: &str, settings: &MachineSettings) -> Option<Value> {
    let text = |key: &str| container[key].as_str().unwrap_or_default().to_string();
    let chosen = settings.container(ContainerSpec { alias: text("name"), image: text("image"), ..Default::default() });
    let is_kept = chosen.is_some() || container["name"] == job_container_name;
    container["image"] = chosen.map(|chosen| chosen.image).filter(|image| !image.is_empty()).into();
    is_kept.then_some(container)
}

/// Turns numbers and booleans into text. Jenkins accepts `args: [99999]` and `value: true`, but the cluster does not.
fn stringify_scalars(container: &mut Value) {
    for field in ["command", "args", "env"] {
        let Some(Value::Array(items)) = container.get_mut(field) else { continue };
        for item in items {
            let value = if field == "env" { item.get_mut("value") } else { Some(item) };
            if let Some(value) = value
                && (value.is_number() || value.is_boolean())
            {
                *value = value.to_string().into();
            }
        }
    }
}
