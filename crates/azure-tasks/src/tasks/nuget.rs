//! NuGet, and what `dotnet` shares with it.

use pipewright_config::Settings;
use pipewright_model::MachinePath;

use super::connections::{Feed, unconfigured};
use crate::Task;
use crate::arguments::{argv, split};
use crate::error::{TaskError, TaskResult};
use crate::inputs::{Input, Inputs};
use crate::step::Step;

/// The inputs that NuGetCommand and DotNetCoreCLI both have.
pub const PACKAGE_INPUTS: &[Input] = &[
    Input::new("arguments"),
    Input::new("selectOrConfig").aliases(&["feedsToUse"]).default("select"),
    Input::new("feedRestore").aliases(&["vstsFeed"]),
    Input::new("includeNuGetOrg").default("true"),
    Input::new("nugetConfigPath"),
    Input::new("externalEndpoints").aliases(&["externalFeedCredentials"]),
    Input::new("noCache"),
    Input::new("packagesDirectory").aliases(&["restoreDirectory"]),
    Input::new("nuGetFeedType").default("internal"),
    Input::new("feedPublish").aliases(&["publishVstsFeed"]),
    Input::new("publishPackageMetadata"),
    Input::new("externalEndpoint").aliases(&["publishFeedCredentials"]),
    Input::new("requestTimeout"),
    Input::new("searchPatternPack").aliases(&["packagesToPack"]).default("**/*.csproj"),
    Input::new("configurationToPack").aliases(&["configuration"]).default("$(BuildConfiguration)"),
    Input::new("outputDir").aliases(&["packDirectory", "packDestination"]).default("$(Build.ArtifactStagingDirectory)"),
    Input::new("versioningScheme").default("off"),
    Input::new("versionEnvVar"),
    Input::new("requestedMajorVersion").aliases(&["majorVersion"]).default("1"),
    Input::new("requestedMinorVersion").aliases(&["minorVersion"]).default("0"),
    Input::new("requestedPatchVersion").aliases(&["patchVersion"]).default("0"),
    Input::new("buildProperties"),
    Input::new("includeSymbols"),
];

pub const TASKS: &[Task] = &[
    Task::new("NuGetCommand", &[2], nuget)
        .described(
            "Runs `nuget`, or `dotnet` where there is none. A push is recorded unless its connection is configured.",
        )
        .recorded_when(pushes_without_connection)
        .taking(&[PACKAGE_INPUTS, NUGET_COMMAND_INPUTS]),
    Task::new("NuGetToolInstaller", &[0, 1], find_nuget)
        .described("Installs nothing: checks for `nuget` or `dotnet`, and warns that the version is this machine's.")
        .taking(&[&[Input::new("versionSpec"), Input::new("checkLatest")]]),
];

const NUGET_COMMAND_INPUTS: &[Input] = &[
    Input::new("command").default("restore"),
    Input::new("solution").aliases(&["restoreSolution"]).default("**/*.sln"),
    Input::new("disableParallelProcessing"),
    Input::new("verbosityRestore").default("Detailed"),
    Input::new("searchPatternPush")
        .aliases(&["packagesToPush"])
        .default("$(Build.ArtifactStagingDirectory)/**/!(*.symbols).nupkg"),
    Input::new("allowPackageConflicts"),
    Input::new("verbosityPush"),
    Input::new("includeReferencedProjects"),
    Input::new("packTimezone"),
    Input::new("toolPackage"),
    Input::new("basePath"),
    Input::new("verbosityPack").default("Detailed"),
];

fn find_nuget(step: &mut Step<'_>) -> TaskResult {
    let found = step.which("nuget")?.or(step.which("dotnet")?);
    let program = found.ok_or(TaskError::NoProgram { program: "nuget".into(), fix: "install it, or the .NET SDK" })?;
    match step.inputs.optional("versionSpec") {
        Some(version) => step.warn(&format!("NuGet {version} is not installed; NuGet tasks use {program}")),
        None => step.say(&format!("NuGet tasks use {program}")),
    }
    Ok(())
}

fn push_connection(inputs: &Inputs) -> &str {
    inputs.text(if inputs.is("nuGetFeedType", "internal") { "publishVstsFeed" } else { "publishFeedCredentials" })
}

pub fn pushes_without_connection(inputs: &Inputs, settings: &Settings) -> Option<String> {
    let custom = inputs.is("command", "custom")
        && split(inputs.text("arguments")).first().is_some_and(|verb| verb.eq_ignore_ascii_case("push"));
    if custom {
        return Some("it pushes a package through no connection".into());
    }
    if inputs.is("command", "push") { unconfigured(settings, [push_connection(inputs)]) } else { None }
}

pub fn matching(step: &Step<'_>, input: &str) -> TaskResult<Vec<MachinePath>> {
    let files = step.files_of(input)?;
    if files.is_empty() {
        Err(TaskError::failed(format!("no file matches `{}`", step.inputs.text(input))))
    } else {
        Ok(files)
    }
}

/// The address of the feed to restore from, if the step names one that is configured.
pub fn restore_feed(step: &Step<'_>) -> Option<String> {
    if !step.inputs.is("feedsToUse", "select") {
        return None;
    }
    let name = step.inputs.optional("vstsFeed")?;
    let Ok(feed) = step.feed(name) else {
        step.warn(&format!("restoring without the feed `{name}`, which is not configured"));
        return None;
    };
    Some(feed.url)
}

/// Returns the arguments `flag PATH` if the input has a value.
pub fn path_option(step: &Step<'_>, flag: &str, input: &str) -> Vec<String> {
    match step.optional_path(input) {
        Some(path) => argv![flag, path],
        None => Vec::new(),
    }
}

/// The configuration to pack, unless it is the default macro and there is no such variable.
pub fn configuration<'a>(step: &'a Step<'_>) -> Option<&'a str> {
    step.inputs.optional("configuration").filter(|name| !name.starts_with("$("))
}

pub fn package_version(step: &Step<'_>) -> TaskResult<Option<String>> {
    let inputs = &step.inputs;
    let version = match inputs.choice(
        "versioningScheme",
        &["off", "byPrereleaseNumber", "byEnvVar", "byBuildNumber", "bySemVerBuildNumber"],
    )? {
        "off" => return Ok(None),
        "byEnvVar" => {
            step.job.variable(inputs.required("versionEnvVar")?).or_else(|| step.env(inputs.text("versionEnvVar")))
        }
        "byPrereleaseNumber" => {
            let numbers = ["majorVersion", "minorVersion", "patchVersion"].map(|name| inputs.text(name)).join(".");
            Some(format!("{numbers}-CI-{}", jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S")))
        }
        "bySemVerBuildNumber" => Some(step.variable("Build.BuildNumber")),
        _ => {
            let number = step.variable("Build.BuildNumber");
            let mut runs = number.split(|c: char| !c.is_ascii_digit() && c != '.').map(|run| run.trim_matches('.'));
            runs.find(|run| run.matches('.').count() >= 2).map(Into::into)
        }
    };
    version.map(Some).ok_or_else(|| TaskError::failed("the versioning scheme finds no version"))
}

pub fn push(step: &mut Step<'_>, with_dotnet: bool) -> TaskResult {
    let Feed { url, connection, .. } = step.feed(push_connection(&step.inputs))?;
    // Feeds that sign in by other means still want some key.
    let key = connection.password().unwrap_or("none");
    let program = if with_dotnet { argv!["dotnet", "nuget"] } else { argv!["nuget"] };
    let source = if with_dotnet { "--source" } else { "-Source" };
    let api_key = if with_dotnet { "--api-key" } else { "-ApiKey" };
    let skip = if with_dotnet { "--skip-duplicate" } else { "-SkipDuplicate" };
    for package in matching(step, "packagesToPush")? {
        let skip = step.inputs.switch(skip, "allowPackageConflicts");
        step.tool(argv![..&program, "push", package, source, url, api_key, key, ..skip], &step.default_folder())?;
    }
    Ok(())
}

fn nuget(step: &mut Step<'_>) -> TaskResult {
    let command = step.inputs.choice("command", &["restore", "pack", "push", "custom"])?;
    let with_dotnet = step.which("nuget")?.is_none() && command != "custom";
    match command {
        "push" => push(step, with_dotnet),
        "custom" => {
            let argv = argv!["nuget", ..split(step.inputs.required("arguments")?), "-NonInteractive"];
            step.tool(argv, &step.default_folder())
        }
        "restore" if with_dotnet => super::dotnet::restore(step, matching(step, "solution")?),
        "restore" => restore(step),
        _ if with_dotnet => super::dotnet::pack(step),
        _ => pack(step),
    }
}

/// In the task's list of levels, `-` stands for NuGet's default.
fn verbosity(inputs: &Inputs, input: &str) -> Vec<String> {
    match inputs.optional(input) {
        None | Some("-") => Vec::new(),
        Some(level) => argv!["-Verbosity", level],
    }
}

fn restore(step: &mut Step<'_>) -> TaskResult {
    let solutions = matching(step, "solution")?;
    let inputs = &step.inputs;
    let options = argv![
        ..path_option(step, "-ConfigFile", "nugetConfigPath"),
        ..path_option(step, "-PackagesDirectory", "restoreDirectory"),
        ..restore_feed(step).into_iter().flat_map(|url| ["-FallbackSource".into(), url]),
        ..inputs.switch("-NoCache", "noCache"),
        ..inputs.switch("-DisableParallelProcessing", "disableParallelProcessing"),
        ..verbosity(inputs, "verbosityRestore"),
    ];
    run_for_files(step, "restore", &solutions, &options)
}

fn pack(step: &mut Step<'_>) -> TaskResult {
    let projects = matching(step, "packagesToPack")?;
    let inputs = &step.inputs;
    let mut options =
        argv![..path_option(step, "-OutputDirectory", "outputDir"), ..path_option(step, "-BasePath", "basePath")];
    let configuration = configuration(step).map(|name| format!("Configuration={name}"));
    let properties = argv![..configuration, ..inputs.optional("buildProperties")].join(";");
    if !properties.is_empty() {
        options.extend(argv!["-Properties", properties]);
    }
    if let Some(version) = package_version(step)? {
        options.extend(argv!["-Version", version]);
    }
    options.extend(argv![
        ..inputs.switch("-IncludeReferencedProjects", "includeReferencedProjects"),
        ..inputs.switch("-Symbols", "includeSymbols"),
        ..inputs.switch("-Tool", "toolPackage"),
        ..verbosity(inputs, "verbosityPack"),
    ]);
    run_for_files(step, "pack", &projects, &options)
}

/// Runs a `nuget` command for each file, and stops at the first failure.
fn run_for_files(step: &mut Step<'_>, command: &str, files: &[MachinePath], options: &[String]) -> TaskResult {
    let folder = step.default_folder();
    for file in files {
        step.tool(argv!["nuget", command, file, "-NonInteractive", ..options], &folder)?;
    }
    Ok(())
}
