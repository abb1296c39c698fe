//! Building and pushing images. A push goes only to a registry that the user has configured.

use pipewright_model::MachinePath;

use super::docker_registry::{Registry, build_pushes, credentials_folder, split_tag};
use super::secure_files::RemoveSecretFile;
use crate::Task;
use crate::arguments::{argv, split};
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

/// The registry that a `login` step has chosen for the steps after it.
const LOGGED_IN: &str = "Pipewright.DockerRegistry";

pub const OLD_REGISTRY_INPUTS: &[Input] = &[
    Input::new("containerregistrytype").default("Azure Container Registry"),
    Input::new("dockerRegistryEndpoint").aliases(&["dockerRegistryConnection"]),
    Input::new("azureSubscriptionEndpoint").aliases(&["azureSubscription"]),
    Input::new("azureContainerRegistry"),
    Input::new("dockerHostEndpoint"),
    Input::new("additionalImageTags"),
    Input::new("includeSourceTags"),
    Input::new("includeLatestTag"),
    Input::new("containerName"),
    Input::new("ports"),
    Input::new("containerCommand"),
];

const OLD_INPUTS: &[Input] = &[
    Input::new("action").aliases(&["command"]).default("Build an image"),
    Input::new("dockerFile").default("**/Dockerfile"),
    Input::new("addBaseImageData"),
    Input::new("imageNamesPath"),
    Input::new("qualifyImageName").default("true"),
    Input::new("imageName").default("$(Build.Repository.Name):$(Build.BuildId)"),
    Input::new("defaultContext").aliases(&["useDefaultContext"]).default("true"),
    Input::new("context").aliases(&["buildContext"]),
    Input::new("imageDigestFile"),
    Input::new("volumes"),
    Input::new("envVars"),
    Input::new("entrypoint").aliases(&["entrypointOverride"]),
    Input::new("detached").aliases(&["runInBackground"]).default("true"),
    Input::new("restartPolicy").default("no"),
    Input::new("restartMaxRetries").aliases(&["maxRestartRetries"]),
    Input::new("enforceDockerNamingConvention").default("true"),
    Input::new("memory").aliases(&["memoryLimit"]),
];

const SUMMARY: &str = "Runs `docker`. A login or push is recorded unless its registry is configured.";

pub const TASKS: &[Task] = &[
    Task::new("Docker", &[2], docker).described(SUMMARY).after_job::<RemoveSecretFile>().taking(&[DOCKER_V2_INPUTS]),
    Task::new("Docker", &[1], old_docker).described(SUMMARY).after_job::<RemoveSecretFile>().taking(&[
        OLD_REGISTRY_INPUTS,
        OLD_INPUTS,
        DOCKER_V1_INPUTS,
    ]),
    Task::new("Docker", &[0], old_docker).described(SUMMARY).after_job::<RemoveSecretFile>().taking(&[
        OLD_REGISTRY_INPUTS,
        OLD_INPUTS,
        DOCKER_V0_INPUTS,
    ]),
    Task::new("DockerInstaller", &[0], find_docker)
        .described("Installs nothing: checks for `docker`, and warns that the version is this machine's.")
        .taking(&[DOCKER_INSTALLER_INPUTS]),
];

const DOCKER_V2_INPUTS: &[Input] = &[
    Input::new("containerRegistry"),
    Input::new("repository"),
    Input::new("command").default("buildAndPush"),
    Input::new("Dockerfile").default("**/Dockerfile"),
    Input::new("buildContext").default("**"),
    Input::new("tags").default("$(Build.BuildId)"),
    Input::new("arguments"),
    Input::new("addPipelineData"),
    Input::new("addBaseImageData"),
    Input::new("container"),
];

const DOCKER_V1_INPUTS: &[Input] = &[
    Input::new("arguments"),
    Input::new("workDir").aliases(&["workingDirectory"]),
    Input::new("pushMultipleImages"),
    Input::new("tagMultipleImages"),
    Input::new("qualifySourceImageName"),
    Input::new("addDefaultLabels"),
];

const DOCKER_V0_INPUTS: &[Input] = &[
    Input::new("buildArguments"),
    Input::new("workDir"),
    Input::new("customCommand"),
    Input::new("cwd").aliases(&["workingDirectory"]),
];

const DOCKER_INSTALLER_INPUTS: &[Input] =
    &[Input::new("dockerVersion").default("17.09.0-ce"), Input::new("releaseType")];

fn find_docker(step: &mut Step<'_>) -> TaskResult {
    let version = step.capture(step.process(["docker", "--version"], "/")?)?;
    step.warn(&format!("Docker {} is not installed; steps use {}", step.inputs.text("dockerVersion"), version.trim()));
    Ok(())
}

fn build(
    step: &mut Step<'_>,
    registry: &Registry,
    images: &[String],
    context: Option<MachinePath>,
    arguments: &[String],
) -> TaskResult {
    let is_configured = registry.login(step)?;
    if !is_configured && build_pushes(arguments) {
        return registry.record(step, &format!("building and pushing {}", images.join(", ")));
    }
    let file = step.file_of("Dockerfile")?;
    let context = context.unwrap_or_else(|| file.parent());
    let tags = images.iter().flat_map(|image| ["-t", image]);
    step.tool(argv!["docker", "build", "-f", file, ..arguments, ..tags, context], &step.default_folder())
}

/// Runs a command that has no handling of its own. One that sends an image needs a configured registry.
fn run_command(step: &mut Step<'_>, registry: &Registry, words: Vec<String>) -> TaskResult {
    let is_login = words.iter().take(2).any(|word| word == "login");
    // `docker run` has no such options, but the command that it runs may.
    let may_build = words.first().is_some_and(|command| command != "run" && command != "exec");
    let is_push = words.iter().take(2).any(|word| word == "push") || (may_build && build_pushes(&words));
    let sends = is_login || is_push;
    let is_configured = if is_login { registry.login_for_job(step)? } else { registry.login(step)? };
    if sends && !is_configured {
        return registry.record(step, &format!("docker {}", words.join(" ")));
    }
    step.tool(argv!["docker", ..words], &step.path("cwd"))
}

fn docker(step: &mut Step<'_>) -> TaskResult {
    let name = step.inputs.optional("containerRegistry").map_or_else(|| step.variable(LOGGED_IN), Into::into);
    let registry = Registry::named(step, &name)?;
    let mut arguments = split(step.inputs.text("arguments"));
    let repository = step.inputs.optional("repository").map(|repository| registry.qualify(repository));
    let mut tags = step.inputs.list("tags", &['\n', ',']);
    if tags.is_empty() {
        tags.push("latest");
    }
    let images: Vec<String> =
        repository.iter().flat_map(|name| tags.iter().map(move |tag| format!("{name}:{tag}"))).collect();
    let context = (!step.inputs.is("buildContext", "**")).then(|| step.path("buildContext"));
    match step.inputs.required("command")?.to_lowercase().as_str() {
        "login" => {
            step.set_variable(LOGGED_IN, &name);
            if registry.login_for_job(step)? { Ok(()) } else { registry.record(step, "signing in") }
        }
        "logout" => {
            step.set_variable(LOGGED_IN, "");
            Ok(step.worker()?.remove(vec![credentials_folder(step).into()])?)
        }
        "build" => build(step, &registry, &images, context, &arguments),
        "push" => registry.push(step, &images, &arguments),
        "buildandpush" => {
            if !arguments.is_empty() {
                step.warn("as in Azure, buildAndPush does not use `arguments`");
            }
            build(step, &registry, &images, context, &[])?;
            registry.push(step, &images, &[])
        }
        "start" | "stop" if step.inputs.optional("container").is_some() => {
            let lease = step.lease()?;
            let alias = step.inputs.text("container");
            let Some(container) = lease.find_container(alias).and_then(|id| lease.container(id)) else {
                return Err(TaskError::failed(format!("the job has no container `{alias}`")));
            };
            arguments.push(container.id.clone());
            run_command(step, &registry, argv![step.inputs.text("command"), ..arguments])
        }
        _ => run_command(step, &registry, argv![..split(step.inputs.text("command")), ..arguments]),
    }
}

/// `image` under each of the further tags that the older tasks can add.
pub fn further_tags(step: &Step<'_>, image: &str) -> Vec<String> {
    let source_tag = if step.inputs.flag("includeSourceTags") { step.run().info().revision.tag() } else { None };
    let tags = argv![
        ..step.inputs.list("additionalImageTags", &['\n']),
        ..source_tag,
        ..step.inputs.switch("latest", "includeLatestTag")
    ];
    tags.iter().map(|tag| format!("{}:{tag}", split_tag(image).0)).collect()
}

fn old_docker(step: &mut Step<'_>) -> TaskResult {
    let registry = Registry::of_old_task(step)?;
    let action = step.inputs.required("action")?.to_lowercase();
    let several =
        action.ends_with("images") || step.inputs.flag("pushMultipleImages") || step.inputs.flag("tagMultipleImages");
    let sources = if several {
        step.read_text(&step.required_path("imageNamesPath")?)?
    } else {
        step.inputs.text("imageName").into()
    };
    let sources: Vec<&str> = sources.lines().map(str::trim).filter(|name| !name.is_empty()).collect();
    let plain = Registry::NONE;
    let namer = if step.inputs.flag("qualifyImageName") { &registry } else { &plain };
    let names_of =
        |source: &str| argv![namer.qualify_tagged(source), ..further_tags(step, &namer.qualify_tagged(source))];
    let images: Vec<String> = sources.iter().flat_map(|source| names_of(source)).collect();
    let inputs = &step.inputs;
    let arguments = split(inputs.text("arguments"));
    let each = |flag: &'static str, input| inputs.list(input, &['\n']).into_iter().flat_map(move |value| [flag, value]);
    match action.as_str() {
        "build an image" | "build" => {
            let arguments = argv![..arguments, ..each("--build-arg", "buildArguments")];
            let context = (!inputs.flag("defaultContext")).then(|| step.path("context"));
            build(step, &registry, &images, context, &arguments)
        }
        "push an image" | "push images" | "push" => registry.push(step, &images, &arguments),
        "tag image" | "tag images" | "tag" => {
            let mut commands = Vec::new();
            for source in &sources {
                for name in names_of(source) {
                    commands.push(argv!["docker", "tag", plain.qualify_tagged(source), name]);
                }
            }
            for command in commands {
                step.tool(command, "/")?;
            }
            Ok(())
        }
        "run an image" | "run" => {
            let restart = inputs
                .text("restartPolicy")
                .replace("onFailure", "on-failure")
                .replace("unlessStopped", "unless-stopped");
            let words = argv![
                "run",
                ..arguments,
                ..if inputs.flag("detached") { argv!["-d", "--restart", restart] } else { argv!["--rm"] },
                ..inputs.option("--name", "containerName"),
                ..inputs.option("--entrypoint", "entrypoint"),
                ..inputs.option("-w", "workDir"),
                ..inputs.option("-m", "memory"),
                ..each("-p", "ports"),
                ..each("-v", "volumes"),
                ..each("-e", "envVars"),
                ..images.first(),
                ..split(inputs.text("containerCommand")),
            ];
            run_command(step, &registry, words)
        }
        "run a docker command" => run_command(step, &registry, split(inputs.required("customCommand")?)),
        "login" if registry.host.is_some() => {
            registry.login_for_job(step)?;
            Ok(())
        }
        _ => run_command(step, &registry, argv![..split(&action), ..arguments]),
    }
}
