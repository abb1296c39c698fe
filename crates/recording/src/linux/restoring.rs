//! Making a job's files again from a checkpoint.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{lchown, symlink};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use pipewright_worker::os;
use pipewright_worker::tree::{self, about};
use rustix::fs::{AtFlags, CWD, FileType, Mode, Timespec, Timestamps, XattrFlags};

use super::FileClock;
use super::manifest::{self, Entry, Extent, FileVersion, Kind, OPAQUE_ATTRIBUTE, SavedFiles, data_path};
use crate::JobFiles;

/// A thread takes this many neighbouring entries at a time, since the files of one folder are made one by one.
const BATCH_ENTRIES: usize = 256;

/// Fills the job's folders, which must be empty or absent.
pub fn restore(checkpoint: &Path, files: JobFiles<'_>) -> io::Result<SavedFiles> {
    let entries = manifest::read(checkpoint)?;
    let restorer = Restorer { checkpoint, files, is_root: os::identity().user_id == 0 };
    let folders = || entries.iter().filter(|entry| matches!(entry.kind, Kind::Folder { .. }));
    for folder in folders() {
        restorer.make(folder)?;
    }

    let batches: Vec<_> = entries.chunks(BATCH_ENTRIES).collect();
    let extents = Mutex::new(HashMap::new());
    tree::in_parallel(&batches, |batch| {
        let made = restorer.make_files(batch)?;
        extents.lock().extend(made);
        Ok(())
    })?;

    let mut extents = extents.into_inner();
    for entry in &entries {
        let Kind::HardLink(index) = entry.kind else { continue };
        let first = entries.get(index).ok_or_else(|| io::Error::other("the checkpoint is damaged"))?;
        let path = restorer.path_of(entry);
        fs::hard_link(restorer.path_of(first), &path).map_err(about(&path))?;
        // The new name has changed the file's time.
        if let Kind::File(extent) = first.kind {
            extents.insert(FileVersion::of(&fs::metadata(&path)?), extent);
        }
    }
    // A folder may be read-only, and filling it changes its time, so these come last and from the inside out.
    for folder in folders().rev() {
        restorer.set_attributes(folder)?;
    }
    Ok(SavedFiles::new(checkpoint, extents, FileClock::beside(checkpoint)?.now()?))
}

struct Restorer<'a> {
    checkpoint: &'a Path,
    files: JobFiles<'a>,
    /// Only root can give a file to another user.
    is_root: bool,
}

impl Restorer<'_> {
    fn path_of(&self, entry: &Entry) -> PathBuf {
        self.files.top_of(entry.tree).join(OsStr::from_bytes(&entry.path))
    }

    /// Makes all of `entries` but the folders and the hard links.
    fn make_files(&self, entries: &[Entry]) -> io::Result<Vec<(FileVersion, Extent)>> {
        let mut made = Vec::new();
        for entry in entries.iter().filter(|entry| !matches!(entry.kind, Kind::Folder { .. } | Kind::HardLink(_))) {
            self.make(entry)?;
            self.set_attributes(entry)?;
            if let Kind::File(extent) = entry.kind {
                made.push((FileVersion::of(&fs::metadata(self.path_of(entry))?), extent));
            }
        }
        Ok(made)
    }

    fn make(&self, entry: &Entry) -> io::Result<()> {
        let path = self.path_of(entry);
        let make_node = |kind| Ok(rustix::fs::mknodat(CWD, &path, kind, Mode::empty(), 0)?);
        let made = match &entry.kind {
            Kind::Folder { is_opaque } => make_folder(&path, *is_opaque),
            Kind::File(extent) => self.make_file(&path, *extent),
            Kind::Link { target } => symlink(OsStr::from_bytes(target), &path),
            Kind::Pipe => make_node(FileType::Fifo),
            // Since Linux 5.8, any user may make this one device.
            Kind::Whiteout => make_node(FileType::CharacterDevice),
            Kind::HardLink(_) => Ok(()),
        };
        made.map_err(about(&path))
    }

    fn make_file(&self, path: &Path, extent: Extent) -> io::Result<()> {
        let mut data = File::open(data_path(self.checkpoint, extent.data_file))?;
        data.seek(SeekFrom::Start(extent.offset))?;
        let copied = io::copy(&mut data.take(extent.length), &mut File::create_new(path)?)?;
        if copied == extent.length { Ok(()) } else { Err(io::Error::other("the checkpoint is damaged")) }
    }

    fn set_attributes(&self, entry: &Entry) -> io::Result<()> {
        let path = self.path_of(entry);
        // This comes before the mode, because it clears the set-user-id bit.
        if self.is_root {
            lchown(&path, Some(entry.user), Some(entry.group)).map_err(about(&path))?;
        }
        if !matches!(entry.kind, Kind::Link { .. }) {
            os::set_mode(&path, entry.mode).map_err(about(&path))?;
        }
        let modified = Timespec { tv_sec: entry.modified_seconds, tv_nsec: entry.modified_nanos };
        let times = Timestamps { last_access: modified, last_modification: modified };
        let is_set = rustix::fs::utimensat(CWD, &path, &times, AtFlags::SYMLINK_NOFOLLOW);
        is_set.map_err(io::Error::from).map_err(about(&path))
    }
}

fn make_folder(path: &Path, is_opaque: bool) -> io::Result<()> {
    fs::create_dir_all(path)?;
    if is_opaque {
        rustix::fs::lsetxattr(path, OPAQUE_ATTRIBUTE, b"y", XattrFlags::empty())?;
    }
    Ok(())
}
