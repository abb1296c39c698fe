//! Which build of a branch has come furthest, so that an older one cannot follow it.

use std::fs;
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use pipewright_model::{RunId, RunInfo};
use rusqlite::params;

use crate::{Store, StoreError};

/// Version 0.1.0 cut the name of a milestone's file into parts of this length.
const OLD_NAME_PART_BYTES: usize = 200;

impl Store {
    /// Enters `build` as having reached a milestone on the branch of `run`, and gives the newest build that has.
    pub fn reach_milestone(&self, run: &RunInfo, ordinal: i64, build: RunId) -> Result<RunId, StoreError> {
        let name = format!("milestone:{ordinal}:{}", run.revision.reference);
        let newest = self.old_milestone(run, ordinal).map_or(build, |old| old.max(build));
        let upsert = "INSERT INTO counters VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET value = max(value, ?4) RETURNING value";
        Ok(self.connection.query_row(upsert, params![run.project, run.file, name, newest], |row| row.get(0))?)
    }

    /// The run that version 0.1.0 last let pass.
    fn old_milestone(&self, run: &RunInfo, ordinal: i64) -> Option<RunId> {
        let name = format!("{} {} {} {ordinal}", run.project, run.file, run.revision.reference);
        let encoded = utf8_percent_encode(&name, NON_ALPHANUMERIC).to_string();
        let parts = encoded.as_bytes().chunks(OLD_NAME_PART_BYTES).map(String::from_utf8_lossy);
        let inside: PathBuf = parts.map(|part| part.into_owned()).collect();
        let path = self.home.old_milestones().join(inside).with_extension("milestones");
        fs::read_to_string(path).ok()?.parse().ok()
    }
}
