//! Pieces of files that a distant machine keeps under their digests, so that what is unchanged crosses the network
//! once. Files are cut by their content, so that a git pack with one more commit in it is mostly known pieces.
//!
//! In the tar stream, such a file has a mark in the header's link field, which a regular file has no use for. For each
//! piece its entry holds the digest, a length, and so many bytes: none if the machine has the piece already.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use fastcdc::v2020::StreamCDC;
use sha2::{Digest, Sha256};
use tar::Header;

use crate::frame::MAX_DATA_BYTES;
use crate::os;

/// A smaller file costs more to keep than to send.
const MIN_BYTES: u64 = 8 << 10;

/// Half a piece's size is the least, and four times it the most.
const PIECE_BYTES: usize = 512 << 10;

const IN_PIECES: &[u8] = b"pieces";

/// What the kept pieces may take up. Past it, those used longest ago go.
const MAX_BYTES: u64 = 10 << 30;

/// A piece used since then may be about to be used by a job that has just listed it.
const RECENTLY: Duration = Duration::from_secs(3600);

/// Copies a tar stream, leaving out the pieces that are `there`.
pub fn abridge(from: impl Read, mut there: HashSet<String>, to: impl Write) -> io::Result<()> {
    let (mut archive, mut spool) = (tar::Archive::new(from), tempfile::tempfile()?);
    let mut builder = tar::Builder::new(BufWriter::with_capacity(MAX_DATA_BYTES, to));
    for entry in archive.entries()? {
        let mut entry = entry?;
        let (mut header, name, size) = (entry.header().clone(), entry.path()?.into_owned(), entry.size());
        if let Some(target) = entry.link_name()? {
            builder.append_link(&mut header, name, target)?;
        } else if size < MIN_BYTES {
            builder.append_data(&mut header, name, entry)?;
        } else {
            let size = spool_pieces(&mut entry, &mut there, &mut spool)?;
            header.set_link_name_literal(IN_PIECES)?;
            header.set_size(size);
            builder.append_data(&mut header, name, (&mut spool).take(size))?;
        }
    }
    // Whoever writes the stream must get to its end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    builder.into_inner()?.flush()
}

/// Gives how much it has written, which the entry's header must say first.
fn spool_pieces(file: impl Read, there: &mut HashSet<String>, spool: &mut File) -> io::Result<u64> {
    spool.rewind()?;
    for piece in StreamCDC::new(file, PIECE_BYTES / 2, PIECE_BYTES, PIECE_BYTES * 4) {
        let content = piece?.data;
        let digest = Sha256::digest(&content);
        let sent = if there.insert(hex::encode(digest)) { &content[..] } else { &[] };
        spool.write_all(&[&digest[..], &(sent.len() as u32).to_le_bytes()].concat())?;
        spool.write_all(sent)?;
    }
    let size = spool.stream_position()?;
    spool.rewind().map(|()| size)
}

/// If the file that was just unpacked came in pieces, keeps the new ones, puts it together and gives its size.
pub fn exchange(header: &Header, file: &Path, folder: &Path) -> io::Result<Option<u64>> {
    if !header.entry_type().is_file() || header.link_name_bytes().as_deref() != Some(IN_PIECES) {
        return Ok(None);
    }
    os::set_mode(file, 0o600)?;
    let mut pieces = BufReader::new(File::open(file)?);
    fs::remove_file(file)?;
    let (mut whole, mut size) = (File::create_new(file)?, 0);
    while !pieces.fill_buf()?.is_empty() {
        let (mut digest, mut length) = ([0; 32], [0; 4]);
        pieces.read_exact(&mut digest).and_then(|()| pieces.read_exact(&mut length))?;
        let (kept, length) = (folder.join(hex::encode(digest)), u32::from_le_bytes(length));
        if length > 0 {
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            io::copy(&mut (&mut pieces).take(length.into()), draft.as_file_mut())?;
            draft.persist(&kept).map_err(|error| error.error)?;
        }
        let mut piece = File::open(kept)?;
        size += io::copy(&mut piece, &mut whole)?;
        piece.set_modified(SystemTime::now())?;
    }
    whole.set_modified(UNIX_EPOCH + Duration::from_secs(header.mtime()?.min(u64::from(u32::MAX))))?;
    os::set_mode(file, header.mode()? & 0o777).map(|()| Some(size))
}

pub fn evict(folder: &Path) {
    let described =
        |entry: fs::DirEntry| entry.metadata().and_then(|it| Ok((it.modified()?, it.len(), entry.path()))).ok();
    let mut files: Vec<_> = fs::read_dir(folder).into_iter().flatten().flatten().filter_map(described).collect();
    files.sort();
    let mut bytes = 0;
    for (used, size, path) in files.into_iter().rev() {
        bytes += size;
        if bytes > MAX_BYTES && used.elapsed().is_ok_and(|age| age > RECENTLY) {
            let _ = fs::remove_file(path);
        }
    }
}
