//! Claims that hold against other runs. The system releases a file's lock however its holder ends.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;

use pipewright_worker::tree::about;
use sha2::{Digest, Sha256};

/// Nothing if somebody else holds it. The file and its folder are made if need be.
pub fn try_claim(path: &Path) -> io::Result<Option<File>> {
    path.parent().map_or(Ok(()), fs::create_dir_all).map_err(about(path))?;
    let file = File::options().append(true).create(true).open(path).map_err(about(path))?;
    match file.try_lock() {
        Ok(()) => Ok(Some(file)),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(about(path)(error)),
    }
}

/// The first of the numbered claims in `folder` that is free.
pub fn first_free(folder: &Path, numbers: impl IntoIterator<Item = usize>) -> io::Result<Option<(usize, File)>> {
    let claim = |number| try_claim(&folder.join(format!("{number}.lock"))).map(|file| Some((number, file?)));
    numbers.into_iter().find_map(|number| claim(number).transpose()).transpose()
}

/// A short file name that stands for `parts`, whatever characters they hold.
pub fn name_for(parts: &[&str]) -> String {
    let digest = parts.iter().fold(Sha256::new(), |digest, part| digest.chain_update(part).chain_update([0]));
    hex::encode(&digest.finalize()[..8])
}
