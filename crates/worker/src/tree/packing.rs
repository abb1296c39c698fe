//! Folders as tar streams.

use std::fs::{self, File, Metadata};
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use tar::{EntryType, Header};

use super::destination::{Destination, write_file};
use super::{Unpacked, about, visit_entries};
use crate::frame::MAX_DATA_BYTES;
use crate::os;

/// Writes `paths` below `root`, or all that is below it, as a tar stream. Links stay links, and sockets, pipes and
/// devices are left out. A `root` that is a file is packed under its own name.
pub fn pack(root: &Path, paths: Option<&[String]>, to: impl Write) -> io::Result<()> {
    let mut archive = tar::Builder::new(BufWriter::with_capacity(MAX_DATA_BYTES, to));
    visit_entries(root, paths, |path, name, metadata| append(&mut archive, path, name, metadata))?;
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
        let content = File::open(path)?.chain(io::repeat(0)).take(metadata.len());
        let buffer = metadata.len().min(MAX_DATA_BYTES as u64) as usize;
        archive.append_data(&mut header, name, BufReader::with_capacity(buffer, content))
    } else {
        Ok(())
    }
}

/// Unpacks a tar stream into `root`, and nowhere else, whatever names and links it holds.
pub fn unpack(from: impl Read, root: &Path) -> io::Result<Unpacked> {
    unpack_with_cache(from, root, None)
}

/// Like [`unpack`], but it stops before the file that would take it past `max_bytes`.
pub fn unpack_within(max_bytes: u64, from: impl Read, root: &Path) -> io::Result<Unpacked> {
    unpack_entries(from, root, None, max_bytes)
}

/// Like [`unpack`], for a stream that may refer to chunks in the folder `chunk_cache`.
pub(crate) fn unpack_with_cache(from: impl Read, root: &Path, chunk_cache: Option<&Path>) -> io::Result<Unpacked> {
    unpack_entries(from, root, chunk_cache, u64::MAX)
}

fn unpack_entries(from: impl Read, root: &Path, chunk_cache: Option<&Path>, max_bytes: u64) -> io::Result<Unpacked> {
    let mut destination = Destination::new(root, max_bytes)?;
    let mut buffer = vec![0; MAX_DATA_BYTES];
    for entry in tar::Archive::new(from).entries()? {
        let mut entry = entry?;
        let kind = entry.header().entry_type();
        let mode = entry.header().mode()?;
        let path = destination.prepare_path(&entry.path()?)?;
        destination.ensure_room_for(entry.size())?;
        // Regular files are written here, since the tar crate would write them in small pieces. Old archives mark a
        // folder only by a trailing slash.
        if kind == EntryType::Regular && !entry.path_bytes().ends_with(b"/") {
            let seconds = entry.header().mtime().unwrap_or(0).min(u64::from(u32::MAX));
            let modified = UNIX_EPOCH + Duration::from_secs(seconds);
            let size = entry.size();
            write_file(&path, mode, modified, |file| copy_exact(&mut entry, size, file, &mut buffer))?;
            let reassembled_size = match chunk_cache {
                Some(folder) => crate::chunk_cache::reassemble(entry.header(), &path, folder)?,
                None => None,
            };
            destination.count_file(reassembled_size.unwrap_or(size), mode);
            continue;
        }
        if kind == EntryType::Symlink
            && let Some(target) = entry.link_name()?
        {
            destination.add_link(path, target.into_owned())?;
            continue;
        }
        if kind == EntryType::Regular || kind == EntryType::Directory {
            make_folder(&path, mode).map_err(about(&path))?;
            continue;
        }
        entry.unpack_in(root).map_err(|error| {
            let cause = std::error::Error::source(&error).map_or_else(String::new, |cause| format!(": {cause}"));
            io::Error::new(error.kind(), format!("{error}{cause}"))
        })?;
        destination.count_link();
    }
    destination.finish()
}

/// A link to a folder may stand in its place, and what that leads to is left as it is.
fn make_folder(path: &Path, mode: u32) -> io::Result<()> {
    fs::create_dir_all(path)?;
    // The owner needs full access, since the folder's contents are still to be written.
    if path.is_symlink() { Ok(()) } else { os::set_mode(path, mode & 0o777 | 0o700) }
}

/// Copies exactly `size` bytes through `buffer`.
fn copy_exact(from: &mut impl Read, mut size: u64, to: &mut File, buffer: &mut [u8]) -> io::Result<()> {
    while size > 0 {
        let length = size.min(buffer.len() as u64) as usize;
        from.read_exact(&mut buffer[..length])?;
        to.write_all(&buffer[..length])?;
        size -= length as u64;
    }
    Ok(())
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
            vec![("l", EntryType::Symlink, "../outside"), ("l/", EntryType::Directory, "")],
            vec![("l", EntryType::Symlink, "../outside"), ("./l/.", EntryType::Directory, "")],
            vec![("l", EntryType::Symlink, "../outside"), ("l/", EntryType::Regular, "")],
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
