//! Files and folders to and from the worker, as streams.

use std::io::{self, Read, Write};
use std::marker::PhantomData;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::{Connection, Worker, WorkerError};
use crate::frame::MAX_DATA_BYTES;
use crate::mux::{Channel, DataReader};
use crate::protocol::Request;
use crate::tree::{self, Unpacked};
use crate::{Cancel, chunk_cache};

/// A stream of bytes from the worker. Pass the result of reading it to [`Self::finish`].
pub struct Download<'a> {
    connection: &'a Connection,
    channel: Channel,
    reader: DataReader,
    /// Whether the worker's end has failed or closed the channel.
    cut_short: bool,
    cancel: Cancel,
}

/// A stream of bytes to the worker. Pass the result of writing it to [`Self::finish`].
pub struct Upload<'a, T> {
    connection: &'a Connection,
    channel: Channel,
    /// Whether the worker's end has failed or closed the channel.
    cut_short: bool,
    cancel: Cancel,
    reply: PhantomData<T>,
}

impl Worker {
    fn download(&self, request: &Request, cancel: &Cancel) -> Result<Download<'_>, WorkerError> {
        let connection = &self.connection;
        let channel = connection.request(request)?;
        Ok(Download { connection, channel, reader: DataReader::default(), cut_short: false, cancel: cancel.clone() })
    }

    fn upload<T>(&self, request: &Request, cancel: &Cancel) -> Result<Upload<'_, T>, WorkerError> {
        let connection = &self.connection;
        let channel = connection.request(request)?;
        Ok(Upload { connection, channel, cut_short: false, cancel: cancel.clone(), reply: PhantomData })
    }

    pub fn open_file(&self, path: &str, cancel: &Cancel) -> Result<Download<'_>, WorkerError> {
        self.download(&Request::Read { path: path.into() }, cancel)
    }

    /// Opens a file for writing, and makes the folders above it.
    pub fn create_file(&self, path: &str, mode: Option<u32>, cancel: &Cancel) -> Result<Upload<'_, ()>, WorkerError> {
        self.upload(&Request::Write { path: path.into(), mode }, cancel)
    }

    /// Downloads a folder as a tar stream, which [`tree::pack`] makes.
    pub fn pack(&self, root: &str, paths: Option<Vec<String>>, cancel: &Cancel) -> Result<Download<'_>, WorkerError> {
        self.download(&Request::Pack { root: root.into(), paths }, cancel)
    }

    /// Uploads a tar stream, which [`tree::unpack`] unpacks into `root`.
    pub fn unpack(&self, root: &str, cancel: &Cancel) -> Result<Upload<'_, Unpacked>, WorkerError> {
        self.upload(&Request::Unpack { root: root.into(), chunk_cache: None }, cancel)
    }

    /// Unpacks a tar stream that pipewright has made into the worker's folder `to`. Chunks that the worker's machine
    /// has cached are not sent.
    pub fn send_tar(&self, tar: impl Read, to: &str, cancel: &Cancel) -> Result<Unpacked, WorkerError> {
        let mut tar = io::BufReader::with_capacity(MAX_DATA_BYTES, tar);
        let request = Request::Unpack { root: to.into(), chunk_cache: self.chunk_cache.clone() };
        let mut upload = self.upload(&request, cancel)?;
        let sent = match &self.chunk_cache {
            Some(folder) => {
                let listing = self.walk(folder, Default::default()).unwrap_or_default();
                let cached = listing.into_iter().map(|entry| entry.path).collect();
                chunk_cache::omit_cached_chunks(tar, cached, &mut upload)
            }
            None => io::copy(&mut tar, &mut upload).map(drop),
        };
        upload.finish(sent)
    }

    /// Reads a whole file. It is an error if the file is longer than `limit` bytes.
    pub fn read_file(&self, path: &str, limit: usize) -> Result<Vec<u8>, WorkerError> {
        let mut download = self.open_file(path, &Cancel::default())?;
        let mut content = Vec::new();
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
        if self.chunk_cache.is_some() {
            let refused = |error: io::Error| WorkerError::Refused(error.to_string());
            let (reader, writer) = io::pipe().map_err(refused)?;
            return std::thread::scope(|scope| {
                let packer = scope.spawn(move || tree::pack(from, paths, writer));
                let sent = self.send_tar(reader, to, cancel)?;
                let packed = packer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                packed.map_err(refused)?;
                Ok(sent)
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
    /// Converts the result of reading. If reading failed because the worker did, the error is the worker's reason.
    pub fn finish<T>(self, read: io::Result<T>) -> Result<T, WorkerError> {
        let error = match read {
            Ok(value) => return Ok(value),
            Err(error) => error,
        };
        if self.cancel.is_canceled() {
            return Err(WorkerError::Canceled);
        }
        if !self.cut_short {
            return Err(WorkerError::Refused(error.to_string()));
        }
        self.connection.decode::<()>(self.reader.reply)?;
        Err(self.connection.lost())
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        stop_if_canceled(&self.cancel)?;
        if self.cut_short {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let read = self.reader.read(&self.channel, buffer);
        if read.is_err() {
            self.cut_short = true;
        }
        read
    }
}

impl<T: DeserializeOwned> Upload<'_, T> {
    /// Waits for the worker's reply. If writing failed because the worker did, the error is the worker's reason.
    pub fn finish(self, written: io::Result<()>) -> Result<T, WorkerError> {
        if let Err(error) = written {
            if self.cancel.is_canceled() {
                return Err(WorkerError::Canceled);
            }
            if !self.cut_short {
                return Err(WorkerError::Refused(error.to_string()));
            }
        }
        // If the connection is gone, waiting for the reply reports it.
        let _ = self.channel.send_end();
        self.connection.decode(self.channel.next().map(|frame| frame.payload))
    }
}

impl<T> Write for Upload<'_, T> {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        stop_if_canceled(&self.cancel)?;
        let written = (&self.channel).write(data);
        if written.is_err() {
            self.cut_short = true;
        }
        written
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
