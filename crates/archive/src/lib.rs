//! Archives of files on a job's machine. Every format is turned into the worker's tar stream or made from it, so the
//! machine needs no archiver, and one check keeps every name and link inside the target.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod read;
mod write;

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read, Seek};

use pipewright_worker::tree::Unpacked;
use pipewright_worker::{Cancel, Download, Worker, WorkerError};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Zip,
    Tar,
    TarGz,
    TarBz2,
    TarXz,
    /// Can be extracted, not created.
    TarZstd,
}

#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("{0} is not a zip or tar archive; 7z, rar and wim are not supported")]
    UnknownFormat(String),
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Machine(#[from] WorkerError),
}

pub struct NewArchive<'a> {
    pub format: Format,
    pub file: &'a str,
    /// The folder whose contents go in, or a single file.
    pub root: &'a str,
    /// Only these paths below `root`.
    pub paths: Option<Vec<String>>,
    /// A folder name to put in front of every path, or nothing.
    pub prefix: &'a str,
    /// Whether what the archive holds already stays in it.
    pub add: bool,
}

pub fn create(worker: &Worker, archive: NewArchive<'_>, cancel: &Cancel) -> Result<(), ArchiveError> {
    let mut sources = vec![(archive.prefix, spool(worker.pack(archive.root, archive.paths, cancel)?)?)];
    if archive.add && worker.stat(archive.file, true)?.is_some() {
        let (format, file) = open(worker, archive.file, cancel)?;
        let mut earlier = tempfile::tempfile()?;
        read::as_tar(format, file, &HashSet::new(), &mut earlier)?;
        earlier.rewind()?;
        sources.push(("", earlier));
    }
    let mut made = tempfile::tempfile()?;
    write::from_tars(archive.format, sources, &mut made, cancel)?;
    made.rewind()?;
    let mut upload = worker.create_file(archive.file, None, cancel)?;
    let copied = io::copy(&mut io::BufReader::with_capacity(64 << 10, made), &mut upload).map(drop);
    Ok(upload.finish(copied)?)
}

/// Tells the format from the content. It is an error for a zip archive to hold one of the `protected` paths.
pub fn extract(
    worker: &Worker,
    file: &str,
    into: &str,
    protected: &HashSet<String>,
    cancel: &Cancel,
) -> Result<Unpacked, ArchiveError> {
    let (format, content) = open(worker, file, cancel)?;
    let mut upload = worker.unpack(into, cancel)?;
    let sent = read::as_tar(format, content, protected, &mut upload);
    Ok(upload.finish(sent)?)
}

/// Zip needs to seek, and an archive may be written into the very folder that it is made from.
fn spool(mut download: Download<'_>) -> Result<File, ArchiveError> {
    let mut file = tempfile::tempfile()?;
    let copied = io::copy(&mut download, &mut file);
    download.finish(copied)?;
    file.rewind()?;
    Ok(file)
}

fn open(worker: &Worker, path: &str, cancel: &Cancel) -> Result<(Format, File), ArchiveError> {
    let (mut file, mut head) = (spool(worker.open_file(path, cancel)?)?, Vec::new());
    (&mut file).take(512).read_to_end(&mut head)?;
    file.rewind()?;
    let format = match head.as_slice() {
        [0x1f, 0x8b, ..] => Format::TarGz,
        _ if head.get(257..262) == Some(b"ustar") || path.to_lowercase().ends_with(".tar") => Format::Tar,
        [b'P', b'K', ..] => Format::Zip,
        [b'B', b'Z', b'h', ..] => Format::TarBz2,
        [0xfd, b'7', b'z', b'X', b'Z', ..] => Format::TarXz,
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Format::TarZstd,
        _ => return Err(ArchiveError::UnknownFormat(path.into())),
    };
    Ok((format, file))
}
