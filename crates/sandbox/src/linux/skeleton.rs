//! The skeleton: a tree of empty folders that mirrors the system's and belongs to the user.
//!
//! A folder in an overlay has the owner that it has in the topmost layer. With the skeleton as a layer above the
//! machine's files, `sudo` can therefore make, remove and replace files in every folder.

use std::collections::VecDeque;
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use rustix::fs::{Access, XattrFlags};

use super::Result;
use super::ownership::{copy_file, finish_folders};
use crate::error::Context;
use crate::{EMPTIED, SUDO_LINK, under};

/// Past this many folders, the deepest are left out, and `sudo` cannot write in them.
const MAX_FOLDERS: usize = 200_000;

/// The files directly in these folders are rewritten in place when a package is installed, so they are copied.
const COPIED: [&str; 9] = [
    "/var/lib/dpkg",
    "/var/lib/dpkg/alternatives",
    "/var/lib/dpkg/triggers",
    "/var/lib/apt",
    "/var/lib/pam",
    "/var/lib/ucf",
    "/var/lib/ucf/cache",
    "/var/lib/xml-core",
    "/var/cache/debconf",
];

/// Only root may open this file, and apt needs to.
const APT_LISTS_LOCK: &str = "/var/lib/apt/lists/lock";

/// Mirrors each of `roots` in the folder `skeleton`. Where `is_left_out` holds, it goes no deeper.
pub fn build_skeleton(roots: &[PathBuf], is_left_out: &dyn Fn(&Path) -> bool, skeleton: &Path) -> Result {
    let mut pending = VecDeque::from(roots.to_vec());
    let mut mirrored: Vec<(PathBuf, Metadata)> = Vec::new();
    while mirrored.len() < MAX_FOLDERS
        && let Some(folder) = pending.pop_front()
    {
        // Folders come and go while the machine is in use.
        let Ok(metadata) = fs::symlink_metadata(&folder) else { continue };
        let mirror = under(skeleton, &folder);
        mirror_folder(&folder, &mirror).context(|| format!("mirror {}", folder.display()))?;
        if !is_left_out(&folder) {
            pending.extend(subfolders(&folder));
        }
        mirrored.push((mirror, metadata));
    }
    add_files(skeleton).context(|| "add sudo to the skeleton")?;
    finish_folders(&mirrored)
}

fn mirror_folder(folder: &Path, mirror: &Path) -> io::Result<()> {
    fs::create_dir(mirror)?;
    // In a folder that the user may not enter, every look-up would fail, and so would making a file.
    let is_closed = rustix::fs::access(folder, Access::EXEC_OK).is_err();
    if is_closed || EMPTIED.iter().any(|emptied| folder == Path::new(emptied)) {
        rustix::fs::setxattr(mirror, "user.overlay.opaque", b"y", XattrFlags::empty())?;
    }
    if COPIED.iter().any(|copied| folder == Path::new(copied)) {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let metadata = entry.metadata()?;
            if metadata.is_file() {
                copy_file(&entry.path(), &metadata, &mirror.join(entry.file_name()))?;
            }
        }
    }
    Ok(())
}

fn subfolders(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path())
}

fn add_files(skeleton: &Path) -> io::Result<()> {
    // A script may call `sudo` by its full path, or with a `PATH` of its own.
    let programs = under(skeleton, "/usr/bin");
    if programs.is_dir() {
        symlink(SUDO_LINK, programs.join("sudo"))?;
    }
    let lock = under(skeleton, APT_LISTS_LOCK);
    if lock.parent().is_some_and(Path::is_dir) {
        File::create(lock)?;
    }
    Ok(())
}
