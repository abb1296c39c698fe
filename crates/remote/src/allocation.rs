//! Giving back what a scheduler has granted, however this process ends.

use std::io::Write;
use std::process::{Child, Command};

use pipewright_model::MachineError;

use crate::bootstrap;

/// Runs its arguments when its input closes with no line in it. `kill -9` of this process closes it too. They get a
/// minute, in case the scheduler never answers.
const ON_CLOSE: &str = r#"
    read -r _ && exit
    exec >/dev/null 2>&1
    "$@" & command=$!
    (seconds=0; while sleep 1 && kill -0 $command; do [ $((seconds += 1)) -lt 60 ] || kill $command; done) &
    wait $command
"#;

/// Dropping it gives the allocation back, without waiting for the scheduler's answer.
pub struct Allocation(Option<Child>);

impl Allocation {
    pub(crate) fn ended_by(give_back: &Command) -> Result<Self, MachineError> {
        let mut watcher = Command::new("sh");
        watcher.args(["-c", ON_CLOSE, "sh"]).arg(give_back.get_program()).args(give_back.get_args());
        bootstrap::spawn(watcher).map(|started| Self(Some(started.child)))
    }

    /// For an allocation that will now end by itself.
    pub(crate) fn forget(mut self) {
        if let Some(input) = self.0.as_mut().and_then(|watcher| watcher.stdin.as_mut()) {
            let _ = input.write_all(b"\n");
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(mut watcher) = self.0.take() {
            drop(watcher.stdin.take());
            let _ = std::thread::Builder::new().spawn(move || watcher.wait());
        }
    }
}
