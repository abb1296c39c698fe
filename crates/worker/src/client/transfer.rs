//! Files and folders to and from the worker, as streams.

use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::{Link, Worker, WorkerError};
use crate::frame::MAX_DATA_BYTES;
use crate::mux::{Channel, DataReader};
use crate::protocol::Request;
use crate::tree::{self, Unpacked};
use crate::{Cancel, kept};

/// Bytes from the worker. Pass what came of reading them through [`Self::finish`].
pub struct Download<'a> {
    link: &'a Link,
    channel: Channel,
    reader: DataReader,
    cut_short: bool,
    cancel: Cancel,
}

/// Bytes for the worker. Pass what came of writing them through [`Self::finish`].
pub struct Upload<'a, T> {
    link: &'a Link,
    channel: Channel,
    cut_short: bool,
    cancel: Cancel,
    reply: PhantomData<T>,
}

impl Worker {
    fn download(&self, request: &Request, cancel: &Cancel) -> Result<Download<'_>, WorkerError> {
        let (link, channel) = (&self.link, self.link.request(request)?);
        Ok(Download { link, channel, reader: DataReader::default(), cut_short: false, cancel: cancel.clone() })
    }

    fn upload<T>(&self, request: &Request, cancel: &Cancel) -> Result<Upload<'_, T>, WorkerError> {
        let (link, channel) = (&self.link, self.link.request(request)?);
        Ok(Upload { link, channel, cut_short: false, cancel: cancel.clone(), reply: PhantomData })
    }

    pub fn open_file(&self, path: &str, cancel: &Cancel) -> Result<Download<'_>, WorkerError> {
        self.download(&Request::Read { path: path.into() }, cancel)
    }

    /// Makes the folders above it too.
    pub fn create_file(&self, path: &str, mode: Option<u32>, cancel: &Cancel) -> Result<Upload<'_, ()>, WorkerError> {
        self.upload(&Request::Write { path: path.into(), mode }, cancel)
    }

    /// A tar stream, as [`tree::pack`] makes it.
    pub fn pack(&self, root: &str, paths: Option<Vec<String>>, cancel: &Cancel) -> Result<Download<'_>, WorkerError> {
        self.download(&Request::Pack { root: root.into(), paths }, cancel)
    }

    /// Takes a tar stream, as [`tree::unpack`] does.
    pub fn unpack(&self, root: &str, cancel: &Cancel) -> Result<Upload<'_, Unpacked>, WorkerError> {
        self.upload(&Request::Unpack { root: root.into(), kept_files: None }, cancel)
    }

    /// Unpacks a tar stream of our own making there, without sending the files that the machine has kept.
    pub fn send_tar(&self, tar: impl Read, to: &str, cancel: &Cancel) -> Result<Unpacked, WorkerError> {
        let mut tar = io::BufReader::with_capacity(MAX_DATA_BYTES, tar);
        let mut upload =
            self.upload(&Request::Unpack { root: to.into(), kept_files: self.kept_files.clone() }, cancel)?;
        let sent = match &self.kept_files {
            Some(folder) => {
                let there =
                    self.walk(folder, Default::default()).unwrap_or_default().into_iter().map(|entry| entry.path);
                kept::abridge(tar, there.collect(), &mut upload)
            }
            None => io::copy(&mut tar, &mut upload).map(drop),
        };
        upload.finish(sent)
    }

    /// A whole file, or an error if it is longer than `limit`.
    pub fn read_file(&self, path: &str, limit: usize) -> Result<Vec<u8>, WorkerError> {
        let (mut download, mut content) = (self.open_file(path, &Cancel::default())?, Vec::new());
        let read = (&mut download).take(limit as u64 + 1).read_to_end(&mut content);
        if download.finish(read)? > limit {
            return Err(WorkerError::Refused(format!("{path} is larger than the limit of {limit} bytes")));
        }
        Ok(content)
    }

    pub fn write_file(&self, path: &str, content: &[u8], mode: Option<u32>) -> Result<(), WorkerError> {
        let mut upload = self.create_file(path, mode, &Cancel::default())?;
        let written = upload.write_all(content);
        upload.finish(written)
    }

    /// Copies `paths` below `from` on the worker's machine, or all of it, into the folder `to` on this one.
    pub fn fetch_tree(
        &self,
        from: &str,
        paths: Option<Vec<String>>,
        to: &Path,
        cancel: &Cancel,
    ) -> Result<Unpacked, WorkerError> {
        self.fetch_tree_within(u64::MAX, from, paths, to, cancel)
    }

    /// As [`Self::fetch_tree`], but it stops before the file that would take it past `max_bytes`.
    pub fn fetch_tree_within(
        &self,
        max_bytes: u64,
        from: &str,
        paths: Option<Vec<String>>,
        to: &Path,
        cancel: &Cancel,
    ) -> Result<Unpacked, WorkerError> {
        if self.shares_files {
            let copied = tree::copy_within(max_bytes, Path::new(from), paths.as_deref(), to, cancel);
            return copied.map_err(|error| copy_error(&error, cancel));
        }
        let mut download = self.pack(from, paths, cancel)?;
        let unpacked = tree::unpack_within(max_bytes, &mut download, to);
        if unpacked.as_ref().is_err_and(tree::is_past_the_limit) {
            return Err(WorkerError::TooLarge);
        }
        // A packer that fails still closes its archive properly, so only the stream's own end tells that all came.
        let unpacked = unpacked.and_then(|unpacked| io::copy(&mut download, &mut io::sink()).map(|_| unpacked));
        download.finish(unpacked)
    }

    /// Copies `paths` below `from` on this machine, or all of it, into the folder `to` on the worker's.
    pub fn send_tree(
        &self,
        from: &Path,
        paths: Option<&[String]>,
        to: &str,
        cancel: &Cancel,
    ) -> Result<Unpacked, WorkerError> {
        if self.shares_files {
            return tree::copy(from, paths, Path::new(to), cancel).map_err(|error| copy_error(&error, cancel));
        }
        if self.kept_files.is_some() {
            let refused = |error: io::Error| WorkerError::Refused(error.to_string());
            let (reader, writer) = io::pipe().map_err(refused)?;
            return std::thread::scope(|scope| {
                let packer = scope.spawn(move || tree::pack(from, paths, writer));
                let sent = self.send_tar(reader, to, cancel)?;
                packer.join().map_or(Ok(()), |packed| packed.map_err(refused)).map(|()| sent)
            });
        }
        let mut upload = self.unpack(to, cancel)?;
        let packed = tree::pack(from, paths, &mut upload);
        upload.finish(packed)
    }
}

fn copy_error(error: &io::Error, cancel: &Cancel) -> WorkerError {
    if cancel.is_canceled() {
        WorkerError::Canceled
    } else if tree::is_past_the_limit(error) {
        WorkerError::TooLarge
    } else if error.kind() == io::ErrorKind::NotFound {
        WorkerError::NotFound(error.to_string())
    } else {
        WorkerError::Refused(error.to_string())
    }
}

fn stop_if_canceled(cancel: &Cancel) -> io::Result<()> {
    if cancel.is_canceled() { Err(io::Error::other("canceled")) } else { Ok(()) }
}

impl Download<'_> {
    /// Where reading failed because the worker did, this gives the worker's reason.
    pub fn finish<T>(self, read: io::Result<T>) -> Result<T, WorkerError> {
        read.map_err(|error| match () {
            () if self.cancel.is_canceled() => WorkerError::Canceled,
            () if self.cut_short => self.link.decode::<()>(self.reader.reply).err().unwrap_or_else(|| self.link.lost()),
            () => WorkerError::Refused(error.to_string()),
        })
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        stop_if_canceled(&self.cancel)?;
        if self.cut_short {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.reader.read(&self.channel, buffer).inspect_err(|_| self.cut_short = true)
    }
}

impl<T: DeserializeOwned> Upload<'_, T> {
    /// Waits for the worker's verdict. Where writing failed because the worker did, this gives the worker's reason.
    pub fn finish(self, written: io::Result<()>) -> Result<T, WorkerError> {
        match written {
            Err(_) if self.cancel.is_canceled() => return Err(WorkerError::Canceled),
            Err(error) if !self.cut_short => return Err(WorkerError::Refused(error.to_string())),
            _ => drop(self.channel.send_end()),
        }
        self.link.decode(self.channel.next().map(|frame| frame.payload))
    }
}

impl<T> Write for Upload<'_, T> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        stop_if_canceled(&self.cancel)?;
        (&self.channel).write(data).inspect_err(|_| self.cut_short = true)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
