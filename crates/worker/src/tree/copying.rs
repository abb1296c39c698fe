//! Folders copied on one machine, where the kernel moves the bytes or, on some file systems, shares them.

use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use super::destination::{Destination, replacing, write_file};
use super::{Unpacked, about, each_chosen, in_parallel};
use crate::{Cancel, os};

/// A cancel is noticed after this much.
const PIECE_BYTES: u64 = 64 << 20;

/// Gives what [`super::pack`] and [`super::unpack`] would.
pub fn copy(root: &Path, paths: Option<&[String]>, to: &Path, cancel: &Cancel) -> io::Result<Unpacked> {
    copy_within(u64::MAX, root, paths, to, cancel)
}

/// As [`copy`], but no file is copied if together they are larger than `max_bytes`.
pub(crate) fn copy_within(
    max_bytes: u64,
    root: &Path,
    paths: Option<&[String]>,
    to: &Path,
    cancel: &Cancel,
) -> io::Result<Unpacked> {
    // All is listed first, since `to` may lie inside `root`.
    let mut chosen = Vec::new();
    each_chosen(root, paths, |path, name, metadata| {
        chosen.push((path.to_owned(), name.to_owned(), metadata.clone()));
        Ok(())
    })?;
    let mut destination = Destination::new(to, max_bytes)?;
    for (from, name, metadata) in chosen.iter().filter(|(.., metadata)| !metadata.is_file()) {
        let to = destination.place(name)?;
        if metadata.is_symlink() {
            let target = fs::read_link(from).map_err(about(from))?;
            replacing(&to, || os::make_link(&target, &to)).map_err(about(&to))?;
            destination.count_link();
        } else if metadata.is_dir() {
            copy_folder(metadata, &to).map_err(about(&to))?;
        }
    }
    let mut files = Vec::new();
    for (from, name, metadata) in chosen.iter().filter(|(.., metadata)| metadata.is_file()) {
        destination.ensure_room_for(metadata.len())?;
        files.push((from, destination.place(name)?, metadata));
        destination.count_file(metadata.len(), os::mode(metadata));
    }
    // A list may name a file twice, and two threads must not make it at once.
    files.sort_unstable_by(|a, b| a.1.as_os_str().cmp(b.1.as_os_str()));
    files.dedup_by(|a, b| a.1 == b.1);
    // Neighbours stay together, since the files of one folder are made one at a time.
    let shares: Vec<_> = files.chunks(files.len().div_ceil(16).clamp(32, 256)).collect();
    in_parallel(&shares, |share| share.iter().try_for_each(|(from, to, found)| copy_file(from, found, to, cancel)))?;
    Ok(destination.written)
}

/// Moves what is below `root` into `to`, which is on the same file system. Files of the same name are replaced.
pub fn move_into(root: &Path, to: &Path) -> io::Result<()> {
    let mut entries = Vec::new();
    each_chosen(root, None, |_, name, metadata| {
        entries.push((name.to_owned(), metadata.clone()));
        Ok(())
    })?;
    let mut destination = Destination::new(to, u64::MAX)?;
    for (name, metadata) in entries {
        let target = destination.place(&name)?;
        if metadata.is_dir() {
            copy_folder(&metadata, &target).map_err(about(&target))?;
            continue;
        }
        fs::rename(root.join(name), &target).map_err(about(&target))?;
        if metadata.is_symlink() {
            destination.count_link();
        }
    }
    Ok(())
}

fn copy_folder(metadata: &Metadata, to: &Path) -> io::Result<()> {
    if !to.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        fs::create_dir(to)?;
    }
    // Its contents are still to come.
    os::set_mode(to, os::mode(metadata) & 0o777 | 0o700)
}

fn copy_file(from: &Path, metadata: &Metadata, to: &Path, cancel: &Cancel) -> io::Result<()> {
    let source = File::open(from).map_err(about(from))?;
    write_file(to, os::mode(metadata), metadata.modified()?, |file| {
        // A file that is still growing is cut at the length that it had.
        for start in (0..metadata.len()).step_by(PIECE_BYTES as usize) {
            if cancel.is_canceled() {
                return Err(io::Error::other("canceled"));
            }
            io::copy(&mut (&source).take(PIECE_BYTES.min(metadata.len() - start)), file)?;
        }
        Ok(())
    })
}

#[cfg(test)]
#[cfg(unix)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::WalkOptions;
    use crate::tree::{pack, unpack, walk};

    #[test]
    fn a_copy_is_what_a_stream_gives() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        ["from/empty", "from/bin"].iter().for_each(|folder| fs::create_dir_all(at(folder)).unwrap());
        (0..100).for_each(|n| fs::write(at(&format!("from/bin/{n}")), "x".repeat(n)).unwrap());
        os::set_mode(&at("from/bin/7"), 0o555).unwrap();
        symlink("bin/7", at("from/link")).unwrap();
        let mut stream = Vec::new();
        pack(&at("from"), None, &mut stream).unwrap();
        let listing = |name| {
            let found = walk(&at(name), WalkOptions::default()).unwrap().into_iter();
            found.map(|it| (it.path, it.kind, it.size, it.mode)).collect::<Vec<_>>()
        };
        // The second round finds everything in its way.
        for _ in 0..2 {
            let copied = copy(&at("from"), None, &at("copied"), &Cancel::default()).unwrap();
            assert_eq!(copied, unpack(&stream[..], &at("streamed")).unwrap());
            assert_eq!([listing("copied"), listing("streamed")], [listing("from"), listing("from")]);
        }
    }

    #[test]
    fn a_link_that_is_there_already_does_not_lead_a_copy_outside() {
        let scratch = tempfile::tempdir().unwrap();
        let at = |name: &str| scratch.path().join(name);
        ["from/way", "to", "outside"].iter().for_each(|folder| fs::create_dir_all(at(folder)).unwrap());
        fs::write(at("from/way/file"), "").unwrap();
        symlink("../outside", at("to/way")).unwrap();
        for paths in [None, Some(&["way/file".to_string()][..])] {
            assert!(copy(&at("from"), paths, &at("to"), &Cancel::default()).is_err());
        }
        assert!(!at("outside/file").exists());
    }
}
