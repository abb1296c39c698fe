//! Folders that last as long as this process needs them, even if it is killed.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use tempfile::TempDir;

/// A folder younger than this may belong to a process that is just about to lock it.
const SETTLED: Duration = Duration::from_secs(60);

pub(crate) struct Scratch {
    folder: TempDir,
    made: AtomicU32,
    _lock: File,
}

impl Scratch {
    /// Also removes what killed processes have left.
    pub fn new(home: &Path) -> io::Result<Self> {
        let parent = home.join("sources");
        fs::create_dir_all(&parent)?;
        for other in fs::read_dir(&parent)?.flatten() {
            let age = other.metadata().and_then(|it| it.modified()).ok().and_then(|time| time.elapsed().ok());
            let held = || File::open(other.path().join("lock")).is_ok_and(|lock| lock.try_lock().is_err());
            if age.is_some_and(|age| age > SETTLED) && !held() {
                let _ = fs::remove_dir_all(other.path());
            }
        }
        let folder = tempfile::Builder::new().prefix("").tempdir_in(parent)?;
        let lock = File::create(folder.path().join("lock"))?;
        lock.lock()?;
        Ok(Self { folder, made: 0.into(), _lock: lock })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// A path that nothing uses yet.
    pub fn fresh(&self) -> PathBuf {
        self.path().join(self.made.fetch_add(1, Relaxed).to_string())
    }
}
