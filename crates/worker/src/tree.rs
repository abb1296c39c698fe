//! Folders on this machine: listed, removed, and moved as tar streams. Both ends of a connection use this.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path};
use std::time::UNIX_EPOCH;

use tar::{EntryType, Header};
use walkdir::WalkDir;

use crate::frame::MAX_DATA_BYTES;
use crate::{Entry, EntryKind, WalkOptions, os};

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
        let inside = fs::read_dir(&folder).into_iter().flatten().flatten();
        folders.extend(inside.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()));
    }
}

/// Writes `paths` below `root`, or all that is below it, as a tar stream. Links stay links, and sockets, pipes and
/// devices are left out. A `root` that is a file is packed under its own name.
pub fn pack(root: &Path, paths: Option<&[String]>, to: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(MAX_DATA_BYTES, to));
    let metadata = fs::metadata(root).map_err(about(root))?;
    if let (true, Some(name)) = (metadata.is_file(), root.file_name()) {
        append(&mut archive, root, Path::new(name), &metadata).map_err(about(root))?;
    } else if let Some(paths) = paths {
        for name in paths {
            let path = root.join(name);
            let appended = fs::symlink_metadata(&path).and_then(|m| append(&mut archive, &path, Path::new(name), &m));
            appended.map_err(about(&path))?;
        }
    } else {
        for found in WalkDir::new(root).min_depth(1) {
            let found = found.map_err(|error| io::Error::other(error.to_string()))?;
            let (path, name) = (found.path(), found.path().strip_prefix(root).unwrap_or(found.path()));
            fs::symlink_metadata(path).and_then(|m| append(&mut archive, path, name, &m)).map_err(about(path))?;
        }
    }
    archive.into_inner()?.flush()
}

fn append(archive: &mut tar::Builder<impl Write>, path: &Path, name: &Path, metadata: &Metadata) -> io::Result<()> {
    let mut header = Header::new_gnu();
    header.set_metadata(metadata);
    if metadata.is_symlink() {
        archive.append_link(&mut header, name, fs::read_link(path)?)
    } else if metadata.is_dir() {
        archive.append_data(&mut header, name, io::empty())
    } else if metadata.is_file() {
        // The header has promised a length, and the file may be growing or shrinking.
        archive.append_data(&mut header, name, File::open(path)?.chain(io::repeat(0)).take(metadata.len()))
    } else {
        Ok(())
    }
}

/// What [`unpack`] wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Unpacked {
    /// Files and links.
    pub files: u64,
    pub bytes: u64,
    pub executables: u64,
}

/// Unpacks a tar stream into `root`, and nowhere else, whatever names and links it holds.
pub fn unpack(from: impl Read, root: &Path) -> io::Result<Unpacked> {
    unpack_with(from, root, None)
}

pub(crate) fn unpack_with(from: impl Read, root: &Path, kept_files: Option<&Path>) -> io::Result<Unpacked> {
    fs::create_dir_all(root).map_err(about(root))?;
    let mut unpacked = Unpacked::default();
    for entry in tar::Archive::new(from).entries()? {
        let mut entry = entry?;
        let (name, kind, mode) = (entry.path()?.into_owned(), entry.header().entry_type(), entry.header().mode()?);
        if name.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(io::Error::other(format!("`{}` would land outside {}", name.display(), root.display())));
        }
        // The tar crate refuses to go through a link that leaves `root`.
        entry.unpack_in(root).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(String::new, |cause| format!(": {cause}"));
            io::Error::new(error.kind(), format!("{error}{cause}"))
        })?;
        if kind != EntryType::Directory {
            unpacked.files += 1;
            let exchanged = kept_files.map(|folder| crate::kept::exchange(entry.header(), &root.join(&name), folder));
            unpacked.bytes += exchanged.transpose()?.flatten().unwrap_or(entry.size());
            unpacked.executables += u64::from(kind.is_file() && mode & 0o111 != 0);
        } else if mode & 0o700 != 0o700 && !root.join(&name).is_symlink() {
            // Its contents are still to come.
            os::set_mode(&root.join(&name), mode & 0o777 | 0o700)?;
        }
    }
    Ok(unpacked)
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn archive(entries: &[(&str, EntryType, &str)]) -> Vec<u8> {
        let mut builder = tar::Builder::new(Vec::new());
        for (name, kind, link) in entries {
            let mut header = Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.as_old_mut().linkname[..link.len()].copy_from_slice(link.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(0);
            header.set_mode(0o500);
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        builder.into_inner().unwrap()
    }

    #[test]
    fn no_name_or_link_reaches_outside_the_root() {
        let scratch = tempfile::tempdir().unwrap();
        let outside = scratch.path().join("outside");
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("kept"), "kept").unwrap();
        let before = walk(&outside, WalkOptions::default()).unwrap();
        let mode = os::mode(&fs::metadata(&outside).unwrap());
        let attempts = [
            vec![("../outside/new", EntryType::Regular, "")],
            vec![("l", EntryType::Symlink, "../outside"), ("l/new", EntryType::Regular, "")],
            vec![("l", EntryType::Symlink, "../outside"), ("l/sub/new", EntryType::Regular, "")],
            vec![("l", EntryType::Symlink, "../outside"), ("l", EntryType::Directory, "")],
            vec![("l", EntryType::Symlink, "../outside/kept"), ("l", EntryType::Regular, "")],
            vec![("h", EntryType::Link, "../outside/kept"), ("h", EntryType::Regular, "")],
        ];
        for (index, entries) in attempts.iter().enumerate() {
            let _ = unpack(&archive(entries)[..], &scratch.path().join(index.to_string()));
            assert_eq!(walk(&outside, WalkOptions::default()).unwrap(), before, "{entries:?}");
            assert_eq!(os::mode(&fs::metadata(&outside).unwrap()), mode, "{entries:?}");
        }
    }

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
