//! Steps that run their body in a container, or against a registry.

use pipewright_backend::{ContainerId, ContainerRole};
use pipewright_engine::Target;
use pipewright_engine::steps::RegistryLogin;
use pipewright_groovy::{Result, Vm};
use pipewright_model::{ContainerSpec, NoteKind};

use super::{StepCall, credentials, shell};
use crate::results::abort;
use crate::scope::Scope;

fn words(scope: &Scope, line: &str) -> Result<Vec<String>> {
    shlex::split(&scope.expand(line)).ok_or_else(|| abort(format!("a quote is left open in `{line}`")))
}

fn spec(scope: &Scope, image: &str) -> Option<ContainerSpec> {
    scope.build.settings.site.machines.container(ContainerSpec {
        alias: image.into(),
        image: image.into(),
        ..ContainerSpec::default()
    })
}

/// Starts a container, except in a dry run. With no `command`, it idles so that steps can enter it.
pub fn start(
    vm: &mut Vm,
    scope: &Scope,
    image: &str,
    options: &str,
    command: Option<&str>,
) -> Result<Option<ContainerId>> {
    let Some(job) = &scope.job.node else { return Ok(None) };
    let Some(mut spec) = spec(scope, image) else { return Ok(None) };
    let lease = scope.lease()?;
    let cancel = scope.interrupts.token()?;
    let command = command.map(|it| words(scope, it)).transpose()?;
    spec.options = words(scope, options)?;
    spec.alias = format!("container-{}", scope.build.serial());
    let role = command.as_deref().map_or(ContainerRole::Steps, ContainerRole::Command);
    let mut log = job.log();
    let mut attempt =
        |spec: &ContainerSpec| vm.waiting(|| lease.start_container(spec, role, &cancel, &mut |bytes| log.push(bytes)));
    // An image that was not built here comes from the registry in force.
    let started = match (attempt(&spec), &scope.registry) {
        (Err(_), Some(registry)) if !image.starts_with(registry) => {
            attempt(&ContainerSpec { image: format!("{registry}/{}", spec.image), ..spec })
        }
        (first, _) => first,
    };
    started.map(Some).map_err(|error| scope.machine_error(error))
}

/// The scope of the steps in a container. A dry run has no `id`.
pub fn scope_inside(outer: &Scope, id: Option<ContainerId>, image: String) -> Scope {
    let mut scope = Scope { target: id.map_or(outer.target, Target::Container), image: Some(image), ..outer.clone() };
    scope.overrides.retain(|(name, _)| name.split('+').next() != Some("PATH"));
    scope
}

pub fn enter(call: &mut StepCall, image: &str, options: &str) -> Result {
    let outer = call.scope.clone();
    let Some(chosen) = spec(&outer, image) else { return call.run_body_in((*outer).clone()) };
    let id = start(call.vm, &outer, image, options, None)?;
    let result =
        call.run_body_in(Scope { container_options: options.into(), ..scope_inside(&outer, id, chosen.image) });
    let stopped = id.map_or(Ok(()), |id| {
        outer.lease().and_then(|lease| call.vm.waiting(|| lease.stop_container(id)).map_err(abort))
    });
    result.and_then(|value| stopped.map(|()| value))
}

pub fn inside(call: &mut StepCall) -> Result {
    let image = call.required("image")?;
    let options = call.text_or_empty("args")?;
    enter(call, &image, &options)
}

pub fn with_registry(call: &mut StepCall) -> Result {
    call.spread("registry");
    let url = call.text_or_empty("url")?;
    let id = call.text_or_empty("credentialsId")?;
    let host = url
        .rsplit("://")
        .next()
        .and_then(|rest| rest.split('/').next())
        .filter(|host| !matches!(*host, "" | "index.docker.io"));
    let scope = Scope { registry: host.map(String::from), ..(*call.scope).clone() };
    let secret = match credentials::secret(&scope, &id) {
        Ok(secret) if scope.build.mode.run().is_some() => secret,
        _ => {
            if !id.is_empty() {
                scope.build.note(
                    NoteKind::Notice,
                    &format!("the credential `{id}` is not given, so nobody is logged in to the registry"),
                );
            }
            return call.run_body_in(scope);
        }
    };
    let (user, password) = credentials::pair(&id, &secret)?;
    let folder = scope.scratch()?;
    scope.lease()?.add_credentials(&folder, None);
    let scope = scope.with_variables([("DOCKER_CONFIG", &folder)]);
    let login = RegistryLogin { host, user, password }.process(shell::process(&scope, ["docker"]));
    let result = match shell::execute(call, login, false)?.code {
        0 => call.run_body_in(scope),
        code => Err(abort(format!("docker login returned exit code {code}"))),
    };
    let removed = call.scope.lease()?.remove_secret_files(vec![folder.into()]).map_err(abort);
    result.and_then(|value| removed.map(|()| value))
}
