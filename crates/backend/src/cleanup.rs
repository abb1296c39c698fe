//! Removing a finished job's folder in the background while the run goes on.

use std::thread::JoinHandle;

use parking_lot::Mutex;

use crate::MachineError;

type RemovalResult = Result<(), MachineError>;

#[derive(Default)]
pub struct BackgroundCleanup {
    latest: Mutex<Option<JoinHandle<RemovalResult>>>,
}

impl BackgroundCleanup {
    /// Runs `remove` in the background. If the previous removal is still running, this one runs in the foreground, so
    /// that folders cannot pile up. An error may be that of the previous removal.
    pub fn start(&self, remove: impl FnOnce() -> RemovalResult + Send + 'static) -> RemovalResult {
        let mut latest = self.latest.lock();
        if latest.as_ref().is_some_and(|latest| !latest.is_finished()) {
            drop(latest);
            return remove();
        }
        let thread = std::thread::Builder::new().spawn(remove)?;
        let previous = latest.replace(thread);
        join(previous)
    }

    /// Waits for the removal that is still running, if there is one.
    pub fn finish(&self) -> RemovalResult {
        let mut latest = self.latest.lock();
        join(latest.take())
    }
}

fn join(removal: Option<JoinHandle<RemovalResult>>) -> RemovalResult {
    let Some(thread) = removal else { return Ok(()) };
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
