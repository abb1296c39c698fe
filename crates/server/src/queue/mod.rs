//! Deciding which runs start, and seeing each to its end.

mod assignment;
mod ending;
mod fairness;
mod live;

use std::sync::Arc;

use pipewright_model::{RunId, RunResult, now_millis};

use crate::Result;
use crate::run_state::RunState;
use crate::server::Server;
use fairness::{Entry, Turn};
pub use live::Live;

pub fn attend(server: &Arc<Server>) -> Result<()> {
    let entries = server.entries()?;
    for entry in entries.iter().filter(|entry| entry.state == RunState::Running) {
        let live = server.live_run(entry.id);
        match live {
            Some(live) => live.attend(server, entry.stops)?,
            None => server.recover(entry.id)?,
        }
    }
    let turns = fairness::turns(&entries, server.config.parallel_runs());
    turns.into_iter().filter(|(_, turn)| *turn == Turn::Now).try_for_each(|(id, _)| start(server, id))
}

fn start(server: &Arc<Server>, id: RunId) -> Result<()> {
    let claimed = server.database.change(|tables| {
        let claim = "UPDATE runs SET state = 'running', started = ? WHERE id = ? AND state = 'queued'";
        let claimed = tables.execute(claim, [now_millis(), id])? > 0;
        if claimed && !tables.exists("SELECT 1 FROM statuses WHERE run = ?", [id])? {
            tables.announce(id)?;
        }
        Ok(claimed)
    })?;
    match claimed.then(|| live::launch(server, id)) {
        Some(Err(error)) => server.end(id, RunResult::Failed.into(), Some(&error.to_string()), None),
        _ => Ok(()),
    }
}

impl Server {
    pub fn live_run(&self, id: RunId) -> Option<Arc<Live>> {
        self.live.lock().get(&id).cloned()
    }

    fn entries(&self) -> Result<Vec<Entry>> {
        let query =
            "SELECT id, project, pipeline, reference, state, alone, stops FROM runs WHERE finished IS NULL ORDER BY id";
        let rows = self.database.read(|tables| tables.tuples(query, []))?;
        let live = self.live.lock().clone();
        let awaited: Vec<RunId> = live.values().flat_map(|run| run.awaited()).collect();
        let entry = |(id, project, pipeline, reference, state, alone, stops)| Entry {
            is_idle: live.get(&id).is_some_and(|run| run.is_idle()),
            is_awaited: awaited.contains(&id),
            branch: (pipeline, reference),
            id,
            project,
            state,
            alone,
            stops,
        };
        Ok(rows.into_iter().map(entry).collect())
    }

    /// Each unfinished run with what it waits for: those that have started, then the others in their turn.
    pub fn waits(&self) -> Result<Vec<(RunId, Vec<String>)>> {
        let entries = self.entries()?;
        let running = entries.iter().filter(|entry| entry.state == RunState::Running);
        let running =
            running.map(|entry| (entry.id, self.live_run(entry.id).map(|run| run.waits()).unwrap_or_default()));
        let turns = fairness::turns(&entries, self.config.parallel_runs());
        Ok(running.chain(turns.into_iter().map(|(id, turn)| (id, vec![turn.to_string()]))).collect())
    }
}
