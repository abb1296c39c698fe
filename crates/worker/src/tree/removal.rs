//! Removing folders.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::{about, in_parallel};
use crate::os;

/// Fewer folders than this are not worth a second thread.
const MIN_PARTS: usize = 32;

const MAX_DEPTH_OF_PARTS: usize = 6;

/// Removes a file, a link or a whole folder, read-only parts included. It is no error if nothing is there.
pub fn remove(path: &Path) -> io::Result<()> {
    let removed = match fs::symlink_metadata(path) {
        Ok(metadata) if !metadata.is_dir() => fs::remove_file(path),
        // What is mounted there belongs to somebody else.
        Ok(_) if os::has_mount_beneath(path) => Err(io::Error::other("something is mounted inside it")),
        Ok(_) => fs::remove_dir_all(path).or_else(|_| {
            open_up(path);
            fs::remove_dir_all(path)
        }),
        Err(error) => Err(error),
    };
    removed.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(about(path)(error)) })
}

fn open_up(root: &Path) {
    let mut folders = vec![root.to_owned()];
    while let Some(folder) = folders.pop() {
        let _ = os::set_mode(&folder, 0o700);
        folders.extend(folders_in(&folder));
    }
}

/// As [`remove`], on several threads. Parts are found by their paths, so no process may be left that could swap a
/// folder for a link.
pub fn remove_abandoned(root: &Path) -> io::Result<()> {
    let mut parts = Vec::from_iter(root.symlink_metadata().is_ok_and(|it| it.is_dir()).then(|| root.to_owned()));
    for _ in 0..MAX_DEPTH_OF_PARTS {
        parts = parts.iter().flat_map(|part| folders_in(part)).collect();
        if parts.len() >= MIN_PARTS && !os::has_mount_beneath(root) {
            // Whatever stays gets another try below.
            let _ = in_parallel(&parts, |part| fs::remove_dir_all(part));
            break;
        }
    }
    remove(root)
}

fn folders_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let inside = fs::read_dir(folder).into_iter().flatten().flatten();
    inside.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}
