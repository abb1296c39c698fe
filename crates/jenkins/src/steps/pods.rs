//! `podTemplate` and `container`. On Kubernetes the template is the job's pod. On any other back end one machine
//! stands in for the pod, and a container is started from its image when steps enter it.

use std::sync::Arc;

use pipewright_backend::ContainerRole;
use pipewright_engine::Target;
use pipewright_groovy::{Result, Value};
use pipewright_model::{Backend, ContainerSpec, NoteKind, PodSpec};

use super::call::{class_of, member};
use super::{StepCall, containers, pod_manifest, yaml};
use crate::results::abort;
use crate::scope::Scope;

/// The container of Jenkins's own agent, unless the template names another.
const AGENT_CONTAINER: &str = "jnlp";

pub struct Pod {
    label: String,
    outer: Option<Arc<Pod>>,
    /// The arguments of the templates that it inherits from, and then its own.
    templates: Vec<Value>,
    yamls: Vec<String>,
    /// The containers, each with a `name` and an `image`. A later one overrides an earlier one of the same name.
    containers: Vec<Value>,
}

impl Pod {
    /// Finds the innermost template with this label, starting from this one.
    pub fn labelled(&self, label: &str) -> Option<&Self> {
        std::iter::successors(Some(self), |pod| pod.outer.as_deref()).find(|pod| pod.label == label)
    }

    fn own_container(&self) -> String {
        let named = self.templates.iter().rev().find_map(|it| member(it, "agentContainer").as_str().map(String::from));
        named.unwrap_or_else(|| AGENT_CONTAINER.into())
    }

    fn image_of(&self, name: &str) -> Option<String> {
        let named = self.containers.iter().rev().filter(|it| member(it, "name").as_str() == Some(name));
        named.filter_map(|it| member(it, "image").as_str().map(String::from)).next()
    }

    /// Builds the spec of the pod. `say` is told of each argument that has no effect.
    pub fn spec(&self, say: &dyn Fn(&str)) -> PodSpec {
        let own_container = self.own_container();
        let of_the_arguments = pod_manifest::of(&self.templates, &own_container, say);
        PodSpec { manifests: [self.yamls.clone(), of_the_arguments].concat(), own_container }
    }
}

pub fn template(call: &mut StepCall) -> Result {
    let label = call.text("label")?.filter(|it| !it.is_empty()).unwrap_or_else(|| "kubernetes".into());
    let manifest = call.text("yaml")?.filter(|it| !it.trim().is_empty());
    let outer = call.scope.pod.clone();
    let parent = if call.value("inheritFrom").is_null() { outer.as_deref() } else { None };
    let mut templates = parent.map(|pod| pod.templates.clone()).unwrap_or_default();
    let mut yamls = parent.map(|pod| pod.yamls.clone()).unwrap_or_default();
    let mut containers = parent.map(|pod| pod.containers.clone()).unwrap_or_default();
    if let Some(manifest) = manifest
        && !call.vm.is_unknown(&call.value("yaml"))
    {
        containers.extend(member(&member(&yaml::read(&manifest)?, "spec"), "containers").elements());
        if class_of(&call.value("yamlMergeStrategy")) != "merge" {
            yamls.clear();
        }
        yamls.push(manifest);
    }
    containers.extend(call.list("containers")?);
    templates.push(Value::Map(call.args.clone()));
    let scope = call.scope.with_variables([("POD_LABEL", &label)]);
    call.run_body_in(Scope { pod: Some(Arc::new(Pod { label, outer, templates, yamls, containers })), ..scope })
}

pub fn container(call: &mut StepCall) -> Result {
    let name = call.required("name")?;
    call.scope = Arc::new(call.scope.with_variables([("POD_CONTAINER", &name)]));
    let scope = call.scope.clone();
    let label = scope.agent.as_ref().and_then(|agent| agent.label.as_deref());
    let pod = scope.pod.as_deref().map(|innermost| label.and_then(|it| innermost.labelled(it)).unwrap_or(innermost));
    let image = pod.and_then(|pod| pod.image_of(&name));
    let machines = &scope.build.settings.site.machines;

    if let Some(lease) = scope.lease().ok().filter(|lease| matches!(lease.backend(), Backend::Kubernetes(_))) {
        let spec = ContainerSpec { alias: name.clone(), image: image.unwrap_or_default(), ..ContainerSpec::default() };
        let is_own = name == pod.map_or_else(|| AGENT_CONTAINER.into(), Pod::own_container);
        let spec = match machines.container(spec) {
            Some(spec) if !is_own => spec,
            _ => return call.run_body_in(Scope { target: Target::Job, image: None, ..(*scope).clone() }),
        };
        if !lease.pod_has(&name) {
            return Err(abort(format!(
                "the pod has no container `{name}`; to do without, add --container {name}=none"
            )));
        }
        let cancel = scope.interrupts.token()?;
        let id = call.vm.waiting(|| lease.start_container(&spec, ContainerRole::Steps, &cancel, &mut |_| {}));
        let id = id.map_err(|error| scope.machine_error(error))?;
        return call.run_body_in(containers::scope_inside(&scope, Some(id), spec.image));
    }
    match machines.containers.contains_key(&name).then(|| name.clone()).or(image) {
        Some(image) if name != AGENT_CONTAINER => containers::enter(call, &image, "--entrypoint="),
        _ => {
            let text =
                format!("the container `{name}` runs on the job's machine; --container {name}=IMAGE gives it an image");
            scope.build.note(NoteKind::Notice, &text);
            call.run_body_in((*scope).clone())
        }
    }
}
