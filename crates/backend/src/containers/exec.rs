//! Running a step in a container, and stopping it there.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use pipewright_worker::{Cancel, Exit, Process, Running, Signal, Stream, WorkerError};

use super::client::Client;
use crate::MachineError;

/// Reports its id, and then takes the variables and the command from the first line of stdin. They thus show in no
/// command line, and never reach the environment of the client, which runs outside the sandbox.
const LAUNCHER: &str = "echo $$; pipewright_n='\n'; IFS= read -r pipewright_line; eval \"$pipewright_line\"";

/// The same for a terminal, which would echo the line. Its argument is a file that holds it.
const TERMINAL_LAUNCHER: &str =
    "pipewright_n='\n'; IFS= read -r pipewright_line <\"$1\"; rm -f \"$1\"; eval \"$pipewright_line\"";

/// Where `prepare.sh` puts a `sudo` for an image that has none.
const OWN_PROGRAMS: &str = "/.pipewright/bin";

/// Gives back the files that root made. Its arguments are the folder and the owner.
const GIVE_BACK: &str = r#"find "$1" -xdev ! -user "${2%:*}" -exec chown -h "$2" {} + || chown -hR "$2" "$1""#;

/// `sh` refuses to set these.
const READ_ONLY: [&str; 3] = ["UID", "EUID", "PPID"];

/// How steps get into a container.
#[derive(Default)]
pub struct Entrance {
    /// The owner of the job's folder, as the container knows it.
    owner: Option<String>,
    /// The image's or the options' own, if absent.
    user: Option<String>,
    has_bash: bool,
    /// What each step gets on top of the container's variables.
    pub env: BTreeMap<String, String>,
}

impl Entrance {
    /// Makes a user for the steps, with a home and `sudo`. With `user_chosen`, they run as the options say instead.
    pub fn prepare(
        id: &str,
        root: &str,
        user_chosen: bool,
        container_env: &BTreeMap<String, String>,
        client: &Client,
        cancel: &Cancel,
    ) -> Result<Self, MachineError> {
        let sudo = concat!("--env=SUDO_SCRIPT=", include_str!("sudo.sh"));
        let script = include_str!("prepare.sh");
        let answer = client.ask(&["exec", "--user=0:0", sudo, id, "/bin/sh", "-c", script, "sh", root], cancel)?;
        let mut lines = answer.lines().map(String::from);
        let (owner, home) = (lines.next().filter(|owner| owner != ":"), lines.next());
        let path = container_env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        let mut env = BTreeMap::from([("PATH".into(), format!("{OWN_PROGRAMS}:{path}"))]);
        let homeless = container_env.get("HOME").is_none_or(|home| matches!(home.as_str(), "" | "/" | "/root"));
        env.extend(home.filter(|_| homeless && !user_chosen).map(|home| ("HOME".into(), home)));
        Ok(Self { user: owner.clone().filter(|_| !user_chosen), owner, has_bash: lines.next().is_some(), env })
    }

    /// Makes all in the job's folder the user's again, whatever ran as root. A container that has ended cannot.
    pub fn give_back(&self, id: &str, root: &str, client: &Client) {
        if let Some(owner) = self.owner.as_deref().filter(|owner| *owner != "0:0") {
            let command = ["exec", "--user=0:0", id, "/bin/sh", "-c", GIVE_BACK, "sh", root, owner];
            let _ = client.ask(&command, &Cancel::default());
        }
    }

    pub fn run(
        &self,
        id: &str,
        process: Process,
        client: &Client,
        cancel: &Cancel,
        output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, WorkerError> {
        if let Some(cause) = cancel.cause() {
            return Ok(Exit::Stopped(cause));
        }
        let client_stream = if process.split_stderr { Stream::Stderr } else { Stream::Stdout };
        let (mut first_line, leader) = (Some(Vec::new()), Cell::new(None));
        let mut take = |stream, mut bytes: &[u8]| {
            if let (Stream::Stdout, Some(line)) = (stream, &mut first_line) {
                let digits = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
                line.extend(&bytes[..digits]);
                if digits == bytes.len() {
                    return;
                }
                // Anything but a number is the engine's complaint that it could not start the shell.
                leader.set(String::from_utf8_lossy(line).parse::<u32>().ok());
                bytes = &bytes[digits + usize::from(leader.get().is_some())..];
                first_line = None;
            }
            if !bytes.is_empty() {
                output(if stream == Stream::Stderr { client_stream } else { stream }, bytes);
            }
        };
        let mut send = |running: &Running<'_>, signal| {
            leader.get().into_iter().for_each(|leader| signal_group(id, leader, signal, client));
            if signal == Signal::Kill {
                running.signal(signal);
            }
        };
        client.worker.spawn(self.command(id, process, client)?)?.wait(cancel, &mut take, &mut send)
    }

    /// The client's command for a process on a terminal, and what the file at `path` must hold for it.
    pub fn terminal_command(
        &self,
        id: &str,
        process: Process,
        path: &str,
        client: &Client,
    ) -> Result<(Process, String), WorkerError> {
        let mut exec = self.command(id, process, client)?;
        exec.argv.insert(2, "--tty".into());
        exec.argv.pop();
        exec.argv.extend([TERMINAL_LAUNCHER, "sh", path].map(String::from));
        let launch = exec.input.take().unwrap_or_default();
        Ok((exec, launch))
    }

    fn command(&self, id: &str, process: Process, client: &Client) -> Result<Process, WorkerError> {
        let mut exec = client.command(&["exec", "--interactive"]);
        exec.argv.extend(self.user.iter().map(|user| format!("--user={user}")));
        let mut line = format!("cd {} || exit; unset OLDPWD; ", quoted(&process.folder)?);
        let own = self.env.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
        for (name, value) in own.chain(process.env).collect::<IndexMap<_, _>>() {
            let plain = !name.starts_with(|c: char| c.is_ascii_digit())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && !READ_ONLY.contains(&name.as_str());
            match value {
                _ if name.is_empty() || name.contains(['=', '*']) || name.starts_with("BASH_FUNC_") => {
                    return Err(WorkerError::Refused(format!("a variable in a container cannot be named `{name}`")));
                }
                Some(value) if plain => line += &format!("export {name}={}; ", quoted(&value)?),
                None if plain => line += &format!("unset {name}; "),
                // No shell can set such a name, and no client heeds it.
                Some(value) => {
                    exec.argv.push(format!("--env={name}"));
                    exec.set_env(name, value);
                }
                None => {}
            }
        }
        let words = process.argv.iter().map(|word| quoted(word)).collect::<Result<Vec<_>, _>>()?;
        // The engine keeps no order between the two streams.
        line += &format!("exec {}{}\n", words.join(" "), if process.split_stderr { "" } else { " 2>&1" });
        exec.input = Some(line + process.input.as_deref().unwrap_or(""));
        // dash drops those odd names. With -p, bash reads no start-up file.
        let shell: &[&str] = if self.has_bash && !exec.env.is_empty() { &["bash", "-p"] } else { &["/bin/sh"] };
        exec.argv.extend([&[id], shell, &["-c", LAUNCHER]].concat().into_iter().map(String::from));
        Ok(exec)
    }
}

/// A word for [`LAUNCHER`], on one line.
fn quoted(text: &str) -> Result<String, WorkerError> {
    if text.contains('\0') {
        return Err(WorkerError::Refused("an argument or a variable holds a NUL character".into()));
    }
    Ok(format!("'{}'", text.replace('\'', r"'\''").replace('\n', r#"'"$pipewright_n"'"#)))
}

/// Signalling the client would leave the process running. The runtime makes each exec the leader of a group.
fn signal_group(id: &str, leader: u32, signal: Signal, client: &Client) {
    let name = match signal {
        Signal::Interrupt => "INT",
        Signal::Terminate => "TERM",
        Signal::Kill => "KILL",
    };
    let script = format!("kill -{name} -{leader} || kill -{name} {leader}");
    let patience = Cancel::default().child(Some(Duration::from_secs(10)));
    // It may have ended by itself.
    let _ = client.ask(&["exec", "--user=0:0", id, "/bin/sh", "-c", &script], &patience);
}
