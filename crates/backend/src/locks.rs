//! File locks that hold across runs. The system releases one however its holder ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use pipewright_worker::tree::about;
use sha2::{Digest, Sha256};

/// How many bytes of a digest make up a name.
const NAME_BYTES: usize = 8;

/// A lock on one of a folder's numbered lock files.
pub struct NumberedLock {
    pub number: usize,
    pub file: File,
}

/// Locks a file, or returns `None` if somebody else holds the lock. The file and its folder are made if need be.
pub fn try_lock_file(path: &Path) -> io::Result<Option<File>> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).map_err(about(path))?;
    }
    let file = File::options().append(true).create(true).open(path).map_err(about(path))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(about(path)(error)),
    }
}

/// Locks the first of the numbered lock files in `folder` that is free.
pub fn first_free(folder: &Path, numbers: impl IntoIterator<Item = usize>) -> io::Result<Option<NumberedLock>> {
    for number in numbers {
        if let Some(file) = try_lock_file(&folder.join(format!("{number}.lock")))? {
            return Ok(Some(NumberedLock { number, file }));
        }
    }
    Ok(None)
}

/// A short file name that stands for `parts`, whatever characters they hold.
pub fn name_for(parts: &[&str]) -> String {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update(part);
        digest.update([0]);
    }
    hex::encode(&digest.finalize()[..NAME_BYTES])
}
