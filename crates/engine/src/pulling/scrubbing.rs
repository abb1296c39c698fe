//! Sending a folder without the secrets that are in it.

use std::collections::VecDeque;
use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Write};
use std::path::Path;

use pipewright_worker::tree::about;
use serde::{Deserialize, Serialize};
use tar::{Builder, Header};
use walkdir::WalkDir;

use crate::{MaskedStream, Masker};

const BUFFER_BYTES: usize = 256 << 10;

/// The report names no more files of each kind than this.
const MAX_NAMED: usize = 100;

/// What was changed or left out. As JSON it follows the end of the tar stream, and so also shows that none is missing.
#[derive(Default, Serialize, Deserialize)]
pub struct ScrubbedFolder {
    pub masked: Vec<String>,
    /// Those that cannot be read, and those with a secret in their name or, for a link, in its target.
    pub left_out: Vec<String>,
}

pub struct Scrubbing<'a> {
    pub masker: &'a Masker,
    /// The folder from which the run's checkouts may borrow git's objects.
    pub shared_history: &'a Path,
}

impl Scrubbing<'_> {
    /// No link is followed, so nothing that a job has put there can lead to a file of the server's.
    pub fn pack(&self, root: &Path, to: impl Write) -> io::Result<()> {
        let mut archive = Builder::new(BufWriter::with_capacity(BUFFER_BYTES, to));
        let mut report = ScrubbedFolder::default();
        for found in WalkDir::new(root).min_depth(1) {
            let path = match &found {
                Ok(entry) => entry.path(),
                Err(error) => error.path().unwrap_or(root),
            };
            let name = path.strip_prefix(root).unwrap_or(path);
            let treatment = if found.is_ok() { self.append(&mut archive, path, name)? } else { Treatment::LeftOut };
            let list = match treatment {
                Treatment::Whole => continue,
                Treatment::Masked => &mut report.masked,
                Treatment::LeftOut => &mut report.left_out,
            };
            if list.len() < MAX_NAMED {
                list.push(self.masker.mask(&name.to_string_lossy()).into());
            }
        }
        let mut to = archive.into_inner()?;
        serde_json::to_writer(&mut to, &report)?;
        to.flush()
    }

    fn append(&self, archive: &mut Builder<impl Write>, path: &Path, name: &Path) -> io::Result<Treatment> {
        let holds_secret = |path: &Path| self.masker.holds_secret(&path.to_string_lossy());
        let Ok(metadata) = path.symlink_metadata() else { return Ok(Treatment::LeftOut) };
        let target = fs::read_link(path).ok();
        if holds_secret(name) || target.as_deref().is_some_and(holds_secret) {
            return Ok(Treatment::LeftOut);
        }
        if let Some(target) = target {
            archive.append_link(&mut header_of(&metadata), name, target)?;
        } else if metadata.is_dir() {
            archive.append_data(&mut header_of(&metadata), name, io::empty())?;
        } else if metadata.is_file() && !self.append_borrowed_objects(archive, path, name)? {
            return self.append_file(archive, path, name, &metadata);
        }
        Ok(Treatment::Whole)
    }

    /// A header gives the size first, so a file is read once to measure it, and then again.
    fn append_file(
        &self,
        archive: &mut Builder<impl Write>,
        path: &Path,
        name: &Path,
        metadata: &Metadata,
    ) -> io::Result<Treatment> {
        let Ok(mut measured) = MaskedFile::open(path, self.masker) else { return Ok(Treatment::LeftOut) };
        let size = io::copy(&mut measured, &mut io::sink()).map_err(about(name))?;
        let mut header = header_of(metadata);
        header.set_size(size);
        let content = MaskedFile::open(path, self.masker).map_err(about(name))?;
        archive.append_data(&mut header, name, content.chain(io::repeat(0)).take(size))?;
        Ok(if measured.stream.has_masked() { Treatment::Masked } else { Treatment::Whole })
    }

    /// If `path` makes a checkout borrow from the shared history, this sends those objects in its place and says so.
    fn append_borrowed_objects(&self, archive: &mut Builder<impl Write>, path: &Path, name: &Path) -> io::Result<bool> {
        if !name.ends_with("objects/info/alternates") {
            return Ok(false);
        }
        let Some(own_objects) = name.ancestors().nth(2) else { return Ok(false) };
        let lender = pipewright_config::read_text(path).and_then(|text| Path::new(text.trim_end()).canonicalize());
        let Some(lender) = lender.ok().filter(|lender| lender.starts_with(self.shared_history)) else {
            return Ok(false);
        };
        for entry in WalkDir::new(&lender) {
            let entry = entry?;
            if entry.file_type().is_file()
                && let Ok(inside) = entry.path().strip_prefix(&lender)
            {
                archive.append_file(own_objects.join(inside), &mut File::open(entry.path())?)?;
            }
        }
        Ok(true)
    }
}

enum Treatment {
    Whole,
    Masked,
    LeftOut,
}

fn header_of(metadata: &Metadata) -> Header {
    let mut header = Header::new_gnu();
    header.set_metadata(metadata);
    header
}

/// Reads a file with its secrets masked.
struct MaskedFile<'a> {
    file: File,
    has_ended: bool,
    masker: &'a Masker,
    stream: MaskedStream,
    /// What has been masked, and not read yet.
    masked: VecDeque<u8>,
}

impl<'a> MaskedFile<'a> {
    fn open(path: &Path, masker: &'a Masker) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { file, has_ended: false, masker, stream: MaskedStream::default(), masked: VecDeque::new() })
    }

    fn mask_next_piece(&mut self) -> io::Result<()> {
        let mut piece = Vec::new();
        (&self.file).take(BUFFER_BYTES as u64).read_to_end(&mut piece)?;
        self.has_ended = piece.is_empty();
        let mut keep = |bytes: &[u8]| self.masked.extend(bytes);
        if self.has_ended {
            self.stream.finish(self.masker, &mut keep);
        } else {
            self.stream.push(self.masker, &piece, &mut keep);
        }
        Ok(())
    }
}

impl Read for MaskedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        // A piece may give nothing yet, if all of it could be the start of a secret.
        while self.masked.is_empty() && !self.has_ended {
            self.mask_next_piece()?;
        }
        self.masked.read(buffer)
    }
}
