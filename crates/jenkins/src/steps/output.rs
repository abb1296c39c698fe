//! The steps that watch their body's output or its time: `tee` and `timeout`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pipewright_engine::{Cancel, Cause, Node, OutputListener};
use pipewright_groovy::{Result, Value};

use super::call::MAX_FILE_BYTES;
use super::{StepCall, run_action};
use crate::interrupts::Reason;
use crate::results::{self, abort};
use crate::scope::Scope;

/// The file is written when the body has ended, whether or not it has failed.
pub fn tee(call: &mut StepCall) -> Result {
    call.scope.agent()?;
    let output = Arc::new(Mutex::new(Vec::new()));
    let collected = output.clone();
    let listener: Arc<OutputListener> = Arc::new(move |bytes| {
        let mut collected = collected.lock();
        if collected.len() <= MAX_FILE_BYTES {
            collected.extend_from_slice(bytes);
        }
    });
    if let Some(job) = &call.scope.job.node {
        job.listen_to_output(&listener);
    }
    let result = call.run_body();
    drop(listener);
    let write_file = |call: &mut StepCall| {
        let path = call.path("file")?;
        let output = output.lock();
        if output.len() > MAX_FILE_BYTES {
            return Err(abort(format!(
                "`tee` keeps at most {} MiB; use the program `tee` for more",
                MAX_FILE_BYTES >> 20
            )));
        }
        call.write(&path, &output, None)
    };
    let written = run_action(call, &write_file, Value::Null);
    result.and_then(|value| written.map(|_| value))
}

pub fn timeout(call: &mut StepCall) -> Result {
    let duration = call.duration("MINUTES")?;
    let outer = call.scope.clone();
    // A build that is stopped in the debugger must not run out of time.
    let is_timed = outer.build.mode.run().is_some_and(|run| run.debugger().is_none());
    let limits_silence = call.flag("activity", false);
    let (interrupts, cancel) =
        outer.interrupts.within(Reason::Timeout, (is_timed && !limits_silence).then_some(duration))?;
    let mut run_body = || call.run_body_in(Scope { interrupts: interrupts.clone(), ..(*outer).clone() });
    let result = match &outer.job.node {
        Some(job) if is_timed && limits_silence => cancel_after_silence(job, duration, &cancel, run_body),
        _ => run_body(),
    };
    // Outside its block, a timeout is an ordinary failure, which `catchError` catches whatever it is told.
    if let Err(thrown) = &result
        && cancel.is_canceled()
        && !outer.interrupts.is_interrupted()
    {
        results::end_interruption(thrown);
    }
    result
}

/// Does `work`, and trips `cancel` if `job` prints nothing for as long as `limit`.
fn cancel_after_silence(job: &Node, limit: Duration, cancel: &Cancel, work: impl FnOnce() -> Result) -> Result {
    let last_output = Arc::new(Mutex::new(Instant::now()));
    let latest = last_output.clone();
    let listener: Arc<OutputListener> = Arc::new(move |_| *latest.lock() = Instant::now());
    job.listen_to_output(&listener);
    let watching = cancel.child(None);
    let time_left = || limit.saturating_sub(last_output.lock().elapsed());
    let watch = || {
        while watching.sleep(time_left()).is_ok() {
            if time_left().is_zero() {
                cancel.cancel_for(Cause::TimedOut);
            }
        }
    };
    std::thread::scope(|threads| {
        std::thread::Builder::new().spawn_scoped(threads, watch).map_err(abort)?;
        let result = work();
        watching.cancel();
        result
    })
}
