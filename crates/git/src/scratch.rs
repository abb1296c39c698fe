//! Temporary folders for one process. If the process is killed, a later one removes them.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tempfile::TempDir;

/// A folder younger than this may belong to a process that is just about to lock it.
const MIN_ABANDONED_AGE: Duration = Duration::from_secs(60);

pub(crate) struct Scratch {
    folder: TempDir,
    next_number: AtomicU32,
    _lock: File,
}

impl Scratch {
    /// Makes a locked folder, after removing those that killed processes have left.
    pub fn new(home: &Path) -> io::Result<Self> {
        let parent = home.join("sources");
        fs::create_dir_all(&parent)?;
        for other in fs::read_dir(&parent)?.flatten() {
            if is_abandoned(&other) {
                let _ = fs::remove_dir_all(other.path());
            }
        }
        let folder = tempfile::Builder::new().prefix("").tempdir_in(parent)?;
        let lock = File::create(folder.path().join("lock"))?;
        lock.lock()?;
        Ok(Self { folder, next_number: 0.into(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A path that nothing uses yet.
    pub fn fresh(&self) -> PathBuf {
        let number = self.next_number.fetch_add(1, Relaxed);
        self.path().join(number.to_string())
    }
}

fn is_abandoned(folder: &fs::DirEntry) -> bool {
    let Ok(modified) = folder.metadata().and_then(|metadata| metadata.modified()) else { return false };
    if !modified.elapsed().is_ok_and(|age| age > MIN_ABANDONED_AGE) {
        return false;
    }
    match File::open(folder.path().join("lock")) {
        Ok(lock) => lock.try_lock().is_ok(),
        Err(_) => true,
    }
}
