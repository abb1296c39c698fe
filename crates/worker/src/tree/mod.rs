//! Folders on this machine: listed, removed, and moved as tar streams. Both ends of a connection use this.

mod packing;
mod removal;

use std::fs::{self, Metadata};
use std::io;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use walkdir::WalkDir;

use crate::{Entry, EntryKind, WalkOptions, os};
pub(crate) use packing::unpack_with;
pub use packing::{Unpacked, pack, unpack};
pub use removal::{remove, remove_abandoned};

/// More only queue up at the file system's locks.
const MAX_THREADS: usize = 4;

/// The most entries that one listing holds.
pub const MAX_ENTRIES: usize = 1_000_000;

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
