//! Named locks, which all runs under one state folder share.

use std::fs::{self, File, TryLockError};
use std::io;
use std::time::Duration;

use pipewright_model::NoteKind;
use pipewright_worker::Cancel;

use crate::Node;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The lock is released when this is dropped, or when the process ends in any way.
pub struct ResourceLock {
    _file: File,
}

impl Node {
    /// Takes the lock if nobody holds it.
    pub fn try_lock(&self, resource: &str) -> io::Result<Option<ResourceLock>> {
        let path = self.run().home().resource_lock(resource);
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder)?;
        }
        let file = File::create(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(ResourceLock { _file: file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }

    /// Waits for the lock, and shows this node as waiting meanwhile.
    pub fn lock(&self, resource: &str, cancel: &Cancel) -> io::Result<ResourceLock> {
        if let Some(lock) = self.try_lock(resource)? {
            return Ok(lock);
        }
        self.note(NoteKind::Waiting, &format!("the lock `{resource}` is taken"));
        while cancel.sleep(POLL_INTERVAL).is_ok() {
            if let Some(lock) = self.try_lock(resource)? {
                return Ok(lock);
            }
        }
        Err(io::ErrorKind::Interrupted.into())
    }
}
