//! Files that a distant machine keeps under their digests, so that an unchanged one crosses the network once.
//!
//! In the tar stream, such a file has its digest in the header's link field, which a regular file has no use for.
//! If the machine has the file already, its entry is empty.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};
use tar::Header;

use crate::frame::MAX_DATA_BYTES;
use crate::os;

/// A smaller file costs more to keep than to send.
const MIN_BYTES: u64 = 8 << 10;

/// What the kept files may take up. Past it, those used longest ago go.
const MAX_BYTES: u64 = 10 << 30;

/// A file used since then may be about to be used by a job that has just listed it.
const RECENTLY: Duration = Duration::from_secs(3600);

/// Copies a tar stream, leaving out the content of the files that are `there`.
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
            let digest = spool_and_digest(&mut entry, &mut spool)?;
            let size = if there.insert(digest.clone()) { size } else { 0 };
            header.set_link_name_literal(digest)?;
            header.set_size(size);
            builder.append_data(&mut header, name, (&mut spool).take(size))?;
        }
    }
    // Whoever writes the stream must get to its end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    builder.into_inner()?.flush()
}

fn spool_and_digest(from: &mut impl Read, spool: &mut File) -> io::Result<String> {
    let (mut digest, mut buffer) = (Sha256::new(), vec![0; MAX_DATA_BYTES]);
    spool.rewind()?;
    while let count @ 1.. = from.read(&mut buffer)? {
        digest.update(&buffer[..count]);
        spool.write_all(&buffer[..count])?;
    }
    spool.rewind()?;
    Ok(digest.finalize().iter().map(|byte| format!("{byte:02x}")).collect())
}

/// Keeps the file that was just unpacked, or fills it from what was kept and gives its size.
pub fn exchange(header: &Header, file: &Path, folder: &Path) -> io::Result<Option<u64>> {
    let digest =
        header.link_name_bytes().filter(|it| header.entry_type().is_file() && it.iter().all(u8::is_ascii_hexdigit));
    let Some(kept) = digest.map(|digest| folder.join(&*String::from_utf8_lossy(&digest))) else { return Ok(None) };
    if header.size()? > 0 {
        let mut copy = tempfile::NamedTempFile::new_in(folder)?;
        os::set_mode(file, 0o600)?;
        io::copy(&mut File::open(file)?, copy.as_file_mut())?;
        copy.persist(kept).map_err(|error| error.error)?;
        return os::set_mode(file, header.mode()? & 0o777).map(|()| None);
    }
    fs::remove_file(file)?;
    let (mut source, mut target) = (File::open(kept)?, File::create_new(file)?);
    let size = io::copy(&mut source, &mut target)?;
    source.set_modified(SystemTime::now())?;
    target.set_modified(UNIX_EPOCH + Duration::from_secs(header.mtime()?.min(u64::from(u32::MAX))))?;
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
