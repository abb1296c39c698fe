//! Steps that run a script.

use pipewright_backend::guard;
use pipewright_engine::{Process, ScriptFile};
use pipewright_groovy::{Result, Thrown, Value};
use pipewright_model::{Os, Placement};

use super::StepCall;
use crate::effects::exit_code;
use crate::results::{abort, unavailable};
use crate::scope::Scope;

pub fn process<S: Into<String>>(scope: &Scope, argv: impl IntoIterator<Item = S>) -> Process {
    Process { env: scope.changes(), ..Process::new(argv, &scope.folder) }
}

/// Gives the exit code and, if `capture`, the stdout.
pub fn execute(call: &mut StepCall, process: Process, capture: bool) -> Result<(i32, String)> {
    let target = call.scope.target;
    call.on_machine(|lease, node, cancel| {
        lease.worker().create_folders(vec![process.folder.clone()])?;
        match capture {
            true => lease.capture(process, target, node, cancel).and_then(|it| Ok((exit_code(it.exit)?, it.stdout))),
            false => Ok((exit_code(lease.run_logged(process, target, node, cancel)?)?, String::new())),
        }
    })
}

/// What a script step gives when it is not run.
pub fn nothing(call: &StepCall) -> Value {
    match (call.flag("returnStatus", false), call.flag("returnStdout", false)) {
        (true, _) => 0.into(),
        (_, true) => "".into(),
        _ => Value::Null,
    }
}

fn run_text(
    call: &mut StepCall,
    text: String,
    interpreter: &[&str],
    file: &str,
    inputs: Vec<(String, String)>,
) -> Result {
    if let Some(address) =
        guard::metadata_address(&text).filter(|_| !guard::allows_metadata(&call.scope.build.settings))
    {
        let fix = format!("skip the step, or add \"{}\" to `allow`", guard::METADATA_ADDRESS);
        return Err(Thrown::halt(format!(
            "this script names the cloud metadata address {address}, which gives out the machine's credentials; {fix}"
        )));
    }
    let path = format!("{}/{file}", call.scope.scratch()?);
    let mut process = process(&call.scope, interpreter.iter().copied().chain([path.as_str()]));
    process.files.push(ScriptFile { path, text, mode: 0o755 });
    inputs.into_iter().for_each(|(name, value)| process.set_env(name, value));
    let (wants_status, wants_stdout) = (call.flag("returnStatus", false), call.flag("returnStdout", false));
    match execute(call, process, wants_stdout && !wants_status)? {
        (code, _) if wants_status => Ok(code.into()),
        (0, stdout) => Ok(wants_stdout.then_some(stdout).into()),
        (code, _) => Err(abort(format!("script returned exit code {code}"))),
    }
}

pub fn run(call: &mut StepCall) -> Result {
    let (script, is_windows) = (call.required("script")?, call.scope.lease()?.worker().facts().os == Os::Windows);
    match call.name {
        "sh" if script.starts_with("#!") => run_text(call, script, &[], "script.sh", vec![]),
        "sh" => run_text(call, script, &["sh", "-xe"], "script.sh", vec![]),
        "bat" | "powershell" if !is_windows => Err(unavailable(format!("`{}` needs Windows", call.name))),
        "bat" => run_text(call, script, &["cmd", "/c", "call"], "script.bat", vec![]),
        shell => {
            let script = format!("$ErrorActionPreference = 'Stop'\n{script}\nexit $LASTEXITCODE\n");
            run_text(call, script, &[shell, "-NoProfile", "-NonInteractive", "-File"], "script.ps1", vec![])
        }
    }
}

/// Runs the user's own script in a step's place.
pub fn replacement(call: &mut StepCall, script: &str) -> Result {
    let variable = |name: &str| format!("INPUT_{}", name.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_"));
    let inputs = call.inputs()?.into_iter().map(|(name, value)| (variable(&name), value)).collect();
    let (scope, StepCall { vm, script: caller, name, args, node, .. }) = (call.scope.clone(), call);
    scope.on_some_node(vm, |vm| {
        let mut placed = StepCall::new(vm, caller, name, &super::table::UNKNOWN_STEP, &[Value::Map(args.clone())])?;
        placed.node = node.clone();
        run_text(&mut placed, script.into(), &["bash", "-e"], "script.sh", inputs)
    })
}

pub fn is_unix(call: &mut StepCall) -> Result {
    let agent = call.scope.agent()?;
    let os = match (&agent.lease, &agent.placement) {
        (Some(lease), _) => Some(lease.worker().facts().os),
        (None, Placement::Unavailable { .. }) => {
            agent.label.as_deref().and_then(|label| crate::labels::needs(label).os)
        }
        _ => Some(Os::HERE),
    };
    Ok((os != Some(Os::Windows)).into())
}
