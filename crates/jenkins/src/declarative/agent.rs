//! Taking the machine, the sources and the container that an `agent` asks for.

use std::hash::{DefaultHasher, Hash, Hasher};

use pipewright_groovy::{Result, Value, Vm};

use super::execute::{Executor, Inherited};
use super::model::Directive;
use crate::scope::Scope;
use crate::steps::{self, Work, member, wrap};
use crate::{globals, results};

fn wrap_if(vm: &mut Vm, step: &str, argument: Value, work: Work) -> Result {
    if argument.is_null() { work(vm) } else { wrap(vm, step, &[argument], work) }
}

fn text(of: &Value, name: &str) -> Option<String> {
    member(of, name).as_str().map(String::from)
}

impl Executor<'_> {
    /// A directive's settings as a map. One with no name goes under `value`.
    pub fn description(&self, vm: &mut Vm, directive: &Directive) -> Result {
        let named = steps::symbol(&directive.name, &self.eval(vm, directive.args)?.elements());
        for child in &directive.children {
            let value = if child.children.is_empty() {
                self.eval(vm, child.args)?.elements().pop().into()
            } else {
                self.description(vm, child)?
            };
            vm.set(&named, &child.name, &value)?;
        }
        Ok(named)
    }

    pub fn on_agent(&self, vm: &mut Vm, agent: Option<&Directive>, inherited: &Inherited, work: Work) -> Result {
        let Some(agent) = agent else { return work(vm) };
        let kind = agent.name.as_str();
        let settings = self.description(vm, agent)?;
        let in_container: Work = &|vm| match kind {
            "docker" | "dockerfile" => {
                let registry = Value::map([
                    ("url", member(&settings, "registryUrl")),
                    ("credentialsId", member(&settings, "registryCredentialsId")),
                ]);
                let is_named =
                    ["registryUrl", "registryCredentialsId"].iter().any(|name| text(&settings, name).is_some());
                wrap_if(vm, "withDockerRegistry", is_named.then_some(registry).into(), &|vm| {
                    in_docker(vm, kind, &settings, work)
                })
            }
            _ => wrap_if(vm, "container", default_container(&settings).into(), work),
        };
        if matches!(member(&settings, "reuseNode"), Value::Bool(true)) && Scope::of(vm)?.agent.is_some() {
            return in_container(vm);
        }
        let on_node = |vm: &mut Vm, label: Option<String>| {
            let with_sources: Work = &|vm| with_sources(vm, inherited, in_container);
            let in_workspace: Work = &|vm| wrap_if(vm, "ws", member(&settings, "customWorkspace"), with_sources);
            let once: Work = &|vm| Scope::of(vm)?.on_node(vm, label.as_deref(), in_workspace);
            match member(&settings, "retries") {
                Value::Null => Scope::of(vm)?.retrying_faults(vm, once),
                count => {
                    let conditions = Value::list([steps::symbol("agent", &[])]);
                    wrap(vm, "retry", &[Value::map([("count", count), ("conditions", conditions)])], once)
                }
            }
        };
        if kind != "kubernetes" {
            let unnamed = if matches!(kind, "label" | "node") { text(&settings, "value") } else { None };
            return on_node(vm, text(&settings, "label").or(unnamed));
        }
        let template = pod_template(vm, &settings)?;
        wrap(vm, "podTemplate", &[template], &|vm| on_node(vm, Scope::of(vm)?.variable("POD_LABEL")))
    }
}

fn default_container(settings: &Value) -> Option<String> {
    let named = text(&member(settings, "containerTemplate"), "name").or_else(|| text(settings, "defaultContainer"));
    named.filter(|name| name != "jnlp")
}

/// The arguments of `podTemplate` for `agent { kubernetes { … } }`.
fn pod_template(vm: &mut Vm, settings: &Value) -> Result {
    const NOT_OF_THE_POD: [&str; 8] = [
        "$class",
        "value",
        "defaultContainer",
        "customWorkspace",
        "retries",
        "yamlFile",
        "containerTemplate",
        "containerTemplates",
    ];
    let mut entries = settings.as_map().map(|map| map.entries()).unwrap_or_default();
    entries.retain(|(name, _)| name.as_str().is_some_and(|name| !NOT_OF_THE_POD.contains(&name)));
    let template = Value::map(entries);
    let yaml = text(settings, "yamlFile").map(|file| steps::invoke(vm, "readTrusted", &[file.into()])).transpose()?;
    let containers = match member(settings, "containerTemplate") {
        Value::Null => member(settings, "containerTemplates"),
        one => Value::list([one]),
    };
    let inherit_from = text(settings, "inheritFrom");
    let added = [
        ("yaml", yaml),
        ("containers", Some(containers).filter(|it| !it.is_null())),
        // A template from Jenkins's settings is not known here, so its name serves as the label that picks a pool.
        ("label", text(settings, "label").or(inherit_from.clone()).map(Value::from)),
        // Setting `inheritFrom` keeps the pod from inheriting from an enclosing `podTemplate`.
        ("inheritFrom", Some(inherit_from.unwrap_or_default().into())),
    ];
    for (name, value) in added {
        if let Some(value) = value {
            vm.set(&template, name, &value)?;
        }
    }
    Ok(template)
}

fn with_sources(vm: &mut Vm, inherited: &Inherited, work: Work) -> Result {
    let scope = Scope::of(vm)?;
    if inherited.skips_checkout {
        return work(vm);
    }
    let variables = wrap_if(vm, "dir", inherited.checkout_folder.clone(), &|vm| {
        steps::invoke(vm, "checkout", &[globals::scm(&scope)])
    })?;
    with_map_as_variables(vm, &variables, work)
}

/// Does `work` with a map's entries as variables.
pub fn with_map_as_variables(vm: &mut Vm, map: &Value, work: Work) -> Result {
    let entries = map.as_map().map(|map| map.entries()).unwrap_or_default();
    let variables =
        entries.iter().map(|(name, value)| Ok((vm.text(name)?, vm.text(value)?))).collect::<Result<Vec<_>>>()?;
    Scope::of(vm)?.with_variables(variables).enter(vm, work)
}

fn in_docker(vm: &mut Vm, kind: &str, settings: &Value, work: Work) -> Result {
    let mut image = text(settings, "image").or(text(settings, "value")).unwrap_or_default();
    if kind == "dockerfile" {
        let folder = text(settings, "dir").unwrap_or_else(|| ".".into());
        let file = format!("{folder}/{}", text(settings, "filename").as_deref().unwrap_or("Dockerfile"));
        let extra = text(settings, "additionalBuildArgs").unwrap_or_default();
        let mut hasher = DefaultHasher::new();
        (Scope::of(vm)?.build.job_name(), &file, &extra).hash(&mut hasher);
        image = format!("pipewright-{:016x}", hasher.finish());
        globals::build_image(
            vm,
            &image,
            &format!("{extra} {}", shlex::try_join(["-f", &file, &folder]).map_err(results::abort)?),
        )?;
    } else if matches!(member(settings, "alwaysPull"), Value::Bool(true)) {
        globals::pull_image(vm, &image)?;
    }
    wrap(vm, "withDockerContainer", &[Value::map([("image", image.into()), ("args", member(settings, "args"))])], work)
}
