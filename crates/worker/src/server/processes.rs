//! Starting processes and carrying their output.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;

use parking_lot::Mutex;

use super::{files, reply};
use crate::frame::{Kind, MAX_DATA_BYTES};
use crate::mux::Channel;
use crate::protocol::TerminalSize;
use crate::{Process, Signal, os, sizes};

pub struct Processes {
    children: Arc<os::Children>,
    by_channel: Mutex<HashMap<u32, u32>>,
    terminals: Mutex<HashMap<u32, Arc<File>>>,
}

impl Processes {
    pub fn new() -> Self {
        Self { children: os::Children::new(), by_channel: Mutex::default(), terminals: Mutex::default() }
    }

    /// Sends the output and its end, and the exit code as the reply. The two come in either order: a background
    /// child can hold the pipes long after the process itself has gone.
    pub fn run(&self, channel: Channel, process: Process) {
        let channel = Arc::new(channel);
        match self.start(&channel, process) {
            Ok((stdout, stderr)) => {
                std::thread::scope(|scope| {
                    if let Some(stderr) = stderr {
                        scope.spawn(|| forward(stderr, Kind::ErrorData, &channel));
                    }
                    forward(stdout, Kind::Data, &channel);
                });
                let _ = channel.send_end();
                // It can still be signalled, for as long as the engine takes an interest.
                while channel.next().is_some() {}
                self.by_channel.lock().remove(&channel.id);
            }
            Err(error) => reply::<i32>(&channel, Err(error)),
        }
    }

    fn start(&self, channel: &Arc<Channel>, process: Process) -> io::Result<(PipeReader, Option<PipeReader>)> {
        // A script that another thread's child holds open for writing cannot be executed, so one start at a time.
        let mut by_channel = self.by_channel.lock();
        let mut command = command_for(&process)?;
        let (stdout, writer) = io::pipe()?;
        let mut stderr = None;
        if process.split_stderr {
            let (reader, writer) = io::pipe()?;
            stderr = Some(reader);
            command.stderr(writer);
        } else {
            command.stderr(writer.try_clone()?);
        }
        command.stdout(writer).stdin(Stdio::null());
        if let Some(input) = process.input {
            let (reader, mut writer) = io::pipe()?;
            command.stdin(reader);
            std::thread::spawn(move || writer.write_all(input.as_bytes()));
        }
        by_channel.insert(channel.id, self.spawn(channel, os::in_own_group(&mut command))?);
        Ok((stdout, stderr))
    }

    fn spawn(&self, channel: &Arc<Channel>, command: &mut Command) -> io::Result<u32> {
        let exited = Arc::clone(channel);
        self.children.spawn(command, move |code| reply(&exited, Ok(code))).map_err(|error| {
            let cause = match error.kind() {
                io::ErrorKind::ArgumentListTooLong => explain_size(command),
                _ => error.to_string(),
            };
            io::Error::other(format!("cannot start `{}`: {cause}", command.get_program().to_string_lossy()))
        })
    }

    /// As [`Self::run`], on a terminal.
    pub fn interact(&self, channel: Channel, process: &Process, size: TerminalSize) {
        let channel = Arc::new(channel);
        let start = || {
            let mut by_channel = self.by_channel.lock();
            let mut command = command_for(process)?;
            let terminal = Arc::new(os::give_terminal(&mut command, size)?);
            by_channel.insert(channel.id, self.spawn(&channel, &mut command)?);
            Ok(terminal)
        };
        let terminal = match start() {
            Ok(terminal) => terminal,
            Err(error) => return reply::<i32>(&channel, Err(error)),
        };
        self.terminals.lock().insert(channel.id, Arc::clone(&terminal));
        let (screen, viewer) = (Arc::clone(&terminal), Arc::clone(&channel));
        std::thread::spawn(move || {
            forward(&*screen, Kind::Data, &viewer);
            viewer.send_end()
        });
        while let Some(typed) = channel.next() {
            // Once the process has gone, there is nobody to type to.
            let _ = (&*terminal).write_all(&typed.payload);
        }
        self.terminals.lock().remove(&channel.id);
        self.by_channel.lock().remove(&channel.id);
    }

    pub fn resize(&self, channel: u32, size: TerminalSize) {
        let _ = self.terminals.lock().get(&channel).map(|terminal| os::resize(terminal, size));
    }

    pub fn signal(&self, channel: u32, signal: Signal) {
        if let Some(pid) = self.by_channel.lock().get(&channel) {
            self.children.signal(*pid, signal);
        }
    }

    pub fn end_all(&self) {
        self.children.end_all();
    }

    pub fn end_all_and_exit(&self, last_act: impl FnOnce()) -> ! {
        self.children.end_all_and_exit(last_act)
    }
}

fn explain_size(command: &Command) -> String {
    let arguments = command.get_args().map(OsStr::len);
    let variables = command.get_envs().filter_map(|(name, value)| Some((name.to_str()?, value?.len())));
    sizes::explain(arguments, variables)
}

/// Also writes the process's files.
fn command_for(process: &Process) -> io::Result<Command> {
    for file in &process.files {
        files::write(&file.path, Some(file.mode), file.text.as_bytes())?;
    }
    let (name, arguments) = process.argv.split_first().ok_or_else(|| io::Error::other("there is no program to run"))?;
    let folder = Path::new(&process.folder);
    if !folder.is_dir() {
        return Err(io::Error::other(format!("the working folder {} does not exist", process.folder)));
    }
    let path = process.env.iter().rev().find(|(name, _)| name == "PATH").and_then(|(_, value)| value.clone());
    let program = which(name, path, folder)
        .ok_or_else(|| io::Error::new(io::ErrorKind::NotFound, format!("`{name}` is not on the PATH")))?;
    let mut command = Command::new(program);
    command.args(arguments).current_dir(folder);
    for (name, value) in &process.env {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    Ok(command)
}

/// Finds a program in `path`, or in the worker's own. A name with a folder in it is taken as it is.
pub fn which(program: &str, path: Option<String>, folder: &Path) -> Option<String> {
    if program.contains(std::path::is_separator) {
        return folder.join(program).into_os_string().into_string().ok();
    }
    let path = path.map(Into::into).or_else(|| std::env::var_os("PATH"))?;
    let in_folder = |at: std::path::PathBuf| {
        os::PROGRAM_ENDINGS.iter().map(move |ending| folder.join(&at).join(format!("{program}{ending}")))
    };
    let found = std::env::split_paths(&path).flat_map(in_folder).find(|at| os::is_program(at))?;
    found.into_os_string().into_string().ok()
}

/// Reads on after the engine has lost interest: a background child must neither block nor get SIGPIPE.
fn forward(mut pipe: impl Read, kind: Kind, channel: &Channel) {
    // Most steps print little.
    let mut buffer = vec![0; 1024];
    loop {
        match pipe.read(&mut buffer) {
            Ok(count @ 1..) => {
                let _ = channel.send_data(kind, &buffer[..count]);
                if count == buffer.len() {
                    buffer.resize(MAX_DATA_BYTES, 0);
                }
            }
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}
