//! All that starts a run.

mod branches;
mod deliveries;
mod downstream;
mod manual;
mod repository;
mod schedules;

use std::sync::Arc;

use pipewright_model::now_millis;
use rusqlite::params;

use crate::Result;
use crate::projects::Project;
use crate::server::Server;
pub use manual::{Start, declared};
pub use repository::Repository;

/// How many projects are fetched at once.
const MAX_SYNCING: usize = 8;
const RETRY_MILLIS: i64 = 30_000;

pub fn attend(server: &Arc<Server>) -> Result<()> {
    let query = "SELECT id FROM projects WHERE poll_due <= ?1
        OR EXISTS (SELECT 1 FROM deliveries WHERE project = projects.id AND due IS NOT NULL AND due <= ?1) ORDER BY poll_due";
    for id in server.database.read(|tables| tables.column::<i64>(query, [now_millis()]))? {
        let mut syncing = server.syncing.lock();
        if syncing.len() < MAX_SYNCING && !syncing.contains(&id) {
            let server = Arc::clone(server);
            std::thread::Builder::new().spawn(move || {
                let _claim = Syncing(&server, id);
                if let Err(error) = sync(&server, id) {
                    error.log("looking for changes");
                }
            })?;
            syncing.insert(id);
        }
    }
    schedules::fire_those_due(server)
}

struct Syncing<'a>(&'a Server, i64);

impl Drop for Syncing<'_> {
    fn drop(&mut self) {
        self.0.syncing.lock().remove(&self.1);
        self.0.queue_bell.ring();
    }
}

fn sync(server: &Server, id: i64) -> Result<()> {
    let project = server.database.change(|tables| {
        let project = tables.project(id)?;
        let interval = i64::from(project.definition.poll_seconds) * 1000;
        let next = (interval > 0).then(|| now_millis() + interval);
        tables.execute("UPDATE projects SET poll_due = ? WHERE id = ?", params![next, id]).map(|_| project)
    })?;
    let synced = take_in_changes(server, project);
    let fault = synced.as_ref().map_or_else(|error| Some(error.to_string()), Clone::clone);
    server.database.change(|tables| {
        if synced.is_err() {
            let later = [now_millis() + RETRY_MILLIS, id];
            tables.execute("UPDATE projects SET poll_due = coalesce(poll_due, ?) WHERE id = ?", later)?;
            tables.execute("UPDATE deliveries SET due = ? WHERE project = ? AND due IS NOT NULL", later)?;
        }
        tables.execute("UPDATE projects SET fetch_fault = ? WHERE id = ?", params![fault, id])
    })?;
    synced.map(drop)
}

/// One fetch serves every webhook that has come, and also finds what no webhook announced. Gives what an
/// admin should know of.
fn take_in_changes(server: &Server, project: Project) -> Result<Option<String>> {
    let pending = server.database.read(|tables| tables.pending_deliveries(project.id))?;
    let repository = Repository::fetched(server, project)?;
    let announced = deliveries::deal_with(&repository, pending)?;
    repository
        .project
        .pipelines
        .iter()
        .try_for_each(|pipeline| branches::catch_up(&repository, pipeline, &announced))?;
    repository.absent_pipeline()
}
