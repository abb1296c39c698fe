//! The `docker` or `podman` command. On this machine a worker of its own runs it, outside the job's sandbox.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use pipewright_model::ContainerEngine;
use pipewright_worker::{Cancel, EntryKind, Exit, Process, Stream, Worker, os};

use crate::environment::{self, DOCKER_SOCKET};
use crate::{MachineError, host};

/// How long any command but a pull may take.
const PATIENCE: Duration = Duration::from_secs(300);

/// How long an engine has to show that it is there.
const GREETING: Duration = Duration::from_secs(20);

/// The most that is kept of either stream of a command.
const MAX_ANSWER_BYTES: usize = 4 << 20;

pub struct Client {
    pub engine: ContainerEngine,
    pub worker: Arc<Worker>,
    /// Whether the engine is on another machine.
    pub is_distant: bool,
    program: String,
}

impl Client {
    /// Reaches `wanted` on this machine, or else the first engine that answers. `binary` is pipewright's.
    pub fn connect(wanted: Option<ContainerEngine>, binary: &Path, cancel: &Cancel) -> Result<Self, MachineError> {
        Self::first_that_answers(wanted, cancel, |engine| {
            let Some(program) = environment::find_program(engine.program()) else { return Ok(None) };
            let (worker, program) = (Arc::new(host::start(binary, cancel)?), program.to_string_lossy().into_owned());
            Ok(Some(Self { engine, worker, is_distant: false, program }))
        })
    }

    /// The same on the machine of a distant `worker`.
    pub fn connect_through(
        wanted: Option<ContainerEngine>,
        worker: &Arc<Worker>,
        cancel: &Cancel,
    ) -> Result<Self, MachineError> {
        let client = Self::first_that_answers(wanted, cancel, |engine| {
            let program = worker.which(engine.program(), None)?;
            Ok(program.map(|program| Self { engine, worker: Arc::clone(worker), is_distant: true, program }))
        });
        client.map_err(|error| error.reworded(|why| format!("on {}, {why}", worker.facts().host_name)))
    }

    fn first_that_answers(
        wanted: Option<ContainerEngine>,
        cancel: &Cancel,
        installed: impl Fn(ContainerEngine) -> Result<Option<Self>, MachineError>,
    ) -> Result<Self, MachineError> {
        let mut reasons = Vec::new();
        for engine in wanted.map_or(vec![ContainerEngine::Docker, ContainerEngine::Podman], |engine| vec![engine]) {
            let Some(client) = installed(engine)? else {
                reasons.push(format!("{} is not installed", engine.program()));
                continue;
            };
            match client.finish(client.command(&["version"]), &cancel.child(Some(GREETING))) {
                Ok(_) => return Ok(client),
                Err(_) if cancel.is_canceled() => return Err(MachineError::Canceled),
                Err(MachineError::Canceled) => reasons.push(format!("{} does not answer", engine.program())),
                Err(error) => reasons.push(error.to_string()),
            }
        }
        let opening = if wanted.is_some() { "" } else { "no container engine works here: " };
        Err(MachineError::Unavailable(format!("{opening}{}", reasons.join("; "))))
    }

    /// The path of the engine's socket, and the group that may use it.
    pub fn socket(&self) -> Option<(String, u32)> {
        if !self.is_distant {
            let socket = environment::docker_socket()?;
            return Some((
                socket.to_string_lossy().into(),
                socket.metadata().map_or(0, |found| os::owning_group(&found)),
            ));
        }
        self.worker.stat(DOCKER_SOCKET, true).ok()?.filter(|found| found.kind == EntryKind::Special)?;
        let listing = self.finish(Process::new(["ls", "-Lln", DOCKER_SOCKET], "/"), &Cancel::default()).ok()?;
        Some((DOCKER_SOCKET.into(), listing.split_whitespace().nth(3)?.parse().ok()?))
    }

    pub fn command(&self, arguments: &[&str]) -> Process {
        let argv = [self.program.as_str()].into_iter().chain(arguments.iter().copied());
        Process { split_stderr: true, ..Process::new(argv, "/") }
    }

    /// Runs a command and gives its stdout.
    pub fn ask(&self, arguments: &[&str], cancel: &Cancel) -> Result<String, MachineError> {
        self.finish(self.command(arguments), cancel)
    }

    pub fn finish(&self, command: Process, cancel: &Cancel) -> Result<String, MachineError> {
        let what = format!("`{} {}`", self.engine.program(), command.argv.get(1).map_or("", String::as_str));
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let exit = self.worker.run(command, &cancel.child(Some(PATIENCE)), &mut |stream, bytes| {
            let kept = if stream == Stream::Stdout { &mut stdout } else { &mut stderr };
            kept.extend(bytes.iter().take(MAX_ANSWER_BYTES - kept.len()));
        })?;
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim().to_string();
        match exit {
            Exit::Code(0) => Ok(text(&stdout)),
            Exit::Code(_) => Err(MachineError::Failed(format!(
                "{what} failed: {}",
                text(if stderr.is_empty() { &stdout } else { &stderr })
            ))),
            Exit::Stopped(_) if cancel.is_canceled() => Err(MachineError::Canceled),
            Exit::Stopped(_) => Err(MachineError::Failed(format!("{what} took more than {} s", PATIENCE.as_secs()))),
        }
    }

    /// Pulls an image that is not here yet, showing the progress.
    pub fn ensure_image(
        &self,
        image: &str,
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> Result<bool, MachineError> {
        if self.ask(&["image", "inspect", "--format", "{{.Id}}", image], cancel).is_ok() {
            return Ok(true);
        }
        let env = environment::withheld().filter(|_| !self.is_distant).collect();
        let pull = Process { split_stderr: false, env, ..self.command(&["pull", image]) };
        match self.worker.run(pull, cancel, &mut |_, bytes| output(bytes))? {
            Exit::Code(code) => Ok(code == 0),
            Exit::Stopped(_) => Err(MachineError::Canceled),
        }
    }
}
