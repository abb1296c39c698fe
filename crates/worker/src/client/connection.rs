//! The engine's end of the connection to a worker: requests, replies and shutdown.

use std::io;
use std::process::Child;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, bounded};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::WorkerError;
use super::child::{PipedChild, read_tail};
use crate::frame::Kind;
use crate::mux::{Channel, Mux};
use crate::os;
use crate::protocol::{Reply, Request, SHUTDOWN_CHANNEL};

/// How long a worker gets to end its job's processes.
pub const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(20);

/// How long to wait for the child's stderr to close once the connection is lost.
const STDERR_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Connection {
    mux: Arc<Mux>,
    /// The worker, or the command that leads to it. This is `None` only while the connection is being dropped.
    child: Mutex<Option<Child>>,
    /// The value of [`os::MARKER_VARIABLE`] in the environment of the child and of its descendants.
    marker: String,
    /// The channel on which the worker confirms that it has ended its job's processes.
    shutdown: Channel,
    next_channel: AtomicU32,
    why_ended: Arc<OnceLock<String>>,
    /// Delivers the end of the child's stderr when that closes. This is where bwrap or ssh explain a failure.
    stderr_receiver: Receiver<String>,
    /// What `stderr_receiver` delivered, once a request has found the connection lost.
    stderr_tail: OnceLock<String>,
}

impl Connection {
    pub fn open(PipedChild { mut child, marker }: PipedChild) -> io::Result<Self> {
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let mux = Mux::new(stdin);
        let why_ended = Arc::new(OnceLock::new());
        let shutdown = mux.open(SHUTDOWN_CHANNEL);

        let reader_mux = Arc::clone(&mux);
        let reader_why_ended = Arc::clone(&why_ended);
        std::thread::Builder::new().spawn(move || {
            // A worker sends no requests of its own.
            let error = reader_mux.dispatch(stdout, |_, _| {});
            reader_why_ended.set(error.to_string())
        })?;

        let (sender, stderr_receiver) = bounded(1);
        std::thread::Builder::new().spawn(move || sender.send(read_tail(stderr)))?;

        Ok(Self {
            mux,
            child: Mutex::new(Some(child)),
            marker,
            shutdown,
            next_channel: AtomicU32::new(SHUTDOWN_CHANNEL + 1),
            why_ended,
            stderr_receiver,
            stderr_tail: OnceLock::new(),
        })
    }

    /// Sends heartbeats, and marks the connection as lost if the worker's heartbeats stop.
    pub fn start_heartbeats(&self, interval: Duration) {
        let mux = Arc::clone(&self.mux);
        let why_ended = Arc::clone(&self.why_ended);
        self.mux.keep_alive(interval, move || {
            let _ = why_ended.set("the worker's heartbeat timed out".into());
            mux.close_channels();
        });
    }

    pub fn kill_child(&self) {
        if let Some(child) = self.child.lock().as_mut() {
            let _ = child.kill();
        }
    }

    pub fn is_lost(&self) -> bool {
        self.why_ended.get().is_some() || self.stderr_tail.get().is_some()
    }

    /// Sends a request, and returns the channel on which the worker answers it.
    pub fn request(&self, request: &Request) -> Result<Channel, WorkerError> {
        let channel = self.mux.open(self.next_channel.fetch_add(1, Relaxed));
        match channel.send_message(Kind::Request, request) {
            Ok(()) => Ok(channel),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(WorkerError::Refused(error.to_string())),
            Err(_) => Err(self.lost()),
        }
    }

    /// Sends a request and waits for its reply.
    pub fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T, WorkerError> {
        let channel = self.request(request)?;
        self.decode(channel.next().map(|frame| frame.payload))
    }

    /// Parses the payload of a reply. `None` means that no reply came, so the connection is lost.
    pub fn decode<T: DeserializeOwned>(&self, reply: Option<Vec<u8>>) -> Result<T, WorkerError> {
        let payload = reply.ok_or_else(|| self.lost())?;
        match serde_json::from_slice::<Reply<T>>(&payload) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(failure)) if failure.not_found => Err(WorkerError::NotFound(failure.message)),
            Ok(Err(failure)) => Err(WorkerError::Refused(failure.message)),
            Err(error) => Err(WorkerError::Lost(format!("the worker sent an invalid response: {error}"))),
        }
    }

    /// Marks the connection as lost and returns the error for that, in the words of the child's stderr if it has any.
    pub fn lost(&self) -> WorkerError {
        let stderr =
            self.stderr_tail.get_or_init(|| self.stderr_receiver.recv_timeout(STDERR_TIMEOUT).unwrap_or_default());
        if !stderr.is_empty() {
            return WorkerError::Lost(stderr.clone());
        }
        let why = self.why_ended.get().map_or("the worker ended", String::as_str);
        WorkerError::Lost(why.into())
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        let Some(mut child) = self.child.get_mut().take() else { return };
        if self.why_ended.get().is_some() {
            // Closing the stream needs its lock, which a blocked heartbeat may hold. Killing the child unblocks it.
            let _ = child.kill();
        }
        self.mux.close_output();
        if self.shutdown.incoming.recv_timeout(SHUTDOWN_TIMEOUT).is_err() {
            let _ = child.kill();
            os::kill_orphans(&child, &self.marker);
        }
        // A sandbox is slow to exit, since unmounting an overlay flushes the whole disk beneath it.
        let _ = std::thread::Builder::new().spawn(move || child.wait());
    }
}
