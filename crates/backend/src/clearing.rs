//! Removing an ended job's folder while the run goes on.

use std::thread::JoinHandle;

use parking_lot::Mutex;

use crate::MachineError;

type Cleared = Result<(), MachineError>;

#[derive(Default)]
pub struct Clearing(Mutex<Option<JoinHandle<Cleared>>>);

impl Clearing {
    /// One folder at a time goes in the background, so that they cannot pile up. An error may be the previous one's.
    pub fn start(&self, remove: impl FnOnce() -> Cleared + Send + 'static) -> Cleared {
        let mut latest = self.0.lock();
        if latest.as_ref().is_some_and(|latest| !latest.is_finished()) {
            drop(latest);
            return remove();
        }
        outcome(latest.replace(std::thread::Builder::new().spawn(remove)?))
    }

    pub fn finish(&self) -> Cleared {
        outcome(self.0.lock().take())
    }
}

fn outcome(removal: Option<JoinHandle<Cleared>>) -> Cleared {
    removal.map_or(Ok(()), |it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
}
