//! Copies of root's files that belong to the user.
//!
//! An overlay in a user namespace cannot copy up a file whose owner is not mapped there. Such a file can be read,
//! removed and replaced, but not written, linked or renamed. A copy has none of these limits.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::Result;
use crate::error::Context;

/// Replaces a file or a link of another user's with a copy. It does so only in an overlay, where that does not last.
pub fn take_ownership(path: &Path) -> io::Result<()> {
    let metadata = fs::symlink_metadata(path)?;
    let is_own = metadata.uid() == rustix::process::geteuid().as_raw();
    let Some(folder) = path.parent() else { return Ok(()) };
    if is_own || !is_in_overlay(folder)? {
        return Ok(());
    }
    if metadata.is_symlink() {
        let destination = fs::read_link(path)?;
        let copy = tempfile::Builder::new().make_in(folder, |link| symlink(&destination, link))?;
        copy.persist(path)?;
    } else if metadata.is_file() {
        let mut copy = tempfile::NamedTempFile::new_in(folder)?;
        fill(copy.as_file_mut(), path, &metadata)?;
        copy.persist(path)?;
    }
    Ok(())
}

fn is_in_overlay(path: &Path) -> io::Result<bool> {
    // The type of this field differs between C libraries.
    Ok(i128::from(rustix::fs::statfs(path)?.f_type) == i128::from(libc::OVERLAYFS_SUPER_MAGIC))
}

/// Copies a file with its mode and its time. One that the user may not read gives an empty copy.
pub fn copy_file(original: &Path, metadata: &Metadata, copy: &Path) -> io::Result<()> {
    let mut file = File::create(copy)?;
    match fill(&mut file, original, metadata) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => copy_attributes(&file, metadata),
        filled => filled,
    }
}

fn fill(copy: &mut File, original: &Path, metadata: &Metadata) -> io::Result<()> {
    io::copy(&mut File::open(original)?, copy)?;
    copy_attributes(copy, metadata)
}

/// Gives each copy of a folder the attributes of its original. Making an entry changes its folder's time, so this must
/// come after the folders have been filled.
pub fn finish_folders(copies: &[(PathBuf, Metadata)]) -> Result {
    for (copy, metadata) in copies {
        let copied = File::open(copy).and_then(|folder| copy_attributes(&folder, metadata));
        copied.context(|| format!("set the mode of {}", copy.display()))?;
    }
    Ok(())
}

/// Caches such as fontconfig's go by the times of files and folders. The owner gets full access to a folder, and may
/// read a file, so that pipewright can copy and remove what a job leaves.
pub fn copy_attributes(copy: &File, metadata: &Metadata) -> io::Result<()> {
    let owner_access = if metadata.is_dir() { 0o700 } else { 0o400 };
    copy.set_permissions(Permissions::from_mode(metadata.mode() & 0o1777 | owner_access))?;
    copy.set_modified(metadata.modified()?)
}
