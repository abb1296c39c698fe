//! From a distant shell to a worker: finding or copying the binary, and starting it under its supervisor.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant, UNIX_EPOCH};

use pipewright_model::Os;
use pipewright_worker::{SUBCOMMAND, Starter, Worker};

use crate::shell::{Shell, quote};
use crate::{Remote, RemoteError, Request};

const HEARTBEAT: Duration = Duration::from_secs(10);

/// How often a scheduler is asked why the job waits.
const WAITING_INTERVAL: Duration = Duration::from_secs(2);

/// A node may have no home for the user. Folders are private, since scripts hold secrets.
const FIND_BASE: &str = r#"base=${base:-${XDG_CACHE_HOME:-$HOME/.cache}/pipewright}; \
    mkdir -p "$base" 2>/dev/null && [ -w "$base" ] || { base=${TMPDIR:-/tmp}/pipewright-$(id -u); mkdir -p "$base"; }; \
    [ -O "$base" ] && chmod 700 "$base"; mkdir -p "$base/bin" "$base/tools" "$base/kept""#;

/// Runs `command`, which must lead to `sh`, with `prelude` as its first line. `while_waiting` is called now and then.
pub fn start(
    command: Command,
    name: &str,
    prelude: &str,
    request: &Request<'_>,
    while_waiting: &mut dyn FnMut(),
) -> Result<Remote, RemoteError> {
    let mut starter = Starter::spawn(command)?;
    let (Some(mut input), Some(mut output)) = (starter.child.stdin.take(), starter.child.stdout.take()) else {
        return Err(RemoteError::Failed(starter.abandon()));
    };
    let (script, program, job) = (format!("{prelude}{FIND_BASE}"), request.program.to_owned(), name.to_string());
    let (finished, talk) = crossbeam_channel::bounded(1);
    std::thread::spawn(move || {
        let base = prepare(&mut Shell { input: &mut input, output: &mut output }, &script, &program, &job);
        finished.send(base.map(|base| (base, input, output)))
    });
    let talked = loop {
        match request.cancel.recv(&talk, Some(Instant::now() + WAITING_INTERVAL)) {
            Ok(Some(talked)) => break talked,
            Ok(None) => while_waiting(),
            Err(_) => {
                starter.abandon();
                return Err(RemoteError::Canceled);
            }
        }
    };
    let base = match talked {
        Ok((base, input, output)) => {
            (starter.child.stdin, starter.child.stdout) = (Some(input), Some(output));
            base
        }
        Err(error) => return Err(explain(&error, starter)),
    };
    let mut worker = Worker::attach(starter, Some(HEARTBEAT), request.cancel)?;
    worker.kept_files = Some(format!("{base}/kept"));
    Ok(Remote { worker, root: format!("{base}/work/{name}"), tools: format!("{base}/tools"), allocation: None })
}

/// If the command has ended, its own words say more than the broken pipe does.
fn explain(error: &io::Error, mut starter: Starter) -> RemoteError {
    let ended = matches!(error.kind(), io::ErrorKind::UnexpectedEof | io::ErrorKind::BrokenPipe);
    let deadline = Instant::now() + Duration::from_secs(2);
    while ended && matches!(starter.child.try_wait(), Ok(None)) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(10));
    }
    let said = starter.abandon();
    RemoteError::Failed(if ended && !said.is_empty() { said } else { format!("{error}. {said}").trim_end().into() })
}

/// Leaves the worker running in the shell's place, and gives pipewright's folder there.
fn prepare(shell: &mut Shell<'_>, script: &str, program: &Path, name: &str) -> io::Result<String> {
    let answer = shell.ask(script, "$(uname -s) $(uname -m) $base")?;
    let mut words = answer.splitn(3, ' ');
    let (system, machine, base) = (words.next().unwrap_or(""), words.next().unwrap_or(""), words.next().unwrap_or(""));
    let same = Os::named_by(system) == Some(Os::HERE) && machine.replace("arm64", "aarch64") == std::env::consts::ARCH;
    let copied = if same { copy_over(shell, program, base, name)? } else { None };
    let command = match copied {
        Some(command) => command,
        None if runs(shell, "pipewright")? => "pipewright".into(),
        None => {
            return Err(io::Error::other(format!(
                "this pipewright does not run on that {system} {machine}; install one there"
            )));
        }
    };
    shell.become_command(&format!(
        "{command} {SUBCOMMAND} {} {command} {SUBCOMMAND}",
        quote(&format!("{base}/work/{name}"))
    ))?;
    Ok(base.into())
}

fn runs(shell: &mut Shell<'_>, command: &str) -> io::Result<bool> {
    Ok(shell.ask(&format!("{command} --version </dev/null >/dev/null 2>&1"), "$?")? == "0")
}

/// The command that runs our own binary there, which is copied unless an earlier job did that.
fn copy_over(shell: &mut Shell<'_>, program: &Path, base: &str, name: &str) -> io::Result<Option<String>> {
    let built = program.metadata()?.modified()?.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_secs());
    let folder = format!("{base}/bin/{}-{built}-{}", env!("CARGO_PKG_VERSION"), program.metadata()?.len());
    let plain = quote(&format!("{folder}/pipewright"));
    // A machine with an older or another libc gets ours, with the loader that belongs to it.
    let with_libraries = format!("{} --library-path {} {plain}", quote(&format!("{folder}/loader")), quote(&folder));
    for (command, files) in [(plain, vec![(program.into(), "pipewright".into())]), (with_libraries, own_libraries())] {
        if runs(shell, &command)? {
            return Ok(Some(command));
        }
        for (from, to) in files {
            let (target, partial) = (quote(&format!("{folder}/{to}")), format!("{folder}/{name}"));
            if shell.ask(&format!("mkdir -p {}; [ -e {target} ]", quote(&folder)), "$?")? != "0" {
                shell.upload(File::open(&from)?, from.metadata()?.len(), &partial)?;
                shell.ask(&format!("mv -f {} {target}", quote(&partial)), "")?;
            }
        }
        if runs(shell, &command)? {
            return Ok(Some(command));
        }
    }
    Ok(None)
}

/// The shared libraries that this process runs on, each with the name under which it is looked for.
fn own_libraries() -> Vec<(PathBuf, String)> {
    let maps = std::fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut paths: Vec<&str> = maps.lines().filter_map(|line| line.find('/').map(|at| &line[at..])).collect();
    paths.retain(|path| path.rsplit('/').next().is_some_and(|name| name.contains(".so")));
    paths.dedup();
    let named = |path: &str| {
        let name = path.rsplit('/').next().unwrap_or(path);
        (path.into(), if name.starts_with("ld-") { "loader" } else { name }.into())
    };
    paths.into_iter().map(named).collect()
}
