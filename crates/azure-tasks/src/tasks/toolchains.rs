//! Choosing a tool's version. What a job then installs with it goes to the job's own folder, never into the user's
//! installation or the tool cache.

use pipewright_engine::Process;
use pipewright_engine::tools::kinds;
use pipewright_model::MachinePath;

use crate::Task;
use crate::arguments::argv;
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

const NODE_DOWNLOAD_INPUTS: &[Input] = &[
    Input::new("checkLatest"),
    Input::new("force32bit"),
    Input::new("nodejsMirror"),
    Input::new("retryCountOnDownloadFails"),
    Input::new("delayBetweenRetries"),
];

const DOTNET_INSTALL_INPUTS: &[Input] = &[
    Input::new("packageType").default("sdk"),
    Input::new("includePreviewVersions"),
    Input::new("installationPath"),
    Input::new("performMultiLevelLookup"),
];

pub const TASKS: &[Task] = &[
    Task::new("UsePythonVersion", &[0], python)
        .described("Makes a virtual environment for the job from a matching Python or PyPy.")
        .taking(&[USE_PYTHON_VERSION_INPUTS]),
    Task::new("NodeTool", &[0], node)
        .described("Puts a matching Node.js on the PATH.")
        .taking(&[NODE_TOOL_INPUTS, NODE_DOWNLOAD_INPUTS]),
    Task::new("UseNode", &[1], node)
        .described("As NodeTool.")
        .taking(&[&[Input::new("version").aliases(&["versionSpec"]).default("10.x")], NODE_DOWNLOAD_INPUTS]),
    Task::new("UseRubyVersion", &[0], ruby)
        .described("Puts a matching Ruby on the PATH.")
        .taking(&[USE_RUBY_VERSION_INPUTS]),
    Task::new("GoTool", &[0], go).described("Puts a matching Go on the PATH.").taking(&[GO_TOOL_INPUTS]),
    Task::new("JavaToolInstaller", &[0, 1], java)
        .described("Sets `JAVA_HOME` to a matching JDK, or to one from an archive.")
        .taking(&[JAVA_TOOL_INSTALLER_INPUTS]),
    Task::new("UseDotNet", &[2], dotnet)
        .described("Adds a matching SDK or runtime to the job's own .NET.")
        .taking(&[DOTNET_INSTALL_INPUTS, USE_DOTNET_INPUTS]),
    Task::new("DotNetCoreInstaller", &[0], dotnet)
        .described("As UseDotNet.")
        .taking(&[DOTNET_INSTALL_INPUTS, &[Input::new("version").default("1.0.4")]]),
    Task::new("DotNetCoreInstaller", &[1], dotnet)
        .described("As UseDotNet.")
        .taking(&[DOTNET_INSTALL_INPUTS, &[Input::new("version").default("2.2.x")]]),
];

const USE_PYTHON_VERSION_INPUTS: &[Input] = &[
    Input::new("versionSpec").default("3.x"),
    Input::new("addToPath").default("true"),
    Input::new("architecture").default("x64"),
    Input::new("disableDownloadFromRegistry"),
    Input::new("allowUnstable"),
    Input::new("githubToken"),
];

const NODE_TOOL_INPUTS: &[Input] = &[
    Input::new("versionSource").default("spec"),
    Input::new("versionSpec").default("6.x"),
    Input::new("versionFilePath"),
];

const USE_RUBY_VERSION_INPUTS: &[Input] =
    &[Input::new("versionSpec").default(">= 2.4"), Input::new("addToPath").default("true")];

const GO_TOOL_INPUTS: &[Input] =
    &[Input::new("version").default("1.10"), Input::new("goPath"), Input::new("goBin"), Input::new("goDownloadUrl")];

const JAVA_TOOL_INSTALLER_INPUTS: &[Input] = &[
    Input::new("versionSpec").default("8"),
    Input::new("jdkArchitectureOption"),
    Input::new("jdkSourceOption"),
    Input::new("jdkFile"),
    Input::new("jdkDestinationDirectory"),
    Input::new("cleanDestinationDirectory").default("true"),
    Input::new("createExtractDirectory").default("true"),
    Input::new("azureResourceManagerEndpoint"),
    Input::new("azureStorageAccountName"),
    Input::new("azureContainerName"),
    Input::new("azureCommonVirtualFile"),
    Input::new("azureResourceGroupName"),
];

const USE_DOTNET_INPUTS: &[Input] = &[
    Input::new("version"),
    Input::new("useGlobalJson"),
    Input::new("workingDirectory"),
    Input::new("vsVersion"),
    Input::new("checkForExistingVersion"),
    Input::new("requestTimeout"),
];

fn python(step: &mut Step<'_>) -> TaskResult {
    if step.inputs.is("architecture", "x86") {
        return Err(TaskError::failed("`architecture: x86` is not supported"));
    }
    let wanted = step.inputs.required("versionSpec")?.to_lowercase();
    let found = match wanted.strip_prefix("pypy") {
        Some("") => step.provide(&kinds::PYPY, "3")?,
        Some(version) => step.provide(&kinds::PYPY, version.trim_start_matches('-'))?,
        None => step.provide(&kinds::PYTHON, &wanted)?,
    };
    let mut home = found.path.resolve("../..");
    if found.version.major >= 3 {
        home = step.temporary("-python");
        // The cache's own packages are only pip's. With them in sight, `pip install --user` works as on Azure.
        let is_in_tool_cache = step.lease()?.tools().relative(&found.path).is_some();
        step.tool(argv![found.path, "-m", "venv", ..is_in_tool_cache.then_some("--system-site-packages"), home], "/")?;
    }
    if step.inputs.flag("addToPath") {
        let packages = step.temporary("-python-user");
        step.set_variable("PYTHONUSERBASE", &packages);
        step.job.prepend_path(&packages.join("bin"));
        step.job.prepend_path(&home.join("bin"));
    }
    step.set_output("pythonLocation", &home);
    Ok(())
}

/// Puts the program's folder on the PATH unless the PATH leads there already: `/usr/bin` in front would hide much else.
fn put_on_path(step: &mut Step<'_>, program: &MachinePath) -> TaskResult {
    if step.which(program.name())?.as_deref() != Some(program.as_str()) {
        step.job.prepend_path(&program.parent());
    }
    Ok(())
}

fn node(step: &mut Step<'_>) -> TaskResult {
    let range = if step.inputs.is("versionSource", "fromFile") {
        step.read_text(&step.required_path("versionFilePath")?)?.trim().to_string()
    } else {
        step.inputs.required("versionSpec")?.into()
    };
    let found = step.provide(&kinds::NODE, &range)?;
    put_on_path(step, &found.path)?;
    let packages = step.temporary("-npm");
    step.worker()?.create_folders(vec![packages.join("lib").into()])?;
    step.set_variable("NPM_CONFIG_PREFIX", &packages);
    step.job.prepend_path(&packages.join("bin"));
    Ok(())
}

fn ruby(step: &mut Step<'_>) -> TaskResult {
    let found = step.provide(&kinds::RUBY, step.inputs.required("versionSpec")?)?;
    if step.inputs.flag("addToPath") {
        put_on_path(step, &found.path)?;
        let gems = step.temporary("-gems");
        step.set_variable("GEM_HOME", &gems);
        step.job.prepend_path(&gems.join("bin"));
    }
    step.set_output("rubyLocation", &found.path.parent());
    Ok(())
}

fn go(step: &mut Step<'_>) -> TaskResult {
    let root = step.provide(&kinds::GO, step.inputs.required("version")?)?.path;
    // conda keeps the program beside the root, not in it.
    let inside = step.kind_of(&root.join("bin/go"))?.is_some();
    step.job.prepend_path(&root.resolve(if inside { "bin" } else { "../bin" }));
    step.set_variable("GOROOT", &root);
    for (variable, input) in [("GOPATH", "goPath"), ("GOBIN", "goBin")] {
        if let Some(folder) = step.inputs.optional(input).map(String::from) {
            step.set_variable(variable, &folder);
        }
    }
    Ok(())
}

/// `JAVA_HOME` for a version written as `11` or as `1.11`.
pub fn java_home(step: &mut Step<'_>, version: &str) -> TaskResult<MachinePath> {
    Ok(step.provide(&kinds::JAVA, version.strip_prefix("1.").unwrap_or(version))?.path)
}

fn java(step: &mut Step<'_>) -> TaskResult {
    let version = step.inputs.required("versionSpec")?.to_string();
    let home = if step.inputs.is("jdkSourceOption", "LocalDirectory") {
        let file = step.file_of("jdkFile")?;
        let folder = step.temporary("-jdk");
        pipewright_archive::extract(step.worker()?, &file, &folder, &Default::default(), step.job.cancel())?;
        let compiler = step.find_files(&folder, "**/bin/javac")?.pop();
        let compiler = compiler.ok_or_else(|| TaskError::failed(format!("{file} holds no JDK")))?;
        compiler.resolve("../..")
    } else {
        java_home(step, &version)?
    };
    let architecture = step.inputs.optional("jdkArchitectureOption").unwrap_or("x64").to_uppercase();
    step.set_variable("JAVA_HOME", &home);
    step.set_variable(&format!("JAVA_HOME_{version}_{architecture}"), &home);
    step.job.prepend_path(&home.join("bin"));
    Ok(())
}

/// `dotnet` takes the newest SDK in its root. So the job gets a root of its own, with links to just the SDKs asked for.
const LINK_DOTNET: &str = r#"
    set -e; cd "$1"; mkdir -p "$2"; [ -e "$2/dotnet" ] || cp dotnet "$2/"
    for part in host/fxr/* shared/*/* packs/*/* sdk-manifests/* templates/* "sdk/$3"; do
        if [ -d "$part" ] && [ ! -e "$2/$part" ]; then mkdir -p "$2/${part%/*}"; ln -s "$1/$part" "$2/$part"; fi
    done"#;

fn dotnet(step: &mut Step<'_>) -> TaskResult {
    let sdk = step.inputs.choice("packageType", &["sdk", "runtime"])? == "sdk";
    let ranges = if sdk && step.inputs.flag("useGlobalJson") {
        versions_in_global_json(step)?
    } else {
        vec![step.inputs.required("version")?.into()]
    };
    let root = step.temporary_folder().join("dotnet");
    for range in ranges {
        let found = step.provide(if sdk { &kinds::DOTNET_SDK } else { &kinds::DOTNET_RUNTIME }, &range)?;
        let version = if sdk { found.version.to_string() } else { "none".into() };
        step.execute(Process::new(argv!["sh", "-c", LINK_DOTNET, "sh", found.path, root, version], "/"))?;
    }
    step.set_variable("DOTNET_ROOT", &root);
    step.job.prepend_path(&root);
    Ok(())
}

fn versions_in_global_json(step: &Step<'_>) -> TaskResult<Vec<String>> {
    let mut versions = Vec::new();
    for file in step.find_files(&step.path("workingDirectory"), "**/global.json")? {
        let text = step.read_text(&file)?;
        let json: serde_json::Value =
            json5::from_str(&text).map_err(|error| TaskError::failed(format!("{file}: {error}")))?;
        versions.extend(json["sdk"]["version"].as_str().map(String::from));
    }
    if versions.is_empty() { Err(TaskError::failed("no global.json names an SDK version")) } else { Ok(versions) }
}
