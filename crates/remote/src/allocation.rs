//! Releasing what a scheduler has allocated, however this process ends.

use std::io::Write;
use std::process::{Child, Command};

use pipewright_model::MachineError;

use crate::bootstrap;

/// The watcher's script. If its stdin closes before a line arrives, it runs its arguments as a command. Even `kill -9`
/// of this process closes that stdin. The command is killed after a minute, in case the scheduler never answers.
const WATCHER_SCRIPT: &str = r#"
    read -r _ && exit
    exec >/dev/null 2>&1
    "$@" & command=$!
    (seconds=0; while sleep 1 && kill -0 $command; do [ $((seconds += 1)) -lt 60 ] || kill $command; done) &
    wait $command
"#;

/// A Slurm or Kubernetes job, held by a watcher process. Dropping it releases the job, without waiting for the
/// scheduler's answer.
pub struct Allocation {
    /// This is `None` only while the allocation is being dropped.
    watcher: Option<Child>,
}

impl Allocation {
    /// Starts a watcher that runs the command `release` when the allocation is dropped or this process dies.
    pub(crate) fn released_by(release: &Command) -> Result<Self, MachineError> {
        let mut watcher = Command::new("sh");
        watcher.args(["-c", WATCHER_SCRIPT, "sh"]).arg(release.get_program()).args(release.get_args());
        let started = bootstrap::spawn(watcher)?;
        Ok(Self { watcher: Some(started.child) })
    }

    /// Ends the watcher without running its command, for an allocation that is sure to end by itself.
    pub(crate) fn disarm(mut self) {
        if let Some(input) = self.watcher.as_mut().and_then(|watcher| watcher.stdin.as_mut()) {
            let _ = input.write_all(b"\n");
        }
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(mut watcher) = self.watcher.take() {
            drop(watcher.stdin.take());
            let _ = std::thread::Builder::new().spawn(move || watcher.wait());
        }
    }
}
