//! The `docker` global, with its images and containers.

use pipewright_backend::ContainerId;
use pipewright_groovy::{Native, Result, Unknown, Value, Vm};

use crate::results::abort;
use crate::scope::Scope;
use crate::steps::{self, containers};

/// Runs the client through `sh`, since Jenkins lets `arguments` hold shell syntax.
fn client(vm: &mut Vm, words: &[&str], arguments: &str) -> Result {
    let script = format!("docker {} {arguments}", shlex::try_join(words.iter().copied()).map_err(abort)?);
    Scope::of(vm)?.on_some_node(vm, |vm| steps::invoke(vm, "sh", &[script.trim_end().into()]))
}

pub fn build_image(vm: &mut Vm, name: &str, arguments: &str) -> Result {
    client(vm, &["build", "-t", name], arguments).map(|_| Value::native(Image(name.into())))
}

pub fn pull_image(vm: &mut Vm, name: &str) -> Result {
    let name = Image(name.into()).qualified(&*Scope::of(vm)?);
    client(vm, &["pull", &name], "")
}

/// The texts among a call's arguments, and its closure.
fn split<'a>(vm: &mut Vm, args: &'a [Value]) -> Result<(Vec<String>, Option<&'a Value>)> {
    let body = args.last().filter(|last| matches!(last, Value::Closure(_)));
    let texts = args[..args.len() - usize::from(body.is_some())]
        .iter()
        .map(|it| if it.is_null() { Ok(String::new()) } else { vm.text(it) });
    Ok((texts.collect::<Result<_>>()?, body))
}

pub struct Docker;

impl Native for Docker {
    fn class_name(&self) -> &str {
        "org.jenkinsci.plugins.docker.workflow.Docker"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let (texts, body) = split(vm, args)?;
        Ok(Some(match (name, texts.as_slice(), body) {
            ("image", [image], None) => Value::native(Image(image.clone())),
            ("build", [image, arguments @ ..], None) => {
                build_image(vm, image, arguments.first().map_or(".", String::as_str))?
            }
            ("withRegistry", [url, credential @ ..], Some(body)) => {
                let named = Value::map([
                    ("url", Some(url.as_str())),
                    ("credentialsId", credential.first().map(String::as_str)),
                ]);
                Scope::of(vm)?.on_some_node(vm, |vm| steps::invoke(vm, "withDockerRegistry", &[named, body.clone()]))?
            }
            ("withTool", [_], Some(body)) => vm.run_block(body)?,
            _ => return Ok(None),
        }))
    }
}

struct Image(String);

/// The registry that an image's name starts with, if any.
fn registry_in(image: &str) -> Option<&str> {
    image.split_once('/').map(|(first, _)| first).filter(|first| first.contains(['.', ':']) || *first == "localhost")
}

impl Image {
    fn qualified(&self, scope: &Scope) -> String {
        match &scope.registry {
            Some(host) if registry_in(&self.0).is_none() => format!("{host}/{}", self.0),
            _ => self.0.clone(),
        }
    }

    /// Its full name under another tag.
    fn tagged(&self, scope: &Scope, tag: Option<&String>) -> String {
        let full = self.qualified(scope);
        let (name, own) = full.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((&full, "latest"));
        format!("{name}:{}", tag.map_or(own, String::as_str))
    }

    fn push(&self, vm: &mut Vm, scope: &Scope, tag: Option<&String>) -> Result {
        let name = self.tagged(scope, tag);
        if !scope.build.settings.jenkins.push_to.iter().any(|host| host == registry_in(&name).unwrap_or("docker.io")) {
            return steps::invoke(vm, steps::DOCKER_PUSH, &[name.into()]);
        }
        client(vm, &["tag", &self.0, &name], "")?;
        client(vm, &["push", &name], "")
    }

    fn run(&self, vm: &mut Vm, texts: &[String], body: Option<&Value>) -> Result {
        let text = |index: usize| texts.get(index).map_or("", String::as_str);
        let scope = Scope::of(vm)?;
        let container = Value::native(Container(containers::start(vm, &scope, &self.0, text(0), Some(text(1)))?));
        let Some(body) = body else { return Ok(container) };
        let result = vm.invoke(body, std::slice::from_ref(&container));
        let stopped = vm.call(&container, "stop", &[]);
        result.and_then(|value| stopped.map(|_| value))
    }
}

impl Native for Image {
    fn class_name(&self) -> &str {
        "org.jenkinsci.plugins.docker.workflow.Docker$Image"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let scope = Scope::of(vm)?;
        let (texts, body) = split(vm, args)?;
        Ok(Some(match (name, body) {
            ("imageName", None) => self.qualified(&scope).into(),
            ("pull", None) => pull_image(vm, &self.0)?,
            ("tag", None) => {
                let tagged = self.tagged(&scope, texts.first());
                client(vm, &["tag", &self.0, &tagged], "").map(|_| tagged.into())?
            }
            ("push", None) => self.push(vm, &scope, texts.first())?,
            ("inside", Some(body)) => {
                let named =
                    Value::map([("image", self.0.as_str()), ("args", texts.first().map_or("", String::as_str))]);
                scope.on_some_node(vm, |vm| steps::invoke(vm, "withDockerContainer", &[named, body.clone()]))?
            }
            ("run", None) | ("withRun", Some(_)) => scope.on_some_node(vm, |vm| self.run(vm, &texts, body))?,
            _ => return Ok(None),
        }))
    }

    fn get(&self, _: &mut Vm, name: &str) -> Result<Option<Value>> {
        Ok((name == "id").then(|| self.0.as_str().into()))
    }
}

/// A container that `run` or `withRun` started. In a dry run it has no id.
struct Container(Option<ContainerId>);

impl Native for Container {
    fn class_name(&self) -> &str {
        "org.jenkinsci.plugins.docker.workflow.Docker$Container"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let scope = Scope::of(vm)?;
        let Some(id) = self.0 else { return Ok(matches!(name, "stop" | "port" | "getId").then(|| Unknown.into())) };
        let lease = scope.lease()?;
        let container = || lease.container(id).ok_or_else(|| abort("the container has been stopped"));
        Ok(Some(match (name, args) {
            ("stop", []) => vm.waiting(|| lease.stop_container(id)).map_err(abort)?.into(),
            ("getId", []) => container()?.id.as_str().into(),
            ("port", [inner]) => {
                let inner = vm.text(inner)?;
                let port = container()?.ports.iter().find(|port| port.container.to_string() == inner);
                format!("0.0.0.0:{}", port.ok_or_else(|| abort(format!("port {inner} is not published")))?.host).into()
            }
            _ => return Ok(None),
        }))
    }
}
