//! What a server needs of the history.

use std::path::Path;

use pipewright_model::RunId;

use crate::{Store, StoreError};

impl Store {
    /// Gives the next run that begins on this connection an id that was promised while it was queued.
    pub fn promise(self, id: RunId) -> Self {
        Self { promised: Some(id), ..self }
    }

    /// Writes the database as it is at one moment into another state folder, while runs go on.
    pub fn copy_database(&self, folder: &Path) -> Result<(), StoreError> {
        let copy = crate::Home::create(folder)?.database();
        Ok(self.connection.execute("VACUUM INTO ?", [copy.to_string_lossy()]).map(drop)?)
    }
}
