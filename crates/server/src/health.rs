//! Whether the server can do its work, as `/healthz` tells it.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// A loop makes four rounds a second. One that has not completed any for this long has stopped.
const STALL_TIME: Duration = Duration::from_secs(15);

/// What keeps the server from writing its state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum StateProblem {
    #[error("the disk has less than its reserve of {reserve_mib} MiB free, so no run starts")]
    DiskFull { reserve_mib: u64 },
    #[error("the state cannot be written, so no run starts; the log says why")]
    NotWritable,
}

#[derive(Default)]
pub struct Health {
    /// When each loop, by its name, last completed a round without an error.
    last_rounds: Mutex<BTreeMap<&'static str, Instant>>,
    state_problem: Mutex<Option<StateProblem>>,
}

impl Health {
    pub fn note_round(&self, name: &'static str) {
        self.last_rounds.lock().insert(name, Instant::now());
    }

    pub fn state_problem(&self) -> Option<StateProblem> {
        *self.state_problem.lock()
    }

    /// Logs the problem if it is new, and also its end.
    pub fn set_state_problem(&self, problem: Option<StateProblem>) {
        let before = std::mem::replace(&mut *self.state_problem.lock(), problem);
        match problem {
            _ if problem == before => {}
            Some(problem) => tracing::error!("{problem}"),
            None => tracing::info!("the state can be written again, so runs start"),
        }
    }

    /// One sentence for each problem. Anybody may read them, so they name no path and no project.
    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::from_iter(self.state_problem().map(|problem| problem.to_string()));
        for (name, last_round) in self.last_rounds.lock().iter() {
            if last_round.elapsed() > STALL_TIME {
                let seconds = last_round.elapsed().as_secs();
                problems.push(format!("the {name} loop has not moved for {seconds} s; the log may say why"));
            }
        }
        problems
    }
}
