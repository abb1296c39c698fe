//! The log of who approved what, and who changed secrets, settings and users. It never holds a secret's value.

use pipewright_model::now_millis;
use rusqlite::params;

use crate::api::{AuditEntry, Page};
use crate::database::Tables;
use crate::{Result, State};

/// Who a change made with `pipewright admin` is put down to. No user can have this name.
pub const COMMAND_LINE: &str = "(command line)";

/// Beyond this, the oldest entry goes.
const MAX_ENTRIES: i64 = 1_000_000;

impl Tables<'_> {
    /// Call this in the transaction that makes the change, so that neither is there without the other.
    pub fn audit(&self, user: &str, action: &str) -> Result<()> {
        let id = self
            .insert("INSERT INTO audit (time, user, action) VALUES (?, ?, ?)", params![now_millis(), user, action])?;
        self.execute("DELETE FROM audit WHERE id <= ?", [id - MAX_ENTRIES])?;
        Ok(())
    }
}

impl State {
    /// Newest first.
    pub fn audit_log(&self, before: Option<i64>, limit: u32) -> Result<Page<AuditEntry>> {
        let query = "SELECT id, time, user, action FROM audit WHERE id < ? ORDER BY id DESC LIMIT ?";
        let values = params![before.unwrap_or(i64::MAX), limit + 1];
        let rows = self.database.read(|tables| tables.tuples(query, values))?;
        let entries = rows.into_iter().map(|(id, time, user, action)| AuditEntry { id, time, user, action });
        Ok(Page::by_id(entries.collect(), limit, |entry| entry.id))
    }
}
