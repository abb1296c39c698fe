//! Keeping what package managers download, and what compiler caches hold, from one run of a project to the next.
//!
//! A sandbox sees the kept files as one more layer of its overlays, and what it adds is moved there when the job ends.
//! Jobs thus never write to a shared cache. A container has no overlays, so its job gets a folder of its own.

mod compilers;
mod in_containers;
mod in_sandbox;
mod locations;
mod merging;
mod pnpm;

use std::fs::{self, File};
use std::io;
use std::time::SystemTime;

use pipewright_config::ProjectCache;

pub use compilers::CompilerCaches;
pub use in_containers::ContainerDownloads;
pub use in_sandbox::{Harvest, SandboxDownloads};

/// Makes the cache's folders, and keeps them from being removed for as long as the file stays open.
pub fn hold(cache: &ProjectCache) -> io::Result<File> {
    fs::create_dir_all(cache.folder())?;
    let lock = File::options().append(true).create(true).open(cache.lock())?;
    lock.lock_shared()?;
    lock.set_modified(SystemTime::now())?;
    fs::create_dir_all(cache.history())?;
    Ok(lock)
}
