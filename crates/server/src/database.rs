//! The server's own tables.

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use rusqlite::{Connection, Params, Row, ToSql, TransactionBehavior};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Result};

pub const FILE_NAME: &str = "server.sqlite";

/// Format N is what the first N of these give. A released one is never edited.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql")];

pub struct Database(Mutex<Connection>);

/// The connection, while one caller holds its lock.
pub struct Tables<'a>(&'a Connection);

impl Database {
    pub fn open(folder: &Path) -> Result<Self> {
        let connection = Connection::open(folder.join(FILE_NAME))?;
        connection.busy_timeout(Duration::from_secs(30))?;
        connection.set_prepared_statement_cache_capacity(128);
        connection.execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
        let database = Self(connection.into());
        database.change(|tables| {
            let found = tables.value::<u32>("PRAGMA user_version", [])?.unwrap_or(0);
            let known = MIGRATIONS.len();
            let Some(pending) = MIGRATIONS.get(found as usize..) else {
                let message =
                    format!("the server's database has format {found}, and this pipewright knows up to {known}");
                return Err(Error::Setup(message));
            };
            for migration in pending {
                tables.0.execute_batch(migration)?;
            }
            Ok(tables.0.pragma_update(None, "user_version", known as u32)?)
        })?;
        Ok(database)
    }

    pub fn read<T>(&self, read: impl FnOnce(&Tables<'_>) -> Result<T>) -> Result<T> {
        read(&Tables(&self.0.lock()))
    }

    /// Runs `change` in a transaction, so that all of it happens or none, even if the server is killed.
    pub fn change<T>(&self, change: impl FnOnce(&Tables<'_>) -> Result<T>) -> Result<T> {
        let mut connection = self.0.lock();
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let value = change(&Tables(&transaction))?;
        transaction.commit()?;
        Ok(value)
    }

    /// Runs one statement, and returns how many rows it changed.
    pub fn execute(&self, statement: &str, parameters: impl Params) -> Result<usize> {
        self.read(|tables| tables.execute(statement, parameters))
    }
}

impl Tables<'_> {
    pub fn execute(&self, statement: &str, parameters: impl Params) -> Result<usize> {
        Ok(self.0.prepare_cached(statement)?.execute(parameters)?)
    }

    pub fn rows<T>(
        &self,
        query: &str,
        parameters: impl Params,
        read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(query)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }

    pub fn tuples<T>(&self, query: &str, parameters: impl Params) -> Result<Vec<T>>
    where
        T: for<'r> TryFrom<&'r Row<'r>, Error = rusqlite::Error>,
    {
        self.rows(query, parameters, |row| T::try_from(row))
    }

    pub fn column<T: FromSql>(&self, query: &str, parameters: impl Params) -> Result<Vec<T>> {
        self.rows(query, parameters, |row| row.get(0))
    }

    pub fn value<T: FromSql>(&self, query: &str, parameters: impl Params) -> Result<Option<T>> {
        Ok(self.column(query, parameters)?.pop())
    }

    pub fn exists(&self, query: &str, parameters: impl Params) -> Result<bool> {
        Ok(self.0.prepare_cached(query)?.exists(parameters)?)
    }

    /// Runs an `INSERT`, and gives the new row's id.
    pub fn insert(&self, statement: &str, parameters: impl Params) -> Result<i64> {
        Ok(self.0.prepare_cached(statement)?.insert(parameters)?)
    }
}

/// A column that holds JSON.
pub struct Json<T>(pub T);

impl<T: Serialize> ToSql for Json<T> {
    fn to_sql(&self, assign: Assign) -> rusqlite::Result<()> {
        serde_json::to_string(&self.0)
            .map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))?
            .into_sql(assign)
    }
}

impl<T: DeserializeOwned> FromSql for Json<T> {
    fn column_result(value: ValueRef<'_>) -> FromSqlResult<Self> {
        serde_json::from_str(value.as_str()?).map(Self).map_err(|error| FromSqlError::Other(error.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_database_from_a_later_version_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        Database::open(folder.path()).unwrap().execute("PRAGMA user_version = 99", []).unwrap();
        assert!(Database::open(folder.path()).err().unwrap().to_string().contains("format 99"));
    }
}
