//! The history of runs. Facts are in SQLite; logs and artifacts are files beside it.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod layout;
mod milestones;
mod runs;
mod schema;
mod serving;
mod upkeep;

use std::path::{Path, PathBuf};

use rusqlite::Connection;

pub use layout::{Home, RunFolder};
pub use runs::{PipelineKey, RunRow};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot write to {}: {cause}; PIPEWRIGHT_HOME can name another folder", path.display())]
    Folder { path: PathBuf, cause: std::io::Error },
    #[error("cannot use the run history: {0}")]
    Database(#[from] rusqlite::Error),
    #[error("the run history is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error("the run history has format {found}, and this pipewright knows formats up to {known}; upgrade it")]
    TooNew { found: usize, known: usize },
}

impl StoreError {
    pub fn folder(path: &Path) -> impl FnOnce(std::io::Error) -> Self {
        move |cause| Self::Folder { path: path.to_owned(), cause }
    }
}

/// A connection to the history. Any number of processes may have one at a time.
pub struct Store {
    connection: Connection,
    home: Home,
    /// The id for the next run, if a server reserved one when it queued the run.
    reserved_id: Option<pipewright_model::RunId>,
}

impl Store {
    pub fn open(folder: &Path) -> Result<Self, StoreError> {
        let home = Home::create(folder)?;
        let connection = schema::open(&home).map_err(|error| match error {
            // For a full or read-only disk, SQLite may say no more than "disk I/O error".
            StoreError::Database(_) => home.try_writing().err().unwrap_or(error),
            other => other,
        })?;
        Ok(Self { connection, home, reserved_id: None })
    }

    /// A read-only history still opens, so a caller that means to write checks with this first.
    pub fn ensure_writable(&self) -> Result<(), StoreError> {
        if self.connection.is_readonly(rusqlite::MAIN_DB)? { self.home.try_writing() } else { Ok(()) }
    }

    pub fn home(&self) -> &Home {
        &self.home
    }
}
