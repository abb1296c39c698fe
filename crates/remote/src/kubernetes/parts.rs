//! A pod as the user's template or the pipeline describes it, with its containers sorted by what they are for.

use pipewright_config::{KubernetesSettings, MachineSettings, read_text};
use pipewright_model::{ContainerSpec, PodSpec};
use serde_json::{Value, json};

use super::guard;
use super::json::{merge, take_objects, with_defaults};
use super::manifest::OWN_CONTAINER;

const MAX_POD_BYTES: usize = 1 << 20;

/// Every value is an object.
pub struct Parts {
    pub metadata: Value,
    /// Without its containers.
    pub spec: Value,
    /// The container that the job's worker runs in.
    pub own: Value,
    /// The init containers.
    pub preparing: Vec<Value>,
    pub sidecars: Vec<Value>,
}

impl Parts {
    fn split(mut pod: Value, own_name: &str) -> Self {
        let (metadata, mut spec) = (pod["metadata"].take(), pod["spec"].take());
        let (preparing, mut sidecars) =
            (take_objects(&mut spec["initContainers"]), take_objects(&mut spec["containers"]));
        let own = sidecars.extract_if(.., |container| container["name"] == own_name).next();
        Self { metadata, spec, own: own.unwrap_or_else(|| json!({})), preparing, sidecars }
    }

    pub fn of_the_site(settings: &KubernetesSettings) -> Result<Self, String> {
        let Some(file) = &settings.pod_template else { return Ok(Self::split(empty_pod(), OWN_CONTAINER)) };
        let pod = read_text(file).map_err(|error| error.to_string()).and_then(|text| read_pod(&text));
        let pod = pod.map_err(|why| format!("cannot read the pod template {}: {why}", file.display()))?;
        Ok(Self::split(pod, OWN_CONTAINER))
    }

    /// Checked, and with the images that `--container` gives.
    pub fn of_the_pipeline(written: Option<&PodSpec>, site: &Self, settings: &MachineSettings) -> Result<Self, String> {
        let (mut pod, own_name) = (empty_pod(), written.map_or("", |it| &it.own_container));
        for text in written.iter().flat_map(|it| &it.manifests) {
            merge(&mut pod, read_pod(text).map_err(|why| format!("cannot read the pipeline's pod: {why}"))?);
        }
        let containers = take_objects(&mut pod["spec"]["containers"]).into_iter();
        pod["spec"]["containers"] = containers.filter_map(|it| as_chosen(it, own_name, settings)).collect();

        let refused = |why| format!("the pipeline's pod {why}");
        guard::check_fields(&pod, settings).map_err(refused)?;
        let mut parts = Self::split(pod, own_name);
        guard::check_names(&parts, site).map_err(refused)?;
        // What they run is Jenkins's agent, or a command that only keeps the container alive.
        (parts.own["command"], parts.own["args"]) = (Value::Null, Value::Null);
        parts.containers_mut().for_each(spell_out);
        Ok(parts)
    }

    pub fn containers(&self) -> impl Iterator<Item = &Value> {
        self.preparing.iter().chain(&self.sidecars).chain([&self.own])
    }

    pub fn containers_mut(&mut self) -> impl Iterator<Item = &mut Value> {
        self.preparing.iter_mut().chain(&mut self.sidecars).chain([&mut self.own])
    }

    /// `top` wins where both have a value, and its containers start first.
    pub fn lay_under(&mut self, top: Self) {
        merge(&mut self.metadata, top.metadata);
        merge(&mut self.spec, top.spec);
        merge(&mut self.own, top.own);
        self.preparing.splice(..0, top.preparing);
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
    let pod = with_defaults(serde_saphyr::from_str(text).map_err(|error| error.to_string())?, empty_pod());
    let is_pod = pod["metadata"].is_object() && pod["spec"].is_object();
    if is_pod { Ok(pod) } else { Err("it is not a Pod's manifest".into()) }
}

/// Nothing for a container that is to be left out. The job's own then has the back end's image.
fn as_chosen(mut container: Value, own_name: &str, settings: &MachineSettings) -> Option<Value> {
    let text = |key: &str| container[key].as_str().unwrap_or_default().to_string();
    let chosen = settings.container(ContainerSpec { alias: text("name"), image: text("image"), ..Default::default() });
    let is_kept = chosen.is_some() || container["name"] == own_name;
    container["image"] = chosen.map(|chosen| chosen.image).filter(|image| !image.is_empty()).into();
    is_kept.then_some(container)
}

/// Jenkins takes `args: [99999]` and `value: true`, where the cluster wants text.
fn spell_out(container: &mut Value) {
    let lists = container.as_object_mut().into_iter().flatten();
    for (name, list) in lists.filter(|(name, _)| matches!(name.as_str(), "command" | "args" | "env")) {
        let items = list.as_array_mut().into_iter().flatten();
        let words = items.filter_map(|item| if name == "env" { item.get_mut("value") } else { Some(item) });
        words.filter(|word| word.is_number() || word.is_boolean()).for_each(|word| *word = word.to_string().into());
    }
}
