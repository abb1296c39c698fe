//! Opening the database and bringing its format up to date.

use std::fs::File;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, TransactionBehavior};

use crate::{Home, StoreError};

/// Format N is what the first N of these give. A released one is never edited.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];

const BUSY_WAIT: Duration = Duration::from_secs(30);

/// Every start reads the write-ahead log, so it is kept short.
const CHECKPOINT_PAGES: i64 = 200;

pub fn open(home: &Home) -> Result<Connection, StoreError> {
    let mut connection = Connection::open(home.database())?;
    connection.busy_timeout(BUSY_WAIT)?;
    if format_of(&connection)? < MIGRATIONS.len() {
        migrate(&mut connection, home)?;
    }
    // With a write-ahead log this survives any crash of ours, and a power cut loses at most the latest runs.
    connection.pragma_update(None, "synchronous", "NORMAL")?;
    // A checkpoint waits for the disk, which would cost a short run most of its time.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.pragma_update(None, "wal_autocheckpoint", CHECKPOINT_PAGES)?;
    connection.pragma_update(None, "journal_size_limit", 0)?;
    Ok(connection)
}

fn format_of(connection: &Connection) -> Result<usize, StoreError> {
    let found = connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))? as usize;
    if found > MIGRATIONS.len() { Err(StoreError::TooNew { found, known: MIGRATIONS.len() }) } else { Ok(found) }
}

fn migrate(connection: &mut Connection, home: &Home) -> Result<(), StoreError> {
    // SQLite's busy timeout does not cover a change of journal mode, so a file lock makes processes take turns.
    let path = home.path().join("history.lock");
    let lock = File::create(&path).map_err(StoreError::folder(&path))?;
    lock.lock().map_err(StoreError::folder(&path))?;
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    for migration in &MIGRATIONS[format_of(&transaction)?..] {
        transaction.execute_batch(migration)?;
    }
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
    Ok(transaction.commit()?)
}

#[cfg(test)]
mod tests {
    use crate::{Store, StoreError};

    #[test]
    fn a_history_from_a_later_version_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        Store::open(folder.path()).unwrap().connection.pragma_update(None, "user_version", 99).unwrap();
        assert!(matches!(Store::open(folder.path()), Err(StoreError::TooNew { found: 99, .. })));
    }
}
