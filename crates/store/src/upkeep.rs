//! Listing runs, and what it takes to keep their number and size in bounds.

use pipewright_model::RunId;
use rusqlite::params;

use crate::runs::{COLUMNS, read_row};
use crate::{PipelineKey, RunRow, Store, StoreError};

impl Store {
    /// The runs of one project or of all, newest first.
    pub fn latest_runs(&self, project: Option<&str>, limit: u32) -> Result<Vec<RunRow>, StoreError> {
        let query = format!("SELECT {COLUMNS} FROM runs WHERE ?1 IS NULL OR project = ?1 ORDER BY id DESC LIMIT ?2");
        self.connection.prepare(&query)?.query_and_then(params![project, limit], read_row)?.collect()
    }

    /// A pipeline's runs, except for the newest `kept`.
    pub fn runs_beyond(&self, pipeline: PipelineKey<'_>, kept: u32) -> Result<Vec<RunId>, StoreError> {
        let query = "SELECT id FROM runs WHERE project = ? AND file = ? ORDER BY id DESC LIMIT -1 OFFSET ?";
        self.ids(query, params![pipeline.project, pipeline.file, kept])
    }

    pub fn unmeasured_runs(&self) -> Result<Vec<RunId>, StoreError> {
        self.ids("SELECT id FROM runs WHERE bytes IS NULL", [])
    }

    pub fn set_size(&self, run: RunId, bytes: u64) -> Result<(), StoreError> {
        self.connection.execute("UPDATE runs SET bytes = ? WHERE id = ?", params![bytes as i64, run])?;
        Ok(())
    }

    /// The runs, of one project or of all, that do not fit in `bytes` together with those that are newer.
    pub fn runs_over(&self, project: Option<&str>, bytes: u64) -> Result<Vec<RunId>, StoreError> {
        let total: f64 = self.connection.query_row("SELECT total(bytes) FROM runs", [], |row| row.get(0))?;
        if total <= bytes as f64 {
            return Ok(Vec::new());
        }
        let query = "SELECT id FROM (
                SELECT id, sum(bytes) OVER (ORDER BY id DESC) AS sum FROM runs WHERE ?1 IS NULL OR project = ?1
            ) WHERE sum > ?2";
        self.ids(query, params![project, bytes as i64])
    }

    /// Takes a run out of the database. Its pipeline's counters go on from where they are.
    pub fn forget(&mut self, run: RunId) -> Result<(), StoreError> {
        let transaction = self.connection.transaction()?;
        transaction.execute("DELETE FROM events WHERE run = ?", [run])?;
        transaction.execute("DELETE FROM runs WHERE id = ?", [run])?;
        Ok(transaction.commit()?)
    }

    fn ids(&self, query: &str, parameters: impl rusqlite::Params) -> Result<Vec<RunId>, StoreError> {
        self.connection.prepare(query)?.query_and_then(parameters, |row| Ok(row.get(0)?))?.collect()
    }
}
