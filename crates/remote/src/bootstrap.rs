//! From a command that leads to a distant shell to a worker there.

use std::io;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use pipewright_model::MachineError;
use pipewright_worker::{Cancel, PipedChild, SUBCOMMAND, Worker, WorkerError};

use crate::dialogue::{Dialogue, quote};
use crate::{Remote, install};

const HEARTBEAT: Duration = Duration::from_secs(10);

/// How often a scheduler is asked why the job waits.
pub const WAITING_INTERVAL: Duration = Duration::from_secs(2);

/// How long a command that has closed its streams gets to say why.
const LAST_WORDS: Duration = Duration::from_secs(2);

/// For a machine that others use too. A cluster's node may have no home for the user. The folder must be private, since
/// scripts hold secrets and the binary in it is run.
pub const PRIVATE_BASE: &str = r#"base=${XDG_CACHE_HOME:-$HOME/.cache}/pipewright; \
    mkdir -p "$base" 2>/dev/null && [ -w "$base" ] || { \
        base=${TMPDIR:-/tmp}/pipewright-$(id -u); mkdir -p "$base"; \
        [ -O "$base" ] && [ ! -L "$base" ] || { echo "$base is not this user's own folder" >&2; exit 1; }; \
    }; \
    chmod 700 "$base"; mkdir -p "$base/bin" "$base/tools" "$base/kept""#;

pub struct Bootstrap<'a> {
    /// It must lead to `sh`.
    pub command: Command,
    /// The shell's first line. It sets `base` to pipewright's folder there, and makes `bin`, `tools` and `kept` in it.
    pub prelude: &'a str,
    /// The name of the job's folder, which a supervisor makes and removes. A job's further workers have none.
    pub folder: Option<&'a str>,
    pub program: &'a Path,
}

pub fn spawn(command: Command) -> Result<PipedChild, MachineError> {
    PipedChild::spawn(command).map_err(|error| match error {
        WorkerError::NotFound(why) => MachineError::Unavailable(why),
        other => other.into(),
    })
}

impl Bootstrap<'_> {
    /// `while_waiting` is called now and then, until the shell has answered.
    pub fn start(self, cancel: &Cancel, while_waiting: &mut dyn FnMut()) -> Result<Remote, MachineError> {
        let mut starter = spawn(self.command)?;
        let (Some(input), Some(output)) = (starter.child.stdin.take(), starter.child.stdout.take()) else {
            return Err(MachineError::Failed(starter.kill()));
        };
        let (prelude, program) = (self.prelude.to_string(), self.program.to_owned());
        let folder = self.folder.map(String::from);
        // On a thread of its own, so that a cancel need not wait for the other side.
        let (finished, ending) = crossbeam_channel::bounded(1);
        std::thread::spawn(move || {
            let mut shell = Dialogue { input, output };
            finished.send(become_worker(&mut shell, &prelude, &program, folder.as_deref()).map(|base| (base, shell)))
        });
        let (base, shell) = loop {
            match cancel.recv(&ending, Some(Instant::now() + WAITING_INTERVAL)) {
                Ok(Some(Ok(ready))) => break ready,
                Ok(Some(Err(error))) => return Err(explain(&error, starter)),
                Ok(None) => while_waiting(),
                Err(_) => {
                    starter.kill();
                    return Err(MachineError::Canceled);
                }
            }
        };
        (starter.child.stdin, starter.child.stdout) = (Some(shell.input), Some(shell.output));
        let mut worker = Worker::attach(starter, Some(HEARTBEAT), cancel).map_err(|error| match error {
            WorkerError::Lost(why) => MachineError::Unreachable(why),
            other => other.into(),
        })?;
        worker.chunk_cache = Some(format!("{base}/kept"));
        let (root, tools) = (root_in(&base, self.folder.unwrap_or_default()), format!("{base}/tools"));
        Ok(Remote { worker, root, tools, pod: None, allocation: None })
    }
}

fn root_in(base: &str, folder: &str) -> String {
    format!("{base}/work/{folder}")
}

/// Leaves the worker running in the shell's place, and gives pipewright's folder there.
fn become_worker(shell: &mut Dialogue, prelude: &str, program: &Path, folder: Option<&str>) -> io::Result<String> {
    let answer = shell.ask(prelude, "$(uname -sm) $base")?;
    let [system, processor, base] = answer.splitn(3, ' ').collect::<Vec<_>>()[..] else {
        return Err(io::Error::other("`uname` does not answer there"));
    };
    let worker = format!("{} {SUBCOMMAND}", install::command(shell, program, base, system, processor)?);
    shell.become_command(&match folder {
        Some(folder) => format!("{worker} {} {worker}", quote(&root_in(base, folder))),
        None => worker,
    })?;
    Ok(base.into())
}

/// If the command has ended, its own words say more than the broken pipe does.
fn explain(error: &io::Error, mut starter: PipedChild) -> MachineError {
    let has_ended = matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe);
    let deadline = Instant::now() + LAST_WORDS;
    while has_ended && matches!(starter.child.try_wait(), Ok(None)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    let said = starter.kill();
    let why = if has_ended && !said.is_empty() { said } else { format!("{error}. {said}").trim_end().into() };
    MachineError::Unreachable(why)
}
