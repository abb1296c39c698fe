//! The `dotnet` command.

use pipewright_archive::{Format, NewArchive};
use pipewright_engine::CopyOptions;

use super::nuget::{self, PACKAGE_INPUTS, matching, path_option};
use super::results;
use crate::arguments::split;
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::{Step, argv};
use crate::{Task, paths};

pub const TASKS: &[Task] = &[Task::new("DotNetCoreCLI", &[0, 1, 2], dotnet)
    .described("Runs `dotnet` for each project. A push is recorded unless its connection is configured.")
    .recorded_when(nuget::pushes_nowhere)
    .taking(&[PACKAGE_INPUTS, DOTNET_INPUTS])];

const DOTNET_INPUTS: &[Input] = &[
    Input::new("command").default("build"),
    Input::new("projects"),
    Input::new("custom"),
    Input::new("workingDirectory"),
    Input::new("publishWebProjects").default("true"),
    Input::new("restoreArguments"),
    Input::new("publishTestResults").default("true"),
    Input::new("testRunTitle"),
    Input::new("zipAfterPublish").default("true"),
    Input::new("modifyOutputPath").default("true"),
    Input::new("verbosityRestore").default("Normal"),
    Input::new("searchPatternPush").aliases(&["packagesToPush"]).default("$(Build.ArtifactStagingDirectory)/*.nupkg"),
    Input::new("nobuild"),
    Input::new("includesource"),
    Input::new("verbosityPack").default("Normal"),
    Input::new("ConnectedServiceName").aliases(&["azureSubscription"]),
];

fn dotnet(step: &mut Step<'_>) -> TaskResult {
    let arguments = split(step.inputs.text("arguments"));
    match step.inputs.choice("command", &["build", "publish", "run", "test", "restore", "pack", "push", "custom"])? {
        "restore" => restore(step, projects(step)?),
        "pack" => pack(step),
        "push" => nuget::push(step, true),
        "test" => test(step, arguments),
        "publish" => publish(step, arguments),
        "run" => for_each(step, projects(step)?, &argv!["run"], &arguments),
        "build" => for_each(step, projects(step)?, &argv!["build"], &arguments),
        _ => for_each(step, projects(step)?, &split(step.inputs.required("custom")?), &arguments),
    }
}

/// With none named, one empty name: `dotnet` then looks in its folder.
fn projects(step: &Step<'_>) -> TaskResult<Vec<String>> {
    step.inputs.optional("projects").map_or(Ok(vec![String::new()]), |_| matching(step, "projects"))
}

/// Goes on after a project fails, as Azure does.
fn for_each(step: &mut Step<'_>, projects: Vec<String>, command: &[String], arguments: &[String]) -> TaskResult {
    let mut outcome = Ok(());
    for project in projects {
        let named =
            command.first().filter(|verb| *verb == "run").map(|_| "--project").into_iter().chain([project.as_str()]);
        let argv = argv!["dotnet", ..command, ..named.filter(|_| !project.is_empty()), ..arguments];
        outcome = outcome.and(step.tool(argv, &step.path("workingDirectory")));
    }
    outcome
}

pub fn restore(step: &mut Step<'_>, projects: Vec<String>) -> TaskResult {
    let options = argv![
        ..split(step.inputs.text("restoreArguments")),
        ..path_option(step, "--configfile", "nugetConfigPath"),
        ..path_option(step, "--packages", "restoreDirectory"),
        ..nuget::restore_feed(step).map(|url| format!("-p:RestoreAdditionalProjectSources={url}")),
        ..step.inputs.switch("--no-cache", "noCache"),
        ..step.inputs.option("--verbosity", "verbosityRestore").filter(|_| !step.inputs.is("verbosityRestore", "-")),
    ];
    for_each(step, projects, &argv!["restore"], &options)
}

pub fn pack(step: &mut Step<'_>) -> TaskResult {
    let inputs = &step.inputs;
    let properties = argv![
        ..nuget::configuration(step).map(|name| format!("Configuration={name}")),
        ..inputs.list("buildProperties", &[';']),
        ..nuget::package_version(step)?.map(|version| format!("PackageVersion={version}")),
    ];
    let options = argv![
        ..path_option(step, "--output", "outputDir"),
        ..inputs.switch("--no-build", "nobuild"),
        ..inputs.switch("--include-symbols", "includeSymbols"),
        ..inputs.switch("--include-source", "includesource"),
        ..properties.iter().map(|property| format!("/p:{property}")),
        ..inputs.option("--verbosity", "verbosityPack").filter(|_| !inputs.is("verbosityPack", "-")),
    ];
    for_each(step, matching(step, "packagesToPack")?, &argv!["pack"], &options)
}

fn test(step: &mut Step<'_>, mut arguments: Vec<String>) -> TaskResult {
    if step.inputs.optional("projects").is_some() && step.files_of("projects")?.is_empty() {
        step.warn("no project matches, so no test ran");
        return Ok(());
    }
    if !step.inputs.flag("publishTestResults") {
        return for_each(step, projects(step)?, &argv!["test"], &arguments);
    }
    // Pipelines look here for the coverage that a test run collects.
    let folder = step.variable("Agent.TempDirectory");
    step.worker()?.remove(step.find_files(&folder, "*.trx")?)?;
    arguments.splice(..0, argv!["--logger", "trx", "--results-directory", folder]);
    let tested = for_each(step, projects(step)?, &argv!["test"], &arguments);
    results::publish_tests(step, &step.find_files(&folder, "*.trx")?, step.inputs.text("testRunTitle"));
    tested
}

fn web_projects(step: &Step<'_>) -> TaskResult<Vec<String>> {
    let mut found = Vec::new();
    for project in step.find_files(&step.default_folder(), "**/*.@(cs|vb|fs)proj")? {
        let has_web_files = ["../web.config", "../wwwroot"]
            .iter()
            .any(|it| matches!(step.kind_of(&paths::resolve(&project, it)), Ok(Some(_))));
        if has_web_files || step.read_text(&project)?.contains("Microsoft.NET.Sdk.Web") {
            found.push(project);
        }
    }
    if found.is_empty() {
        Err(TaskError::failed("there is no web project; set publishWebProjects: false"))
    } else {
        Ok(found)
    }
}

fn publish(step: &mut Step<'_>, arguments: Vec<String>) -> TaskResult {
    let output_at = arguments.iter().position(|word| word == "-o" || word == "--output").map(|flag| flag + 1);
    let chosen = if step.inputs.flag("publishWebProjects") { web_projects(step)? } else { projects(step)? };
    for project in chosen {
        let (mut arguments, folder) = (arguments.clone(), step.path("workingDirectory"));
        let home = if project.is_empty() { folder.clone() } else { paths::parent(&project) };
        let in_own_folder = step.inputs.flag("modifyOutputPath") && !project.is_empty();
        let output = output_at.and_then(|at| arguments.get_mut(at)).map(|output| {
            output.extend(in_own_folder.then(|| format!("/{}", paths::name(&home))));
            paths::resolve(&folder, output)
        });
        for_each(step, vec![project], &argv!["publish"], &arguments)?;
        if step.inputs.flag("zipAfterPublish")
            && let Some(root) = output.or(step.find_folders(&home, "bin/**/publish")?.pop())
        {
            zip_in_place(step, &root, output_at.is_some() && !in_own_folder)?;
        }
    }
    Ok(())
}

/// Replaces a folder's contents with their archive, which goes `inside` the folder or beside it.
fn zip_in_place(step: &Step<'_>, root: &str, inside: bool) -> TaskResult {
    let (worker, made) = (step.worker()?, step.temporary(".zip"));
    let archive = NewArchive { format: Format::Zip, file: &made, root, paths: None, prefix: "", add: false };
    pipewright_archive::create(worker, archive, step.job.cancel())?;
    worker.remove(vec![root.into()])?;
    let file = if inside { format!("{root}/{}.zip", paths::name(root)) } else { format!("{root}.zip") };
    worker.copy(vec![(made, file)], CopyOptions { overwrite: true, keep_times: false })?;
    Ok(())
}
