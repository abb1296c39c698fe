//! Docker Compose.

use pipewright_model::MachinePath;

use super::docker::{OLD_REGISTRY_INPUTS, further_tags};
use super::docker_registry::{Registry, build_pushes};
use crate::Task;
use crate::arguments::{argv, split};
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

pub const TASKS: &[Task] = &[Task::new("DockerCompose", &[0, 1], compose)
    .described("Builds, runs, pushes or combines services. Locking and writing digests are refused.")
    .taking(&[OLD_REGISTRY_INPUTS, DOCKER_COMPOSE_INPUTS])];

const DOCKER_COMPOSE_INPUTS: &[Input] = &[
    Input::new("dockerComposeFile").default("**/docker-compose.yml"),
    Input::new("additionalDockerComposeFiles"),
    Input::new("dockerComposeFileArgs"),
    Input::new("projectName").default("$(Build.Repository.Name)"),
    Input::new("qualifyImageNames").default("true"),
    Input::new("action").default("Run a Docker Compose command"),
    Input::new("buildImages").default("true"),
    Input::new("serviceName"),
    Input::new("workDir").aliases(&["workingDirectory"]),
    Input::new("entrypoint"),
    Input::new("detached").default("true"),
    Input::new("abortOnContainerExit").default("true"),
    Input::new("imageDigestComposeFile"),
    Input::new("removeBuildOptions"),
    Input::new("baseResolveDirectory"),
    Input::new("dockerComposeCommand"),
    Input::new("arguments"),
    Input::new("outputDockerComposeFile").default("$(Build.StagingDirectory)/docker-compose.yml"),
    Input::new("nopIfNoDockerComposeFile"),
    Input::new("requireAdditionalDockerComposeFiles"),
    Input::new("cwd").aliases(&["currentWorkingDirectory"]),
    Input::new("dockerComposePath"),
];

const ACTIONS: [&str; 6] = [
    "Build services",
    "Push services",
    "Run services",
    "Run a specific service",
    "Combine configuration",
    "Run a Docker Compose command",
];

/// The program with the options that choose the project.
fn base_command(step: &Step<'_>, file: &MachinePath) -> TaskResult<Vec<String>> {
    let mut argv = match step.inputs.optional("dockerComposePath") {
        Some(program) => argv![program],
        None if step.probe(argv!["docker", "compose", "version"]).is_some() => argv!["docker", "compose"],
        None => argv!["docker-compose"],
    };
    argv.extend(argv!["-f", file]);
    for further in step.inputs.list("additionalDockerComposeFiles", &['\n']) {
        let further = file.parent().resolve(further);
        if step.inputs.flag("requireAdditionalDockerComposeFiles") || step.kind_of(&further)?.is_some() {
            argv.extend(argv!["-f", further]);
        }
    }
    let project =
        step.inputs.text("projectName").to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric() && c != '_', "-");
    if !project.is_empty() {
        argv.extend(argv!["-p", project]);
    }
    Ok(argv)
}

fn compose(step: &mut Step<'_>) -> TaskResult {
    let action = step.inputs.choice("action", &ACTIONS)?;
    let file = match step.file_of("dockerComposeFile") {
        Err(TaskError::Failed(_)) if step.inputs.flag("nopIfNoDockerComposeFile") => return Ok(()),
        file => file?,
    };
    let base = base_command(step, &file)?;
    let registry = Registry::of_old_task(step)?;
    let configured = registry.login(step)?;
    let process = |step: &Step<'_>, words: Vec<String>| {
        let mut process = step.process(argv![..&base, ..words], &step.path("cwd"))?;
        for line in step.inputs.list("dockerComposeFileArgs", &['\n']) {
            if let Some((name, value)) = line.split_once('=') {
                process.set_env(name, value);
            }
        }
        TaskResult::Ok(process)
    };
    let inputs = &step.inputs;
    let arguments = split(inputs.text("arguments"));
    let words = match action {
        "Combine configuration" => {
            let combined = step.capture(process(step, argv!["config"])?)?;
            return Ok(step.worker()?.write_file(&step.path("outputDockerComposeFile"), combined.as_bytes(), None)?);
        }
        "Push services" => {
            let images = step.capture(process(step, argv!["config", "--images"])?)?;
            let images: Vec<String> = images.lines().flat_map(|image| names_of(step, &registry, image)).collect();
            return registry.push(step, &images, &arguments);
        }
        "Build services" => argv!["build", ..arguments],
        "Run services" => argv![
            "up",
            ..inputs.switch("-d", "detached").or(inputs.switch("--abort-on-container-exit", "abortOnContainerExit")),
            ..inputs.switch("--build", "buildImages"),
            ..arguments,
        ],
        "Run a specific service" => argv![
            "run",
            inputs.switch("-d", "detached").unwrap_or("--rm"),
            "-T",
            ..inputs.option("--name", "containerName"),
            ..inputs.option("--entrypoint", "entrypoint"),
            ..inputs.option("-w", "workDir"),
            ..inputs.list("ports", &['\n']).into_iter().flat_map(|port| ["-p", port]),
            ..arguments,
            inputs.required("serviceName")?,
            ..split(inputs.text("containerCommand")),
        ],
        _ => argv![..split(inputs.required("dockerComposeCommand")?), ..arguments],
    };
    let pushes = words.iter().any(|word| word == "push") || build_pushes(&words);
    if pushes && !configured {
        return registry.record(step, "pushing the services");
    }
    let command = process(step, words)?;
    step.show(&command.argv);
    step.execute(command)?;
    if action == "Build services" {
        for image in step.capture(process(step, argv!["config", "--images"])?)?.lines() {
            // An image that is only pulled has not been built, and gets no further names.
            let built = step.probe(argv!["docker", "image", "inspect", image]).is_some();
            if !built {
                continue;
            }
            for name in names_of(step, &registry, image) {
                if name != image {
                    step.tool(argv!["docker", "tag", image, name], "/")?;
                }
            }
        }
    }
    Ok(())
}

fn names_of(step: &Step<'_>, registry: &Registry, image: &str) -> Vec<String> {
    let name = if step.inputs.flag("qualifyImageNames") { registry.qualify_tagged(image) } else { image.into() };
    argv![name, ..further_tags(step, &name)]
}
