//! The engine's end of the connection.

mod process;
mod terminal;
mod transfer;

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use crossbeam_channel::{Receiver, bounded};
use parking_lot::Mutex;
use pipewright_model::{MachineError, now_millis};
use serde::de::DeserializeOwned;

use crate::frame::Kind;
use crate::mux::{Channel, Mux};
use crate::protocol::{FAREWELL, Reply, Request, VERSION};
use crate::{Cancel, CopyOptions, Entry, Facts, WalkOptions, os};
pub use process::{Exit, Running};
pub use transfer::{Download, Upload};

/// How long a worker gets to end its processes once its stream has closed.
const CLOSE_WAIT: Duration = Duration::from_secs(20);

#[derive(Debug, thiserror::Error)]
pub enum WorkerError {
    /// The request failed, and the machine is fine.
    #[error("{0}")]
    Refused(String),
    /// The file or the program does not exist.
    #[error("{0}")]
    NotFound(String),
    /// The files to transfer are larger than the caller allows.
    #[error("the files are larger than the limit")]
    TooLarge,
    #[error("lost the job's machine: {0}")]
    Lost(String),
    #[error("canceled")]
    Canceled,
}

impl From<WorkerError> for MachineError {
    fn from(error: WorkerError) -> Self {
        match error {
            WorkerError::Canceled => Self::Canceled,
            other => Self::Failed(other.to_string()),
        }
    }
}

/// A running worker. Dropping it ends every process of its job.
pub struct Worker {
    link: Link,
    facts: Facts,
    /// A folder on its machine in which large files are kept, so that they need not be sent again.
    pub kept_files: Option<String>,
    /// Whether it sees the same files as the engine, with the same rights, so that folders need no stream.
    pub shares_files: bool,
}

struct Link {
    mux: Arc<Mux>,
    /// Only dropping takes it away.
    child: Mutex<Option<Child>>,
    /// The value of [`os::MARK`] in the environment of all that descends from the child.
    mark: String,
    farewell: Channel,
    next_channel: AtomicU32,
    why_ended: Arc<OnceLock<String>>,
    /// Delivers the end of the starter's stderr when that closes, which is where bwrap or ssh explain themselves.
    last_words: Receiver<String>,
    complaint: OnceLock<String>,
}

/// A command that is to become a worker, with its three streams piped.
pub struct Starter {
    pub child: Child,
    mark: String,
}

impl Starter {
    pub fn spawn(mut command: Command) -> Result<Self, WorkerError> {
        os::without_a_terminal(&mut command);
        Self::as_it_is(command)
    }

    fn as_it_is(mut command: Command) -> Result<Self, WorkerError> {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let mark = format!("{}-{}-{}", std::process::id(), now_millis(), STARTED.fetch_add(1, Relaxed));
        command.env(os::MARK, &mark).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let child = command.spawn().map_err(|error| {
            let message = format!("cannot start `{}`: {error}", command.get_program().to_string_lossy());
            if error.kind() == io::ErrorKind::NotFound {
                WorkerError::NotFound(message)
            } else {
                WorkerError::Lost(message)
            }
        })?;
        Ok(Self { child, mark })
    }

    /// Ends it, and gives the last that it wrote to stderr.
    pub fn abandon(mut self) -> String {
        let _ = self.child.kill();
        os::end_strays(&self.child, &self.mark);
        let said = self.child.stderr.take().map(tail).unwrap_or_default();
        let _ = self.child.wait();
        said
    }
}

impl Worker {
    /// Runs `command`, which must lead to [`crate::serve`] on this machine, and waits for the worker's greeting.
    pub fn start(mut command: Command, cancel: &Cancel) -> Result<Self, WorkerError> {
        os::as_local_worker(&mut command);
        Self::attach(Starter::as_it_is(command)?, None, cancel)
    }

    /// As [`Self::start`], for a command that had to be talked to before it led to the worker.
    ///
    /// With a `heartbeat`, each end gives the other up after six of them in silence.
    pub fn attach(starter: Starter, heartbeat: Option<Duration>, cancel: &Cancel) -> Result<Self, WorkerError> {
        let link = Link::open(starter).map_err(|error| WorkerError::Lost(error.to_string()))?;
        let heartbeat_millis = heartbeat.map(|interval| interval.as_millis() as u64);
        let hello = link.request(&Request::Hello { version: VERSION, heartbeat_millis })?;
        let Ok(answer) = cancel.recv(&hello.incoming, None) else {
            let _ = link.child.lock().as_mut().map(Child::kill);
            return Err(WorkerError::Canceled);
        };
        let facts = link.decode(answer.map(|frame| frame.payload))?;
        if let Some(interval) = heartbeat {
            let (mux, why_ended) = (Arc::clone(&link.mux), Arc::clone(&link.why_ended));
            link.mux.keep_alive(interval, move || {
                let _ = why_ended.set("it stopped answering".into());
                mux.abandon();
            });
        }
        Ok(Self { link, facts, kept_files: None, shares_files: false })
    }

    pub fn facts(&self) -> &Facts {
        &self.facts
    }

    /// Whether the connection has ended by itself.
    pub fn is_lost(&self) -> bool {
        self.link.why_ended.get().or(self.link.complaint.get()).is_some()
    }

    /// Kills every process of the job. The worker stays, and with it whatever it runs in.
    pub fn end_processes(&self) -> Result<(), WorkerError> {
        let answer = self.link.request(&Request::EndProcesses)?.incoming.recv_timeout(CLOSE_WAIT);
        self.link.decode(answer.ok().map(|frame| frame.payload))
    }

    /// The full path of a program in `path`, or else in the worker's own `PATH`.
    pub fn which(&self, program: &str, path: Option<&str>) -> Result<Option<String>, WorkerError> {
        self.link.call(&Request::Which { program: program.into(), path: path.map(Into::into) })
    }

    pub fn stat(&self, path: &str, follow_links: bool) -> Result<Option<Entry>, WorkerError> {
        self.link.call(&Request::Stat { path: path.into(), follow_links })
    }

    /// Everything below `root`, sorted by path.
    pub fn walk(&self, root: &str, options: WalkOptions) -> Result<Vec<Entry>, WorkerError> {
        self.link.call(&Request::Walk { root: root.into(), options })
    }

    pub fn create_folders(&self, paths: Vec<String>) -> Result<(), WorkerError> {
        self.link.call(&Request::CreateFolders { paths })
    }

    /// Removes files, links and whole folders. A path that is not there is no error.
    pub fn remove(&self, paths: Vec<String>) -> Result<(), WorkerError> {
        self.link.call(&Request::Remove { paths })
    }

    /// Copies each file to its partner, making folders as needed, and says how many were copied.
    pub fn copy(&self, pairs: Vec<(String, String)>, options: CopyOptions) -> Result<u64, WorkerError> {
        self.link.call(&Request::Copy { pairs, options })
    }
}

impl Link {
    fn open(Starter { mut child, mark }: Starter) -> io::Result<Self> {
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        let (mux, why_ended) = (Mux::new(stdin), Arc::new(OnceLock::new()));
        let farewell = mux.open(FAREWELL);
        let (reader, why) = (Arc::clone(&mux), Arc::clone(&why_ended));
        std::thread::Builder::new().spawn(move || why.set(reader.dispatch(stdout, |_, _| {}).to_string()))?;
        let (sender, last_words) = bounded(1);
        std::thread::Builder::new().spawn(move || sender.send(tail(stderr)))?;
        let (child, next_channel) = (Some(child).into(), (FAREWELL + 1).into());
        Ok(Self { mux, child, mark, farewell, next_channel, why_ended, last_words, complaint: OnceLock::new() })
    }

    fn request(&self, request: &Request) -> Result<Channel, WorkerError> {
        let channel = self.mux.open(self.next_channel.fetch_add(1, Relaxed));
        match channel.send_message(Kind::Request, request) {
            Ok(()) => Ok(channel),
            Err(error) if error.kind() == io::ErrorKind::InvalidInput => Err(WorkerError::Refused(error.to_string())),
            Err(_) => Err(self.lost()),
        }
    }

    fn call<T: DeserializeOwned>(&self, request: &Request) -> Result<T, WorkerError> {
        self.decode(self.request(request)?.next().map(|frame| frame.payload))
    }

    fn decode<T: DeserializeOwned>(&self, reply: Option<Vec<u8>>) -> Result<T, WorkerError> {
        match serde_json::from_slice::<Reply<T>>(&reply.ok_or_else(|| self.lost())?) {
            Ok(Ok(value)) => Ok(value),
            Ok(Err(failure)) if failure.not_found => Err(WorkerError::NotFound(failure.message)),
            Ok(Err(failure)) => Err(WorkerError::Refused(failure.message)),
            Err(error) => Err(WorkerError::Lost(format!("its answer makes no sense: {error}"))),
        }
    }

    fn lost(&self) -> WorkerError {
        let said =
            self.complaint.get_or_init(|| self.last_words.recv_timeout(Duration::from_secs(1)).unwrap_or_default());
        let why = if said.is_empty() { self.why_ended.get().map_or("the worker ended", String::as_str) } else { said };
        WorkerError::Lost(why.into())
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        let Some(mut child) = self.child.get_mut().take() else { return };
        if self.why_ended.get().is_some() {
            // Closing needs the stream, and a heartbeat may be stuck in it.
            let _ = child.kill();
        }
        self.mux.hang_up();
        if self.farewell.incoming.recv_timeout(CLOSE_WAIT).is_err() {
            let _ = child.kill();
            os::end_strays(&child, &self.mark);
        }
        // A sandbox takes long to go, since unmounting an overlay flushes the whole disk beneath it.
        let _ = std::thread::Builder::new().spawn(move || child.wait());
    }
}

fn tail(mut stream: impl Read) -> String {
    let (mut kept, mut buffer) = (Vec::new(), [0; 1024]);
    while let Ok(count @ 1..) = stream.read(&mut buffer) {
        kept.drain(..kept.len().saturating_sub(buffer.len()));
        kept.extend(&buffer[..count]);
    }
    String::from_utf8_lossy(&kept).trim().to_string()
}
