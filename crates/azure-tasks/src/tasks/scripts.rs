//! Running a script with bash or PowerShell.

use pipewright_engine::steps::{REPLACEMENT_SHELL, replacement_environment};
use pipewright_engine::{EntryKind, Process};
use pipewright_model::{MachinePath, Os};

use crate::Task;
use crate::arguments::{argv, quote, split};
use crate::error::{TaskError, TaskResult};
use crate::inputs::Input;
use crate::step::Step;

pub const TASKS: &[Task] = &[
    Task::new("CmdLine", &[2], command_line)
        .described("The `script` step: runs its text with bash.")
        .taking(&[CMD_LINE_V2_INPUTS]),
    Task::new("CmdLine", &[1], program).described("Runs one program.").taking(&[CMD_LINE_V1_INPUTS]),
    Task::new("Bash", &[3], bash).described("The `bash` step, or a script file.").taking(&[BASH_INPUTS]),
    Task::new("ShellScript", &[2], shell_script)
        .described("Runs a script file with bash, in the script's folder.")
        .taking(&[SHELL_SCRIPT_INPUTS]),
    Task::new("PowerShell", &[2], powershell)
        .described("The `pwsh` and `powershell` steps. Needs `pwsh`.")
        .taking(&[POWERSHELL_V2_INPUTS]),
    Task::new("PowerShell", &[1], old_powershell).described("Runs with `pwsh`.").taking(&[POWERSHELL_V1_INPUTS]),
];

const CMD_LINE_V2_INPUTS: &[Input] =
    &[Input::new("script"), Input::new("workingDirectory"), Input::new("failOnStderr")];

const CMD_LINE_V1_INPUTS: &[Input] =
    &[Input::new("filename"), Input::new("arguments"), Input::new("workingFolder"), Input::new("failOnStandardError")];

const BASH_INPUTS: &[Input] = &[
    Input::new("targetType").default("filePath"),
    Input::new("filePath"),
    Input::new("arguments"),
    Input::new("script"),
    Input::new("workingDirectory"),
    Input::new("failOnStderr"),
    Input::new("bashEnvValue"),
    Input::new("noProfile"),
    Input::new("noRc"),
];

const SHELL_SCRIPT_INPUTS: &[Input] = &[
    Input::new("scriptPath"),
    Input::new("args"),
    Input::new("disableAutoCwd"),
    Input::new("cwd"),
    Input::new("failOnStandardError"),
];

const POWERSHELL_V2_INPUTS: &[Input] = &[
    Input::new("targetType").default("filePath"),
    Input::new("filePath"),
    Input::new("arguments"),
    Input::new("script"),
    Input::new("errorActionPreference").default("stop"),
    Input::new("warningPreference").default("default"),
    Input::new("informationPreference").default("default"),
    Input::new("verbosePreference").default("default"),
    Input::new("debugPreference").default("default"),
    Input::new("progressPreference").default("silentlyContinue"),
    Input::new("failOnStderr"),
    Input::new("showWarnings"),
    Input::new("ignoreLASTEXITCODE"),
    Input::new("pwsh"),
    Input::new("workingDirectory"),
    Input::new("runScriptInSeparateScope"),
];

const POWERSHELL_V1_INPUTS: &[Input] = &[
    Input::new("scriptType").default("filePath"),
    Input::new("scriptName"),
    Input::new("arguments"),
    Input::new("workingFolder"),
    Input::new("inlineScript"),
    Input::new("failOnStandardError").default("true"),
];

/// A process that runs `text` from a file, as `interpreter… FILE`.
pub fn with_script(
    step: &Step<'_>,
    interpreter: &[&str],
    ending: &str,
    text: String,
    folder: &str,
) -> TaskResult<Process> {
    let file = step.script_file(ending, text);
    Ok(Process { files: vec![file.clone()], ..step.process(argv![..interpreter, file.path], folder)? })
}

pub fn existing_file(step: &Step<'_>, input: &str) -> TaskResult<MachinePath> {
    let path = step.required_path(input)?;
    match step.kind_of(&path)? {
        Some(EntryKind::File) => Ok(path),
        _ => Err(TaskError::failed(format!("the input `{input}` names {path}, which is not a file"))),
    }
}

fn command_line(step: &mut Step<'_>) -> TaskResult {
    let script = step.inputs.text("script").to_string();
    let folder = step.path("workingDirectory");
    let process = match step.worker()?.machine_info().os {
        Os::Windows => with_script(step, &["cmd.exe", "/D", "/C"], ".cmd", format!("@echo off\r\n{script}"), &folder),
        _ => with_script(step, &["bash", "--noprofile", "--norc"], ".sh", script, &folder),
    }?;
    step.execute(Process { split_stderr: step.inputs.flag("failOnStderr"), ..process })
}

fn program(step: &mut Step<'_>) -> TaskResult {
    let argv = argv![step.inputs.required("filename")?, ..split(step.inputs.text("arguments"))];
    let process = step.process(argv, &step.path("workingFolder"))?;
    step.execute(Process { split_stderr: step.inputs.flag("failOnStandardError"), ..process })
}

fn bash(step: &mut Step<'_>) -> TaskResult {
    let text = if step.inputs.is("targetType", "filePath") {
        // The shell splits and expands the arguments.
        format!("exec bash {} {}", quote(&existing_file(step, "filePath")?), step.inputs.text("arguments"))
    } else {
        step.inputs.text("script").into()
    };
    let mut process = with_script(step, &["bash"], ".sh", text, &step.path("workingDirectory"))?;
    if let Some(file) = step.inputs.optional("bashEnvValue") {
        process.set_env("BASH_ENV", file);
    }
    step.execute(Process { split_stderr: step.inputs.flag("failOnStderr"), ..process })
}

fn shell_script(step: &mut Step<'_>) -> TaskResult {
    let script = existing_file(step, "scriptPath")?;
    let own_folder = step.inputs.optional("cwd").is_none() && !step.inputs.flag("disableAutoCwd");
    let folder = if own_folder { script.parent() } else { step.path("cwd") };
    let process = step.process(argv!["bash", script, ..split(step.inputs.text("args"))], &folder)?;
    step.execute(Process { split_stderr: step.inputs.flag("failOnStandardError"), ..process })
}

/// Runs the user's script in a task's place, with the task's inputs as `INPUT_NAME`.
pub fn replacement(step: &mut Step<'_>, script: &str) -> TaskResult {
    let mut process = with_script(step, &REPLACEMENT_SHELL, ".sh", script.into(), &step.default_folder())?;
    for (name, value) in replacement_environment(&step.inputs.given) {
        process.set_env(name, value);
    }
    step.execute(process)
}

fn powershell_string(text: &str) -> String {
    // PowerShell takes typographic quotes for plain ones.
    let doubled = text.chars().flat_map(|c| std::iter::repeat_n(c, if "'‘’‚‛".contains(c) { 2 } else { 1 }));
    format!("'{}'", doubled.collect::<String>())
}

pub fn powershell_call(operator: char, file: &str, arguments: &str) -> String {
    format!("{operator} {} {arguments}", powershell_string(file))
}

/// A process for `lines`, which ends with the exit code of the last program that it ran unless that is `ignored`.
pub fn powershell_process(step: &Step<'_>, mut lines: Vec<String>, ignored: bool, folder: &str) -> TaskResult<Process> {
    if !ignored {
        lines.push("if (Test-Path -LiteralPath variable:\\LASTEXITCODE) { exit $LASTEXITCODE }".into());
    }
    let file = step.script_file(".ps1", format!("\u{feff}{}\n", lines.join("\n")));
    let argv =
        argv!["pwsh", "-NoLogo", "-NoProfile", "-NonInteractive", "-Command", powershell_call('.', &file.path, "")];
    Ok(Process { files: vec![file], ..step.process(argv, folder)? })
}

pub fn preference(step: &Step<'_>, variable: &str, input: &str) -> TaskResult<Option<String>> {
    let choice = step.inputs.choice(input, &["Default", "Stop", "Continue", "SilentlyContinue"])?;
    Ok((choice != "Default").then(|| format!("${variable}Preference = '{choice}'")))
}

fn powershell(step: &mut Step<'_>) -> TaskResult {
    let mut lines = Vec::new();
    for variable in ["ErrorAction", "Warning", "Information", "Verbose", "Debug", "Progress"] {
        lines.extend(preference(step, variable, &format!("{variable}Preference"))?);
    }
    let mut body = step.inputs.text("script").to_string();
    if step.inputs.is("targetType", "filePath") {
        let operator = if step.inputs.flag("runScriptInSeparateScope") { '&' } else { '.' };
        body = powershell_call(operator, &existing_file(step, "filePath")?, step.inputs.text("arguments"));
    }
    if step.inputs.flag("showWarnings") {
        body = format!(
            ". {{\n{body}\n}} 3>&1 | ForEach-Object {{ if ($_ -is [Management.Automation.WarningRecord]) \
             {{ \"##vso[task.logissue type=warning]$_\" }} else {{ $_ }} }}"
        );
    }
    lines.push(body);
    let process =
        powershell_process(step, lines, step.inputs.flag("ignoreLASTEXITCODE"), &step.path("workingDirectory"))?;
    step.execute(Process { split_stderr: step.inputs.flag("failOnStderr"), ..process })
}

fn old_powershell(step: &mut Step<'_>) -> TaskResult {
    let mut body = step.inputs.text("inlineScript").to_string();
    let mut folder = step.path("workingFolder");
    if step.inputs.is("scriptType", "filePath") {
        let script = existing_file(step, "scriptName")?;
        body = powershell_call('.', &script, step.inputs.text("arguments"));
        if step.inputs.optional("workingFolder").is_none() {
            folder = script.parent();
        }
    }
    let process = powershell_process(step, vec![body], false, &folder)?;
    step.execute(Process { split_stderr: step.inputs.flag("failOnStandardError"), ..process })
}
