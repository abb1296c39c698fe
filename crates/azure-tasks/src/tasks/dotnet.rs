//! The `dotnet` command.

use pipewright_archive::{Format, NewArchive};
use pipewright_engine::CopyOptions;
use pipewright_model::MachinePath;

use super::nuget::{self, PACKAGE_INPUTS, matching, path_option};
use super::results;
use crate::Task;
use crate::arguments::{argv, split};
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

pub const TASKS: &[Task] = &[Task::new("DotNetCoreCLI", &[0, 1, 2], dotnet)
    .described("Runs `dotnet` for each project. A push is recorded unless its connection is configured.")
    .recorded_when(nuget::pushes_without_connection)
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
        "run" => run_for_projects(step, projects(step)?, &argv!["run"], &arguments),
        "build" => run_for_projects(step, projects(step)?, &argv!["build"], &arguments),
        _ => run_for_projects(step, projects(step)?, &split(step.inputs.required("custom")?), &arguments),
    }
}

/// If the step names no projects, this returns one empty name, with which `dotnet` looks in its working folder.
fn projects(step: &Step<'_>) -> TaskResult<Vec<MachinePath>> {
    match step.inputs.optional("projects") {
        Some(_) => matching(step, "projects"),
        None => Ok(vec![MachinePath::default()]),
    }
}

/// The `--verbosity` option, which the value `-` leaves out.
fn verbosity(step: &Step<'_>, input: &str) -> Vec<String> {
    if step.inputs.is(input, "-") { Vec::new() } else { argv![..step.inputs.option("--verbosity", input)] }
}

/// Runs a command for each project, and returns the first failure. As in Azure, a failure does not stop the rest.
fn run_for_projects(
    step: &mut Step<'_>,
    projects: Vec<MachinePath>,
    command: &[String],
    arguments: &[String],
) -> TaskResult {
    let mut outcome = Ok(());
    for project in projects {
        let mut argv = argv!["dotnet", ..command];
        if !project.is_empty() {
            if command.first().is_some_and(|verb| verb == "run") {
                argv.push("--project".into());
            }
            argv.push(project.into());
        }
        argv.extend_from_slice(arguments);
        let result = step.tool(argv, &step.path("workingDirectory"));
        if outcome.is_ok() {
            outcome = result;
        }
    }
    outcome
}

pub fn restore(step: &mut Step<'_>, projects: Vec<MachinePath>) -> TaskResult {
    let options = argv![
        ..split(step.inputs.text("restoreArguments")),
        ..path_option(step, "--configfile", "nugetConfigPath"),
        ..path_option(step, "--packages", "restoreDirectory"),
        ..nuget::restore_feed(step).map(|url| format!("-p:RestoreAdditionalProjectSources={url}")),
        ..step.inputs.switch("--no-cache", "noCache"),
        ..verbosity(step, "verbosityRestore"),
    ];
    run_for_projects(step, projects, &argv!["restore"], &options)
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
        ..verbosity(step, "verbosityPack"),
    ];
    run_for_projects(step, matching(step, "packagesToPack")?, &argv!["pack"], &options)
}

fn test(step: &mut Step<'_>, mut arguments: Vec<String>) -> TaskResult {
    if step.inputs.optional("projects").is_some() && step.files_of("projects")?.is_empty() {
        step.warn("no project matches, so no test ran");
        return Ok(());
    }
    if !step.inputs.flag("publishTestResults") {
        return run_for_projects(step, projects(step)?, &argv!["test"], &arguments);
    }
    // Pipelines look here for the coverage that a test run collects.
    let folder = step.temporary_folder();
    let stale = step.find_files(&folder, "*.trx")?;
    step.worker()?.remove(stale.into_iter().map(String::from).collect())?;
    arguments.splice(..0, argv!["--logger", "trx", "--results-directory", folder]);
    let tested = run_for_projects(step, projects(step)?, &argv!["test"], &arguments);
    results::publish_tests(step, &step.find_files(&folder, "*.trx")?, step.inputs.text("testRunTitle"));
    tested
}

fn web_projects(step: &Step<'_>) -> TaskResult<Vec<MachinePath>> {
    let mut found = Vec::new();
    for project in step.find_files(&step.default_folder(), "**/*.@(cs|vb|fs)proj")? {
        let has_web_files =
            ["../web.config", "../wwwroot"].iter().any(|it| matches!(step.kind_of(&project.resolve(it)), Ok(Some(_))));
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
        let mut arguments = arguments.clone();
        let folder = step.path("workingDirectory");
        let home = if project.is_empty() { folder.clone() } else { project.parent() };
        let in_own_folder = step.inputs.flag("modifyOutputPath") && !project.is_empty();
        let mut output = None;
        if let Some(position) = output_at
            && let Some(argument) = arguments.get_mut(position)
        {
            if in_own_folder {
                *argument = MachinePath::new(argument.as_str()).join(home.name()).into();
            }
            output = Some(folder.resolve(argument));
        }
        run_for_projects(step, vec![project], &argv!["publish"], &arguments)?;
        if step.inputs.flag("zipAfterPublish")
            && let Some(root) = output.or(step.find_folders(&home, "bin/**/publish")?.pop())
        {
            zip_in_place(step, &root, output_at.is_some() && !in_own_folder)?;
        }
    }
    Ok(())
}

/// Replaces a folder's contents with their archive, which goes `inside` the folder or beside it.
fn zip_in_place(step: &Step<'_>, root: &MachinePath, inside: bool) -> TaskResult {
    let worker = step.worker()?;
    let made = step.temporary(".zip");
    let archive = NewArchive { format: Format::Zip, file: &made, root, paths: None, prefix: "", add: false };
    pipewright_archive::create(worker, archive, step.job.cancel())?;
    worker.remove(vec![root.into()])?;
    let file = if inside { root.join(root.name()).with_suffix(".zip") } else { root.with_suffix(".zip") };
    worker.copy(vec![(made.into(), file.into())], CopyOptions { overwrite: true, keep_times: false })?;
    Ok(())
}
