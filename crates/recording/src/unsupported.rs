//! The crate's functions on a system other than Linux. Each fails, so every step counts as having read everything.

use std::io;
use std::path::{Path, PathBuf};

use crate::{Accesses, FileTime, JobFiles, SaveOptions};

pub enum FileClock {}
pub enum SavedFiles {}
pub enum Watcher {}

impl FileClock {
    pub fn beside(_: &Path) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn now(&self) -> io::Result<FileTime> {
        match *self {}
    }
}

impl Watcher {
    pub fn start() -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn watch<'a>(&self, _: usize, _: &Path, _: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
        match *self {}
    }

    pub fn take(&self) -> Accesses {
        match *self {}
    }
}

pub fn last_change(_: JobFiles<'_>, _: &dyn Fn(&Path) -> bool) -> io::Result<FileTime> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn changed_files(_: JobFiles<'_>, _: FileTime) -> io::Result<Vec<PathBuf>> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn save(_: JobFiles<'_>, _: Option<&SavedFiles>, _: &Path, _: &SaveOptions<'_>) -> io::Result<SavedFiles> {
    Err(io::ErrorKind::Unsupported.into())
}

pub fn restore(_: &Path, _: JobFiles<'_>) -> io::Result<SavedFiles> {
    Err(io::ErrorKind::Unsupported.into())
}
