//! The queue for a pool's slots, shared by all runs. A ticket is a locked file, so it lapses however its holder ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pipewright_model::now_millis;

use crate::locks;

pub struct Ticket {
    /// The ticket's file. Names sort in the order in which the tickets were taken.
    path: PathBuf,
    _lock: File,
}

impl Ticket {
    /// Joins the end of the queue in `folder`.
    pub fn take(folder: &Path) -> io::Result<Self> {
        static TAKEN: AtomicU32 = AtomicU32::new(0);
        let name = format!("{:016}-{:010}-{}", now_millis(), TAKEN.fetch_add(1, Relaxed), std::process::id());
        // The file is locked before it gets its real name, or another job could take it for abandoned.
        let draft = folder.join(format!("{name}.draft"));
        let lock = locks::try_lock_file(&draft)?.ok_or(io::ErrorKind::AlreadyExists)?;
        let path = draft.with_extension("turn");
        fs::rename(&draft, &path)?;
        Ok(Self { path, _lock: lock })
    }

    /// Whether nobody holds an earlier ticket. It removes the abandoned tickets that it comes across.
    pub fn is_first(&self) -> bool {
        let Some(Ok(entries)) = self.path.parent().map(fs::read_dir) else { return true };
        for entry in entries.flatten() {
            let other = entry.path();
            let is_earlier_ticket = other.extension() == self.path.extension() && other < self.path;
            if !is_earlier_ticket {
                continue;
            }
            let is_held = File::open(&other).is_ok_and(|file| file.try_lock_shared().is_err());
            if is_held {
                return false;
            }
            let _ = fs::remove_file(other);
        }
        true
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_come_in_order_and_an_abandoned_one_is_passed() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("0.turn"), "").unwrap();
        let first = Ticket::take(folder.path()).unwrap();
        let second = Ticket::take(folder.path()).unwrap();
        assert!(first.is_first() && !second.is_first());
        drop(first);
        assert!(second.is_first());
    }
}
