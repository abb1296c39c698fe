//! Folders on this machine: listed, removed, copied, and moved as tar streams. Both ends of a connection use this.

mod copying;
mod destination;
mod packing;
mod removal;

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use walkdir::WalkDir;

use crate::{Entry, EntryKind, WalkOptions, os};
pub(crate) use copying::copy_within;
pub use copying::{copy, move_into};
pub(crate) use destination::is_past_the_limit;
pub use packing::{pack, unpack};
pub(crate) use packing::{unpack_with, unpack_within};
pub use removal::{SetAside, find_unremovable, remove, remove_abandoned, remove_or_set_aside};

/// More only queue up at the file system's locks.
const MAX_THREADS: usize = 4;

/// The most entries that one listing holds.
pub const MAX_ENTRIES: usize = 1_000_000;

/// What [`unpack`] or [`copy`] wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Unpacked {
    /// Files and links.
    pub files: u64,
    pub bytes: u64,
    pub executables: u64,
}

/// Adds the path to an error, which the system's own message leaves out.
pub fn about(path: impl AsRef<Path>) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("{}: {error}", path.as_ref().display()))
}

pub(crate) fn entry(path: String, metadata: &Metadata) -> Entry {
    let kind = match metadata.file_type() {
        kind if kind.is_file() => EntryKind::File,
        kind if kind.is_dir() => EntryKind::Folder,
        kind if kind.is_symlink() => EntryKind::Link,
        _ => EntryKind::Special,
    };
    let modified = metadata.modified().ok().and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let modified = modified.map_or(0, |since| since.as_millis() as i64);
    Entry { path, kind, size: metadata.len(), mode: os::mode(metadata), modified }
}

/// Everything below `root`, sorted by path.
pub fn walk(root: &Path, options: WalkOptions) -> io::Result<Vec<Entry>> {
    fs::metadata(root).map_err(about(root))?;
    let mut entries = Vec::new();
    let depth = options.max_depth.unwrap_or(usize::MAX);
    for found in WalkDir::new(root).follow_links(options.follow_links).min_depth(1).max_depth(depth) {
        let (path, metadata) = match found {
            Ok(found) if options.follow_links => (found.path().to_owned(), fs::metadata(found.path())),
            Ok(found) => (found.path().to_owned(), fs::symlink_metadata(found.path())),
            Err(error) => match error.path().filter(|path| path.is_symlink()) {
                Some(link) => (link.to_owned(), fs::symlink_metadata(link)),
                None if error.io_error().is_some_and(|error| error.kind() == io::ErrorKind::NotFound) => continue,
                None => return Err(io::Error::other(error.to_string())),
            },
        };
        // A background process may have removed it since the folder was read.
        let Ok(metadata) = metadata else { continue };
        if entries.len() == MAX_ENTRIES {
            return Err(io::Error::other(format!("{} holds more than {MAX_ENTRIES} entries", root.display())));
        }
        let parts: Vec<_> = path.strip_prefix(root).unwrap_or(&path).iter().map(|n| n.to_string_lossy()).collect();
        let found = entry(parts.join("/"), &metadata);
        // A loop comes twice: as the folder that it leads to, and then as an error.
        entries.pop_if(|last: &mut Entry| last.path == found.path && found.kind == EntryKind::Link);
        entries.push(found);
    }
    entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    Ok(entries)
}

/// Visits `paths` below `root`, or all that is below it, each with its path, its name and what it is. A `root` that is
/// a file goes by its own name.
fn each_chosen(
    root: &Path,
    paths: Option<&[String]>,
    mut visit: impl FnMut(&Path, &Path, &Metadata) -> io::Result<()>,
) -> io::Result<()> {
    let metadata = fs::metadata(root).map_err(about(root))?;
    if let (true, Some(name)) = (metadata.is_file(), root.file_name()) {
        return visit(root, Path::new(name), &metadata).map_err(about(root));
    }
    let mut visit = |path: &Path, name: &Path| {
        fs::symlink_metadata(path).and_then(|metadata| visit(path, name, &metadata)).map_err(about(path))
    };
    match paths {
        Some(paths) => paths.iter().try_for_each(|name| visit(&root.join(name), Path::new(name))),
        None => WalkDir::new(root).min_depth(1).into_iter().try_for_each(|found| {
            let found = found.map_err(|error| io::Error::other(error.to_string()))?;
            visit(found.path(), found.path().strip_prefix(root).unwrap_or(found.path()))
        }),
    }
}

/// Works through `items` on a few threads, each of which stops at its first error.
fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) -> io::Result<()> + Sync) -> io::Result<()> {
    let next = AtomicUsize::new(0);
    let take_turns = || std::iter::from_fn(|| items.get(next.fetch_add(1, Relaxed))).try_for_each(&work);
    std::thread::scope(|scope| {
        let helper = |_| std::thread::Builder::new().spawn_scoped(scope, take_turns).ok();
        let helpers: Vec<_> = (1..MAX_THREADS.min(items.len())).filter_map(helper).collect();
        let own = take_turns();
        helpers
            .into_iter()
            .map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .fold(own, Result::and)
    })
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_walk_that_follows_links_lists_a_loop_and_a_broken_one_as_links() {
        let scratch = tempfile::tempdir().unwrap();
        symlink(".", scratch.path().join("loop")).unwrap();
        symlink("nowhere", scratch.path().join("broken")).unwrap();
        let found = walk(scratch.path(), WalkOptions { follow_links: true, max_depth: None }).unwrap();
        let found: Vec<_> = found.iter().map(|entry| (entry.path.as_str(), entry.kind)).collect();
        assert_eq!(found, [("broken", EntryKind::Link), ("loop", EntryKind::Link)]);
    }
}
