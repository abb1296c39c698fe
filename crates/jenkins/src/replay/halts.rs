//! Stopping at a step for the user, and what a shell then finds.

use std::sync::atomic::Ordering::Relaxed;

use pipewright_engine::{DebugChoice, Process, Scene, ScriptFile};
use pipewright_groovy::{Result, Value};
use pipewright_model::Outcome;

use crate::faults;
use crate::results::{self, Status};
use crate::steps::StepCall;

/// Does `work`, as often as the user at the debug prompt wants. A failure is marked for a later shell.
pub fn attended(call: &mut StepCall, work: &dyn Fn(&mut StepCall) -> Result) -> Result {
    let scope = call.scope.clone();
    let (Ok(lease), Some(node)) = (scope.lease(), call.node.clone()) else { return work(call) };
    let halt = |call: &mut StepCall, failure: Option<&str>| {
        let scene = node.run().debugger().map(|_| scene(call))?;
        call.vm.waiting(|| lease.halt(&node, failure, &scene, node.run().cancel()))
    };
    let skip = |call: &StepCall| {
        node.finish(Outcome::Omitted, Some("skipped at the debug prompt"));
        let wanted = [("returnStatus", 0.into()), ("returnStdout", "".into())];
        Ok(wanted.into_iter().find(|(flag, _)| call.flag(flag, false)).map_or(Value::Null, |(_, value)| value))
    };
    // A stage's name stands for its first step.
    let is_first_step = !scope.job.has_stepped.swap(true, Relaxed);
    let mut names = vec![call.name, node.name()];
    if is_first_step {
        names.push(&scope.job.name);
    }
    if node.run().debugger().is_some_and(|debugger| debugger.breaks_at(&names)) {
        match halt(call, None) {
            Some(DebugChoice::Skip) => return skip(call),
            Some(DebugChoice::Abort) => _ = scope.interrupts.token()?,
            Some(DebugChoice::Run) | None => {}
        }
    }
    loop {
        let thrown = &match work(call) {
            Ok(value) => return Ok(value),
            Err(thrown) if lease.is_lost() && results::is_abort(&thrown) => return Err(faults::marked(thrown)),
            Err(thrown) => thrown,
        };
        let failure = results::summary(thrown);
        let has_failed = !thrown.is_halt() && Status::after(thrown) == Status::Failure;
        match has_failed.then(|| halt(call, Some(&failure))).flatten() {
            Some(DebugChoice::Run) => node.line(&format!("{failure}; run again from the debug prompt")),
            Some(DebugChoice::Skip) => return skip(call),
            Some(DebugChoice::Abort) | None => {
                mark_failure(call);
                return Err(thrown.clone());
            }
        }
    }
}

pub fn mark_failure(call: &mut StepCall) {
    let scope = call.scope.clone();
    if let (Ok(lease), Some(node)) = (scope.lease(), call.node.clone())
        && !scope.strand.is_in_trouble()
    {
        lease.mark_failure(&node, scene(call));
    }
}

fn scene(call: &mut StepCall) -> Scene {
    let scope = call.scope.clone();
    let mut process = Process { env: scope.changes(), folder: scope.folder.clone(), ..Process::default() };
    if let (Ok(Some(text)), Ok(folder), "sh") = (call.text("script"), scope.scratch(), call.name) {
        let (path, shell) =
            (format!("{folder}/script.sh"), if text.starts_with("#!") { &[][..] } else { &["sh", "-xe"] });
        process.argv = shell.iter().map(|word| word.to_string()).chain([path.clone()]).collect();
        process.files.push(ScriptFile { path, text, mode: 0o755 });
    }
    Scene { process, target: scope.target }
}
