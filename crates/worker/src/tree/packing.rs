//! Folders as tar streams.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Component, Path};

use tar::{EntryType, Header};
use walkdir::WalkDir;

use super::about;
use crate::frame::MAX_DATA_BYTES;
use crate::os;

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
    use super::*;
    use crate::WalkOptions;
    use crate::tree::walk;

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
}
