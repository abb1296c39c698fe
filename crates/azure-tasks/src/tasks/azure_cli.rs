//! Tasks that act on an Azure subscription, as the user who is signed in to `az`.

use std::path::PathBuf;

use pipewright_config::Settings;
use pipewright_engine::Process;
use pipewright_model::MachinePath;

use super::connections::unconfigured;
use super::scripts::{existing_file, powershell_call, powershell_process, preference, with_script};
use crate::Task;
use crate::arguments::{argv, split};
use crate::error::{TaskError, TaskResult};
use crate::inputs::{Input, Inputs};
use crate::step::Step;

pub const TASKS: &[Task] = &[
    Task::new("AzureCLI", &[1, 2, 3], script)
        .described("Recorded unless its connection is configured; then runs its script under your own `az` login.")
        .recorded_when(without_subscription)
        .taking(&[AZURE_CLI_INPUTS]),
    Task::new("AzureKeyVault", &[1, 2], key_vault)
        .described("Recorded unless its connection is configured; then reads secrets under your own `az` login.")
        .recorded_when(without_subscription)
        .taking(&[AZURE_KEY_VAULT_INPUTS]),
];

const AZURE_CLI_INPUTS: &[Input] = &[
    Input::new("connectedServiceNameARM").aliases(&["azureSubscription"]),
    Input::new("connectionType"),
    Input::new("azureDevOpsServiceConnection"),
    Input::new("scriptType").default("bash"),
    Input::new("scriptLocation").default("scriptPath"),
    Input::new("scriptPath"),
    Input::new("inlineScript"),
    Input::new("scriptArguments").aliases(&["args", "arguments"]),
    Input::new("powerShellErrorActionPreference").default("stop"),
    Input::new("addSpnToEnvironment"),
    Input::new("useGlobalConfig"),
    Input::new("cwd").aliases(&["workingDirectory"]),
    Input::new("failOnStandardError"),
    Input::new("powerShellIgnoreLASTEXITCODE"),
    Input::new("visibleAzLogin"),
    Input::new("allowNoSubscriptions"),
    Input::new("keepAzSessionActive"),
];

const AZURE_KEY_VAULT_INPUTS: &[Input] = &[
    Input::new("ConnectedServiceName").aliases(&["azureSubscription"]),
    Input::new("KeyVaultName"),
    Input::new("SecretsFilter").default("*"),
    Input::new("RunAsPreJob"),
];

fn without_subscription(inputs: &Inputs, settings: &Settings) -> Option<String> {
    unconfigured(settings, [inputs.text("azureSubscription")])
}

/// Calls `act` with a folder that holds a copy of the user's login. A copy reaches any back end, and what a script
/// selects or signs out of is not the user's own.
fn signed_in(step: &mut Step<'_>, act: impl FnOnce(&mut Step<'_>, &str) -> TaskResult) -> TaskResult {
    let connection = step.connection(step.inputs.text("azureSubscription"))?;
    let login_copy = step.temporary("-az");
    let sign_in_and_act = || {
        copy_login(step, &login_copy)?;
        if let Some(subscription) = &connection.subscription {
            step.execute(az(step, &login_copy, argv!["account", "set", "--subscription", subscription])?)?;
        }
        act(step, &login_copy)
    };
    let result = sign_in_and_act();
    // The copy holds tokens, so it is removed after a failure too.
    step.worker()?.remove(vec![login_copy.into()])?;
    result
}

/// Copies the files of the user's `az` login, if there is one, to a folder on the job's machine.
fn copy_login(step: &Step<'_>, destination: &MachinePath) -> TaskResult {
    let source = match std::env::var_os("AZURE_CONFIG_DIR") {
        Some(folder) => PathBuf::from(folder),
        None => std::env::home_dir().map(|home| home.join(".azure")).unwrap_or_default(),
    };
    let Ok(entries) = std::fs::read_dir(source) else { return Ok(()) };
    for entry in entries.flatten() {
        if entry.path().is_file() {
            let copy = destination.join(entry.file_name().to_string_lossy());
            step.worker()?.write_file(&copy, &std::fs::read(entry.path())?, Some(0o600))?;
        }
    }
    Ok(())
}

fn az(step: &Step<'_>, login: &str, words: Vec<String>) -> TaskResult<Process> {
    let mut process = step.process(argv!["az", ..words], "/")?;
    process.set_env("AZURE_CONFIG_DIR", login);
    Ok(process)
}

fn script(step: &mut Step<'_>) -> TaskResult {
    if step.inputs.flag("addSpnToEnvironment") {
        step.warn("`addSpnToEnvironment` is not supported: the script runs as you, with no service principal");
    }
    let is_file = step.inputs.is("scriptLocation", "scriptPath");
    let file = if is_file { Some(existing_file(step, "scriptPath")?) } else { None };
    let folder = match &file {
        Some(file) if step.inputs.optional("cwd").is_none() => file.parent(),
        _ => step.path("cwd"),
    };
    let text = step.inputs.text("inlineScript").to_string();
    let arguments = step.inputs.text("arguments");
    let mut process = match (step.inputs.choice("scriptType", &["bash", "pscore", "ps", "batch"])?, file) {
        ("batch", _) => return Err(TaskError::failed("`scriptType: batch` needs Windows")),
        ("bash", file) => {
            let mut process = match file {
                Some(file) => step.process(["bash", &file], &folder)?,
                None => with_script(step, &["bash"], ".sh", text, &folder)?,
            };
            process.argv.extend(split(arguments));
            process
        }
        (_, file) => {
            let inline = step.script_file("-inline.ps1", format!("\u{feff}{text}"));
            let call = powershell_call('.', file.as_deref().unwrap_or(&inline.path), arguments);
            let lines = argv![..preference(step, "ErrorAction", "powerShellErrorActionPreference")?, call];
            let mut process =
                powershell_process(step, lines, step.inputs.flag("powerShellIgnoreLASTEXITCODE"), &folder)?;
            process.files.push(inline);
            process
        }
    };
    process.split_stderr = step.inputs.flag("failOnStandardError");
    signed_in(step, |step, login| {
        process.set_env("AZURE_CONFIG_DIR", login);
        step.execute(process)
    })
}

fn key_vault(step: &mut Step<'_>) -> TaskResult {
    let vault = step.inputs.required("KeyVaultName")?.to_string();
    if step.inputs.flag("RunAsPreJob") {
        step.warn("`RunAsPreJob` is not supported: the secrets are set from this step on");
    }
    signed_in(step, |step, login| {
        let query = |step: &Step<'_>, words: Vec<String>| {
            let arguments = argv!["keyvault", "secret", ..words, "--vault-name", vault, "--output", "json"];
            let answer = step.capture(az(step, login, arguments)?)?;
            serde_json::from_str::<serde_json::Value>(&answer)
                .map_err(|_| TaskError::failed("az did not answer in JSON"))
        };
        let mut names = argv![..step.inputs.list("SecretsFilter", &[','])];
        if names.iter().any(|name| name == "*") {
            let listed = query(step, argv!["list"])?;
            let enabled =
                listed.as_array().into_iter().flatten().filter(|secret| secret["attributes"]["enabled"] != false);
            names = argv![..enabled.filter_map(|secret| secret["name"].as_str())];
        }
        for name in names {
            let secret = query(step, argv!["show", "--name", name])?;
            step.set_secret(&name, secret["value"].as_str().unwrap_or_default());
            step.say(&format!("Read the secret {name}"));
        }
        Ok(())
    })
}
