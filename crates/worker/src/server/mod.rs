//! The worker's end of the connection.

mod files;
mod processes;
mod supervisor;
mod threads;

use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pipewright_model::Os;
use serde::Serialize;

use crate::frame::Kind;
use crate::mux::{Channel, DataReader, Mux};
use crate::protocol::{FAREWELL, Facts, Failure, Request, VERSION};
use crate::{os, tree};
use processes::Processes;
use threads::Threads;

/// Serves standard input and output. When they close, it kills all that it started and ends the process.
///
/// With further arguments, a folder and a command line, it supervises the worker that this command starts.
pub fn serve() -> io::Result<std::convert::Infallible> {
    if let [root, worker @ ..] = &Vec::from_iter(std::env::args_os().skip(2))[..] {
        return supervisor::supervise(root.into(), worker);
    }
    os::leave_the_terminal();
    let (input, output) = os::standard_streams()?;
    let server = Arc::new(Server { mux: Mux::new(output), processes: Processes::new() });
    os::take_charge(server.stopper())?;
    let threads = Threads::new();
    server.mux.dispatch(input, |channel, request| {
        let server = Arc::clone(&server);
        // If no thread can be had, the channel is dropped, and the engine sees it close.
        threads.run(move || server.answer(channel, &request));
    });
    server.stop()
}

struct Server {
    mux: Arc<Mux>,
    processes: Processes,
}

impl Server {
    fn stopper(self: &Arc<Self>) -> impl FnOnce() + Send + 'static {
        let server = Arc::clone(self);
        move || server.stop()
    }

    fn stop(&self) -> ! {
        self.processes.end_all_and_exit(|| self.mux.try_send_end(FAREWELL, Duration::from_secs(1)))
    }

    fn answer(self: &Arc<Self>, channel: Channel, request: &[u8]) {
        let request = match serde_json::from_slice(request) {
            Ok(request) => request,
            Err(error) => return reply::<()>(&channel, Err(error.into())),
        };
        let incoming = Incoming { channel: &channel, reader: DataReader::default() };
        match request {
            Request::Hello { version, heartbeat_millis } => reply(&channel, self.greet(version, heartbeat_millis)),
            Request::Spawn(process) => self.processes.run(channel, process),
            Request::Interact { process, size } => self.processes.interact(channel, &process, size),
            Request::Resize { channel: target, size } => self.processes.resize(target, size),
            Request::Signal { channel: target, signal } => self.processes.signal(target, signal),
            Request::EndProcesses => {
                self.processes.end_all();
                reply(&channel, Ok(()));
            }
            Request::Which { program, path } => reply(&channel, Ok(processes::which(&program, path, Path::new("/")))),
            Request::Stat { path, follow_links } => reply(&channel, files::stat(path, follow_links)),
            Request::Walk { root, options } => reply(&channel, tree::walk(Path::new(&root), options)),
            Request::CreateFolders { paths } => reply(&channel, paths.iter().try_for_each(files::create_folder)),
            Request::Remove { paths } => reply(&channel, paths.iter().try_for_each(|p| tree::remove(Path::new(p)))),
            Request::Copy { pairs, options } => reply(&channel, files::copy(&pairs, options)),
            Request::Read { path } => end_download(&channel, files::read(&path, &channel)),
            Request::Write { path, mode } => reply(&channel, files::write(&path, mode, incoming)),
            Request::Pack { root, paths } => {
                end_download(&channel, tree::pack(Path::new(&root), paths.as_deref(), &channel));
            }
            Request::Unpack { root, kept_files } => {
                reply(&channel, tree::unpack_with(incoming, Path::new(&root), kept_files.as_deref().map(Path::new)));
            }
        }
    }

    fn greet(self: &Arc<Self>, version: u32, heartbeat_millis: Option<u64>) -> io::Result<Facts> {
        if version != VERSION {
            let message =
                format!("the pipewright there speaks protocol {VERSION}, not {version}: install this version");
            return Err(io::Error::other(message));
        }
        if let Some(millis) = heartbeat_millis {
            self.mux.keep_alive(Duration::from_millis(millis), self.stopper());
        }
        let (host_name, user_id, group_id) = os::identity();
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        let env = std::env::vars_os().filter_map(text).collect();
        Ok(Facts { os: Os::HERE, architecture: std::env::consts::ARCH.into(), host_name, user_id, group_id, env })
    }
}

fn reply<T: Serialize>(channel: &Channel, result: io::Result<T>) {
    if let Err(too_large) = channel.send_message(Kind::Reply, &result.map_err(Failure::from)) {
        // If this fails as well, the engine is gone.
        let _ = channel.send_message(Kind::Reply, &Err::<(), _>(Failure::from(too_large)));
    }
}

fn end_download(channel: &Channel, sent: io::Result<()>) {
    if let Err(error) = sent.and_then(|()| channel.send_end()) {
        reply::<()>(channel, Err(error));
    }
}

struct Incoming<'a> {
    channel: &'a Channel,
    reader: DataReader,
}

impl Read for Incoming<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(self.channel, buffer)
    }
}
