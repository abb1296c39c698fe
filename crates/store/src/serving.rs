//! What a server needs of the history.

use std::path::Path;

use pipewright_model::RunId;
use rusqlite::TransactionBehavior;

use crate::{Store, StoreError};

impl Store {
    /// Gives the next run that begins on this connection an id that was promised while it was queued.
    pub fn promise(self, id: RunId) -> Self {
        Self { reserved_id: Some(id), ..self }
    }

    /// The root of every project that has a counter. Each project that has ever run has one.
    pub fn project_roots(&self) -> Result<Vec<String>, StoreError> {
        let mut query = self.connection.prepare("SELECT DISTINCT project FROM counters")?;
        query.query_and_then([], |row| Ok(row.get(0)?))?.collect()
    }

    /// Gives a project's runs and counters to its new root. Where both roots have a counter, the higher one holds.
    pub fn move_project(&mut self, from: &str, to: &str) -> Result<(), StoreError> {
        let transaction = self.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        transaction.execute("UPDATE runs SET project = ?2 WHERE project = ?1", [from, to])?;
        transaction.execute(
            "INSERT INTO counters SELECT ?2, file, name, value FROM counters WHERE project = ?1
            ON CONFLICT DO UPDATE SET value = max(value, excluded.value)",
            [from, to],
        )?;
        transaction.execute("DELETE FROM counters WHERE project = ?", [from])?;
        Ok(transaction.commit()?)
    }

    /// Writes the database as it is at one moment into another state folder, while runs go on.
    pub fn copy_database(&self, folder: &Path) -> Result<(), StoreError> {
        let copy = crate::Home::create(folder)?.database();
        self.connection.execute("VACUUM INTO ?", [copy.to_string_lossy()])?;
        Ok(())
    }
}
