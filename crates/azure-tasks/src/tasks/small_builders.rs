//! Tasks that are one call of a build tool.

use pipewright_config::Settings;
use pipewright_engine::Process;

use super::connections::{Feed, unconfigured};
use super::{authenticate, results, scripts};
use crate::Task;
use crate::arguments::{argv, split};
use crate::error::TaskResult;
use crate::inputs::{Input, Inputs};
use crate::step::Step;

pub const TASKS: &[Task] = &[
    Task::new("CMake", &[1], cmake).described("Runs `cmake` in a folder that it makes.").taking(&[CMAKE_INPUTS]),
    Task::new("PythonScript", &[0], python)
        .described("Runs a file or inline text with Python.")
        .taking(&[PYTHON_SCRIPT_INPUTS]),
    Task::new("Go", &[0], go).described("Runs `go`.").taking(&[GO_INPUTS]),
    Task::new("Npm", &[0], npm)
        .described("Runs `npm`. Publishing is recorded.")
        .recorded_when(npm_publishes_without_connection)
        .taking(&[NPM_V0_INPUTS]),
    Task::new("Npm", &[1], npm)
        .described("Runs `npm`. Publishing is recorded unless its connection is configured.")
        .recorded_when(npm_publishes_without_connection)
        .taking(&[NPM_V1_INPUTS]),
    Task::new("gulp", &[0, 1], gulp).described("Runs the project's `gulp`.").taking(&[GULP_INPUTS]),
];

const CMAKE_INPUTS: &[Input] = &[
    Input::new("cwd").aliases(&["workingDirectory"]).default("build"),
    Input::new("cmakeArgs"),
    Input::new("runInsideShell"),
];

const PYTHON_SCRIPT_INPUTS: &[Input] = &[
    Input::new("scriptSource").default("filePath"),
    Input::new("scriptPath"),
    Input::new("script"),
    Input::new("arguments"),
    Input::new("pythonInterpreter"),
    Input::new("workingDirectory"),
    Input::new("failOnStderr"),
];

const GO_INPUTS: &[Input] = &[
    Input::new("command").default("get"),
    Input::new("customCommand"),
    Input::new("arguments"),
    Input::new("workingDirectory"),
];

const NPM_V0_INPUTS: &[Input] =
    &[Input::new("cwd").aliases(&["workingDir"]), Input::new("command").default("install"), Input::new("arguments")];

const NPM_V1_INPUTS: &[Input] = &[
    Input::new("command").default("install"),
    Input::new("workingDir"),
    Input::new("verbose"),
    Input::new("customCommand"),
    Input::new("customRegistry").default("useNpmrc"),
    Input::new("customFeed"),
    Input::new("customEndpoint"),
    Input::new("publishRegistry").default("useExternalRegistry"),
    Input::new("publishFeed"),
    Input::new("publishPackageMetadata"),
    Input::new("publishEndpoint"),
];

const GULP_INPUTS: &[Input] = &[
    Input::new("gulpFile").default("gulpfile.js"),
    Input::new("targets"),
    Input::new("arguments"),
    Input::new("cwd").aliases(&["workingDirectory"]),
    Input::new("gulpjs"),
    Input::new("publishJUnitResults"),
    Input::new("testResultsFiles").default("**/TEST-*.xml"),
    Input::new("testRunTitle"),
    Input::new("enableCodeCoverage"),
    Input::new("testFramework"),
    Input::new("srcFiles"),
    Input::new("testFiles"),
];

fn cmake(step: &mut Step<'_>) -> TaskResult {
    let folder = step.path("cwd");
    let arguments = step.inputs.text("cmakeArgs");
    step.worker()?.create_folders(vec![folder.to_string()])?;
    let argv = if step.inputs.flag("runInsideShell") {
        argv!["sh", "-c", format!("cmake {arguments}")]
    } else {
        argv!["cmake", ..split(arguments)]
    };
    step.tool(argv, &folder)
}

fn python(step: &mut Step<'_>) -> TaskResult {
    let interpreter = match step.inputs.optional("pythonInterpreter") {
        Some(named) => named,
        // Azure's machines have `python`; many others have only `python3`.
        None if step.which("python")?.is_none() => "python3",
        None => "python",
    };
    let folder = step.path("workingDirectory");
    let mut process = if step.inputs.is("scriptSource", "filePath") {
        step.process([interpreter, &scripts::existing_file(step, "scriptPath")?], &folder)?
    } else {
        scripts::with_script(step, &[interpreter], ".py", step.inputs.required("script")?.into(), &folder)?
    };
    process.argv.extend(split(step.inputs.text("arguments")));
    step.execute(Process { split_stderr: step.inputs.flag("failOnStderr"), ..process })
}

fn go(step: &mut Step<'_>) -> TaskResult {
    let command =
        step.inputs.required(if step.inputs.is("command", "custom") { "customCommand" } else { "command" })?;
    step.tool(argv!["go", command, ..split(step.inputs.text("arguments"))], &step.path("workingDirectory"))
}

fn npm_words(inputs: &Inputs) -> Vec<String> {
    let command = inputs.text(if inputs.is("command", "custom") { "customCommand" } else { "command" });
    argv![..split(command), ..split(inputs.text("arguments"))]
}

fn npm_publishes(inputs: &Inputs) -> bool {
    // Options and their values may come before the command, and `npm run publish` only runs a script.
    let words = npm_words(inputs);
    let mut before_script = words.iter().take_while(|word| !matches!(word.as_str(), "run" | "run-script" | "--"));
    before_script.any(|word| word == "publish")
}

fn npm_connections(inputs: &Inputs) -> Vec<&str> {
    let input = match inputs.is("command", "publish") {
        true if inputs.is("publishRegistry", "useFeed") => "publishFeed",
        true => "publishEndpoint",
        false if inputs.is("customRegistry", "useFeed") => "customFeed",
        false => "customEndpoint",
    };
    inputs.list(input, &[','])
}

fn npm_publishes_without_connection(inputs: &Inputs, settings: &Settings) -> Option<String> {
    if npm_publishes(inputs) { unconfigured(settings, npm_connections(inputs)) } else { None }
}

fn npm(step: &mut Step<'_>) -> TaskResult {
    let mut argv = argv!["npm", ..npm_words(&step.inputs), ..step.inputs.switch("--verbose", "verbose")];
    let mut env = Vec::new();
    for name in npm_connections(&step.inputs) {
        let Ok(Feed { url, connection, .. }) = step.feed(name) else {
            step.warn(&format!("going on without the connection `{name}`, which is not configured"));
            continue;
        };
        if let Some((key, value)) = authenticate::npm_settings(&url, &connection) {
            env.push((format!("npm_config_{key}"), Some(value)));
        }
        if npm_publishes(&step.inputs) || step.inputs.is("customRegistry", "useFeed") {
            argv.insert(1, format!("--registry={url}"));
        }
    }
    if npm_publishes(&step.inputs) {
        // Without an address, npm would publish to the public registry.
        for name in npm_connections(&step.inputs) {
            step.feed(name)?;
        }
    }
    step.show(&argv);
    let mut process = step.process(argv, &step.path("workingDir"))?;
    process.env.extend(env);
    step.execute(process)
}

fn gulp(step: &mut Step<'_>) -> TaskResult {
    let file = scripts::existing_file(step, "gulpFile")?;
    let folder = step.optional_path("cwd").unwrap_or_else(|| file.parent());
    let program = match step.inputs.optional("gulpjs") {
        None if step.which("gulp")?.is_some() => argv!["gulp"],
        script => argv!["node", folder.resolve(script.unwrap_or("node_modules/gulp/bin/gulp.js"))],
    };
    if step.inputs.flag("enableCodeCoverage") {
        step.warn("`enableCodeCoverage` is not supported");
    }
    let targets = split(step.inputs.text("targets"));
    let arguments = split(step.inputs.text("arguments"));
    let built = step.tool(argv![..program, ..targets, "--gulpfile", file, ..arguments], &folder);
    publish_junit(step)?;
    built
}

/// Publishes a build task's test reports. The tasks call this whether or not their tool has succeeded.
pub fn publish_junit(step: &Step<'_>) -> TaskResult {
    if step.inputs.flag("publishJUnitResults") {
        results::publish_tests(step, &step.files_of("testResultsFiles")?, step.inputs.text("testRunTitle"));
    }
    Ok(())
}
