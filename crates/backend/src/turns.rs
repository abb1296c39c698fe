//! The line for a full pool, over all runs. A place is a locked file, so it is given up however its holder ends.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use pipewright_model::now_millis;

use crate::locks;

pub struct Turn {
    place: PathBuf,
    _held: File,
}

impl Turn {
    /// Joins the end of the line in `folder`.
    pub fn take(folder: &Path) -> io::Result<Self> {
        static TAKEN: AtomicU32 = AtomicU32::new(0);
        let name = format!("{:016}-{:010}-{}", now_millis(), TAKEN.fetch_add(1, Relaxed), std::process::id());
        // It is locked before it is in the line, or another would take it for abandoned.
        let draft = folder.join(format!("{name}.draft"));
        let held = locks::try_claim(&draft)?.ok_or(io::ErrorKind::AlreadyExists)?;
        let place = draft.with_extension("turn");
        fs::rename(&draft, &place).map(|()| Self { place, _held: held })
    }

    pub fn is_first(&self) -> bool {
        let others = self.place.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten().flatten();
        let mut earlier =
            others.map(|it| it.path()).filter(|it| it.extension() == self.place.extension() && *it < self.place);
        !earlier.any(|place| {
            let waits = File::open(&place).is_ok_and(|file| file.try_lock_shared().is_err());
            if !waits {
                let _ = fs::remove_file(place);
            }
            waits
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.place);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn turns_come_in_order_and_an_abandoned_one_is_passed() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("0.turn"), "").unwrap();
        let [first, second] = [(); 2].map(|()| Turn::take(folder.path()).unwrap());
        assert!(first.is_first() && !second.is_first());
        drop(first);
        assert!(second.is_first());
    }
}
