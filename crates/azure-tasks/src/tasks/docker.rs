//! Building and pushing images. A push goes only to a registry that the user has configured.

use pipewright_engine::Process;

use super::connections::unconfigured;
use crate::arguments::split;
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::{Step, argv};
use crate::{Task, paths};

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
    Task::new("Docker", &[2], docker).described(SUMMARY).taking(&[DOCKER_V2_INPUTS]),
    Task::new("Docker", &[1], old_docker).described(SUMMARY).taking(&[
        OLD_REGISTRY_INPUTS,
        OLD_INPUTS,
        DOCKER_V1_INPUTS,
    ]),
    Task::new("Docker", &[0], old_docker).described(SUMMARY).taking(&[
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

pub struct Registry {
    name: String,
    /// Nothing if the connection is not configured.
    host: Option<String>,
}

impl Registry {
    pub fn named(step: &Step<'_>, name: &str) -> TaskResult<Self> {
        let url = step.settings().azure.connection(name).map(|_| step.feed(name)).transpose()?.map(|(url, _)| url);
        let host =
            url.map(|url| url.split_once("://").map_or(&*url, |(_, rest)| rest).trim_end_matches('/').to_string());
        Ok(Self { name: name.into(), host })
    }

    pub fn of_old_task(step: &Step<'_>) -> TaskResult<Self> {
        let by_subscription = step.inputs.is("containerregistrytype", "Azure Container Registry");
        Self::named(
            step,
            step.inputs.text(if by_subscription { "azureSubscription" } else { "dockerRegistryEndpoint" }),
        )
    }

    pub fn qualify(&self, image: &str) -> String {
        let image = image.to_lowercase().replace(' ', "");
        match &self.host {
            Some(host) if paths::below(host, &image).is_none() => format!("{host}/{image}"),
            _ => image,
        }
    }

    /// Signs in, keeping the credentials in the job's own folder. Says whether the registry is configured.
    pub fn login(&self, step: &mut Step<'_>) -> TaskResult<bool> {
        let (Some(host), Ok(connection)) = (&self.host, step.connection(&self.name)) else { return Ok(false) };
        if let (Some(user), Some(password)) = (&connection.username, connection.password()) {
            step.set_variable("DOCKER_CONFIG", &format!("{}/docker-config", step.variable("Agent.TempDirectory")));
            let server = host.split('/').next().unwrap_or(host);
            let process = step.process(["docker", "login", "--username", user, "--password-stdin", server], "/")?;
            step.execute(Process { input: Some(password.into()), ..process })?;
        }
        Ok(true)
    }

    pub fn record(&self, step: &mut Step<'_>, what: &str) -> TaskResult {
        let why = unconfigured(step.settings(), [self.name.as_str()]).unwrap_or_default();
        step.record(&format!("{what}, since {why}"))
    }

    pub fn push(&self, step: &mut Step<'_>, images: &[String], arguments: &[String]) -> TaskResult {
        if !self.login(step)? {
            return self.record(step, &format!("pushing {}", images.join(", ")));
        }
        if images.is_empty() {
            step.warn("nothing was pushed, since the step names no image");
        }
        images
            .iter()
            .try_for_each(|image| step.tool(argv!["docker", "push", ..arguments, self.qualify_tagged(image)], "/"))
    }

    /// As [`Self::qualify`], but a tag keeps its case.
    pub fn qualify_tagged(&self, image: &str) -> String {
        let (name, tag) = split_tag(image);
        self.qualify(name) + tag
    }
}

/// The name, and the tag with its colon.
fn split_tag(image: &str) -> (&str, &str) {
    image.split_at(image.rfind(':').filter(|colon| !image[*colon..].contains('/')).unwrap_or(image.len()))
}

fn build(step: &mut Step<'_>, images: &[String], context: Option<String>, arguments: &[String]) -> TaskResult {
    let file = step.file_of("Dockerfile")?;
    let context = context.unwrap_or_else(|| paths::parent(&file));
    let tags = images.iter().flat_map(|image| ["-t", image]);
    step.tool(argv!["docker", "build", "-f", file, ..arguments, ..tags, context], &step.default_folder())
}

/// Any other command. One that sends an image needs a configured registry.
fn other(step: &mut Step<'_>, registry: &Registry, words: Vec<String>) -> TaskResult {
    let sends =
        words.iter().take(2).any(|word| word == "push" || word == "login") || words.iter().any(|word| word == "--push");
    if !registry.login(step)? && sends {
        return registry.record(step, &format!("docker {}", words.join(" ")));
    }
    step.tool(argv!["docker", ..words], &step.path("cwd"))
}

fn docker(step: &mut Step<'_>) -> TaskResult {
    let name = step.inputs.optional("containerRegistry").map_or_else(|| step.variable(LOGGED_IN), Into::into);
    let (registry, mut arguments) = (Registry::named(step, &name)?, split(step.inputs.text("arguments")));
    let repository = step.inputs.optional("repository").map(|repository| registry.qualify(repository));
    let tags = Some(step.inputs.list("tags", &['\n', ','])).filter(|tags| !tags.is_empty()).unwrap_or(vec!["latest"]);
    let images: Vec<String> =
        repository.iter().flat_map(|name| tags.iter().map(move |tag| format!("{name}:{tag}"))).collect();
    let context = (!step.inputs.is("buildContext", "**")).then(|| step.path("buildContext"));
    match step.inputs.required("command")?.to_lowercase().as_str() {
        "login" => {
            step.set_variable(LOGGED_IN, &name);
            if registry.login(step)? { Ok(()) } else { registry.record(step, "signing in") }
        }
        "logout" => {
            step.set_variable(LOGGED_IN, "");
            Ok(step.worker()?.remove(vec![format!("{}/docker-config", step.variable("Agent.TempDirectory"))])?)
        }
        "build" => registry.login(step).and_then(|_| build(step, &images, context, &arguments)),
        "push" => registry.push(step, &images, &arguments),
        "buildandpush" => {
            if !arguments.is_empty() {
                step.warn("as in Azure, buildAndPush does not use `arguments`");
            }
            registry.login(step)?;
            build(step, &images, context, &[])?;
            registry.push(step, &images, &[])
        }
        "start" | "stop" if step.inputs.optional("container").is_some() => {
            let (lease, alias) = (step.lease()?, step.inputs.text("container"));
            let found = lease.find_container(alias).and_then(|id| lease.container(id));
            arguments.push(
                found.ok_or_else(|| TaskError::failed(format!("the job has no container `{alias}`")))?.id.clone(),
            );
            other(step, &registry, argv![step.inputs.text("command"), ..arguments])
        }
        _ => other(step, &registry, argv![..split(step.inputs.text("command")), ..arguments]),
    }
}

/// `image` under each of the further tags that the older tasks can add.
pub fn further_tags(step: &Step<'_>, image: &str) -> Vec<String> {
    let source_tag = step.run().info().revision.tag().filter(|_| step.inputs.flag("includeSourceTags"));
    let tags = argv![
        ..step.inputs.list("additionalImageTags", &['\n']),
        ..source_tag,
        ..step.inputs.switch("latest", "includeLatestTag")
    ];
    tags.iter().map(|tag| format!("{}:{tag}", split_tag(image).0)).collect()
}

fn old_docker(step: &mut Step<'_>) -> TaskResult {
    let (registry, action) = (Registry::of_old_task(step)?, step.inputs.required("action")?.to_lowercase());
    let several =
        action.ends_with("images") || step.inputs.flag("pushMultipleImages") || step.inputs.flag("tagMultipleImages");
    let sources = if several {
        step.read_text(&step.required_path("imageNamesPath")?)?
    } else {
        step.inputs.text("imageName").into()
    };
    let sources: Vec<&str> = sources.lines().map(str::trim).filter(|name| !name.is_empty()).collect();
    let plain = Registry { name: String::new(), host: None };
    let namer = if step.inputs.flag("qualifyImageName") { &registry } else { &plain };
    let names_of =
        |source: &str| argv![namer.qualify_tagged(source), ..further_tags(step, &namer.qualify_tagged(source))];
    let images: Vec<String> = sources.iter().flat_map(|source| names_of(source)).collect();
    let (inputs, arguments) = (&step.inputs, split(step.inputs.text("arguments")));
    let each = |flag: &'static str, input| inputs.list(input, &['\n']).into_iter().flat_map(move |value| [flag, value]);
    match action.as_str() {
        "build an image" | "build" => {
            let arguments = argv![..arguments, ..each("--build-arg", "buildArguments")];
            let context = (!inputs.flag("defaultContext")).then(|| step.path("context"));
            registry.login(step).and_then(|_| build(step, &images, context, &arguments))
        }
        "push an image" | "push images" | "push" => registry.push(step, &images, &arguments),
        "tag image" | "tag images" | "tag" => {
            let pairs = sources
                .iter()
                .flat_map(|source| names_of(source).into_iter().map(|name| (plain.qualify_tagged(source), name)));
            Vec::from_iter(pairs)
                .into_iter()
                .try_for_each(|(source, name)| step.tool(argv!["docker", "tag", source, name], "/"))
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
            other(step, &registry, words)
        }
        "run a docker command" => other(step, &registry, split(inputs.required("customCommand")?)),
        "login" if registry.host.is_some() => registry.login(step).map(drop),
        _ => other(step, &registry, argv![..split(&action), ..arguments]),
    }
}
