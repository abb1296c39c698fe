//! The step `xvnc`, which gives its body a virtual X display. Nobody watches it here, so Xvfb stands in for Xvnc.

use pipewright_groovy::Result;
use pipewright_model::NoteKind;

use super::{StepCall, shell};
use crate::results::abort;

/// Prints the server's process id, and then the display's number, which Xvfb writes once it is ready.
const START: &str = r#"command -v Xvfb >/dev/null || exit 0
mkdir -p "$1" && mkfifo "$1/display" || exit
Xvfb -displayfd 3 -nolisten tcp -screen 0 1280x1024x24 3>"$1/display" </dev/null >/dev/null 2>&1 &
echo $!
head -n 1 "$1/display""#;

pub fn with_display(call: &mut StepCall) -> Result {
    // A dry run has no machine on which to start the server.
    if call.scope.build.mode.run().is_none() {
        return call.run_body();
    }
    let process = shell::process(&call.scope, ["sh", "-c", START, "sh", &call.scope.scratch()?]);
    let started = shell::execute(call, process, true)?.stdout;
    let (process_id, display) = match started.lines().collect::<Vec<_>>()[..] {
        [process_id, display] => (process_id, display),
        [] => {
            call.scope.build.note(NoteKind::Notice, "Xvfb is not installed, so the body of `xvnc` has no display");
            return call.run_body();
        }
        _ => return Err(abort("Xvfb did not start")),
    };
    if let Ok(id) = process_id.parse() {
        call.scope.lease()?.disregard_process(id);
    }
    let result = call.run_body_in(call.scope.with_variables([("DISPLAY", format!(":{display}"))]));
    let stop = shell::process(&call.scope, ["sh", "-c", r#"kill "$1""#, "sh", process_id]);
    let stopped = shell::execute(call, stop, false);
    result.and_then(|value| stopped.map(|_| value))
}
