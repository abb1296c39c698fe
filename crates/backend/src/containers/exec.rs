//! Running a step in a container, and stopping it there.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::time::Duration;

use indexmap::IndexMap;
use pipewright_worker::{Cancel, Exit, Process, Running, Signal, Stream, WorkerError};

use super::client::Client;
use crate::MachineError;

/// The script that starts a step. It prints its process id, and then reads the step's variables and command from the
/// first line of stdin. They thus show in no command line, and never reach the environment of the engine's client,
/// which runs outside the sandbox. `$pipewright_n` holds a line break, for [`quoted`].
const LAUNCHER: &str = "echo $$; pipewright_n='\n'; IFS= read -r pipewright_line; eval \"$pipewright_line\"";

/// The launcher for a terminal, which would echo the line. It reads the line from the file that its argument names.
const TERMINAL_LAUNCHER: &str =
    "pipewright_n='\n'; IFS= read -r pipewright_line <\"$1\"; rm -f \"$1\"; eval \"$pipewright_line\"";

/// Where `prepare.sh` puts a `sudo` for an image that has none.
const SUDO_FOLDER: &str = "/.pipewright/bin";

/// Hands the files that root made back to the job's user. Its arguments are the folder and the owner.
const RESTORE_OWNER: &str = r#"find "$1" -xdev ! -user "${2%:*}" -exec chown -h "$2" {} + || chown -hR "$2" "$1""#;

/// `sh` refuses to set these variables.
const READ_ONLY_VARIABLES: [&str; 3] = ["UID", "EUID", "PPID"];

/// How long the engine gets to deliver a signal.
const SIGNAL_TIMEOUT: Duration = Duration::from_secs(10);

/// The user, shell and variables with which steps run in a container.
#[derive(Default)]
pub struct ExecContext {
    /// The owner of the job's folder as `UID:GID`, with the ids that the container sees.
    owner: Option<String>,
    /// The user that steps run as. If this is `None`, the image or the container's options decide.
    user: Option<String>,
    has_bash: bool,
    /// What each step gets on top of the container's variables.
    pub env: BTreeMap<String, String>,
}

impl ExecContext {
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
        let answer = client.run(&["exec", "--user=0:0", sudo, id, "/bin/sh", "-c", script, "sh", root], cancel)?;
        // The script prints the owner, the home folder, and a third line if the image has bash.
        let mut lines = answer.lines().map(String::from);
        let owner = lines.next().filter(|owner| owner != ":");
        let home = lines.next();
        let has_bash = lines.next().is_some();

        let path = container_env.get("PATH").map_or("/usr/local/bin:/usr/bin:/bin", String::as_str);
        let mut env = BTreeMap::from([("PATH".into(), format!("{SUDO_FOLDER}:{path}"))]);
        let needs_home = container_env.get("HOME").is_none_or(|home| matches!(home.as_str(), "" | "/" | "/root"));
        if let Some(home) = home
            && needs_home
            && !user_chosen
        {
            env.insert("HOME".into(), home);
        }
        let user = if user_chosen { None } else { owner.clone() };
        Ok(Self { owner, user, has_bash, env })
    }

    pub fn owner(&self) -> Option<&str> {
        self.owner.as_deref()
    }

    /// Hands everything in one of the job's folders back to its owner, in case a step ran as root. In a container that has
    /// already ended this does nothing.
    pub fn restore_ownership(&self, id: &str, root: &str, client: &Client) {
        if let Some(owner) = self.owner.as_deref().filter(|owner| *owner != "0:0") {
            let command = ["exec", "--user=0:0", id, "/bin/sh", "-c", RESTORE_OWNER, "sh", root, owner];
            let _ = client.run(&command, &Cancel::default());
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
        // The launcher redirects the step's stderr if it is not split, so stderr then holds only the client's errors.
        let stderr_target = if process.split_stderr { Stream::Stderr } else { Stream::Stdout };
        let pid = PidReader::new();
        let mut on_output = |stream, bytes: &[u8]| {
            let (stream, bytes) = match stream {
                Stream::Stdout => (Stream::Stdout, pid.strip_from(bytes)),
                Stream::Stderr => (stderr_target, bytes),
            };
            if !bytes.is_empty() {
                output(stream, bytes);
            }
        };
        let mut send_signal = |running: &Running<'_>, signal| {
            if let Some(leader) = pid.get() {
                signal_group(id, leader, signal, client);
            }
            if signal == Signal::Kill {
                running.signal(signal);
            }
        };
        let exec = self.command(id, process, client)?;
        client.worker.spawn(exec)?.wait(cancel, &mut on_output, &mut send_signal)
    }

    /// Returns the client's command for a process on a terminal, and the line that the file at `path` must hold for it.
    pub fn terminal_command(
        &self,
        id: &str,
        process: Process,
        path: &str,
        client: &Client,
    ) -> Result<(Process, String), WorkerError> {
        let mut exec = self.command(id, process, client)?;
        // The option goes after `docker exec`, and the last argument, which is the usual launcher, is replaced.
        exec.argv.insert(2, "--tty".into());
        exec.argv.pop();
        exec.argv.extend([TERMINAL_LAUNCHER, "sh", path].map(String::from));
        let launch = exec.input.take().unwrap_or_default();
        Ok((exec, launch))
    }

    /// Builds the `docker exec` command for a process. Its input starts with the line that [`LAUNCHER`] evaluates.
    fn command(&self, id: &str, process: Process, client: &Client) -> Result<Process, WorkerError> {
        let mut exec = client.command(&["exec", "--interactive"]);
        if let Some(user) = &self.user {
            exec.argv.push(format!("--user={user}"));
        }
        let mut line = format!("cd {} || exit; unset OLDPWD; ", quoted(&process.folder)?);
        let own = self.env.iter().map(|(name, value)| (name.clone(), Some(value.clone())));
        let variables: IndexMap<_, _> = own.chain(process.env).collect();
        for (name, value) in variables {
            if name.is_empty() || name.contains(['=', '*']) || name.starts_with("BASH_FUNC_") {
                return Err(WorkerError::Refused(format!("a variable in a container cannot be named `{name}`")));
            }
            match value {
                Some(value) if shell_can_set(&name) => line += &format!("export {name}={}; ", quoted(&value)?),
                None if shell_can_set(&name) => line += &format!("unset {name}; "),
                // Any other name goes through the client's environment, which is safe: no client heeds such a name.
                Some(value) => {
                    exec.argv.push(format!("--env={name}"));
                    exec.set_env(name, value);
                }
                None => {}
            }
        }
        let words = process.argv.iter().map(|word| quoted(word)).collect::<Result<Vec<_>, _>>()?;
        // The streams are merged inside the container, since the engine keeps no order between them.
        let redirection = if process.split_stderr { "" } else { " 2>&1" };
        line += &format!("exec {}{redirection}\n", words.join(" "));
        exec.input = Some(line + process.input.as_deref().unwrap_or(""));
        // dash drops variables whose names it cannot set, and bash keeps them. With -p, bash reads no start-up file.
        let shell: &[&str] = if self.has_bash && !exec.env.is_empty() { &["bash", "-p"] } else { &["/bin/sh"] };
        exec.argv.extend([&[id], shell, &["-c", LAUNCHER]].concat().into_iter().map(String::from));
        Ok(exec)
    }
}

/// Picks the process id that [`LAUNCHER`] prints off the start of a step's stdout. The callbacks for output and for
/// signals share it.
struct PidReader {
    /// The digits so far, or `None` once they have ended.
    digits: RefCell<Option<Vec<u8>>>,
    pid: Cell<Option<u32>>,
}

impl PidReader {
    fn new() -> Self {
        Self { digits: RefCell::new(Some(Vec::new())), pid: Cell::new(None) }
    }

    fn get(&self) -> Option<u32> {
        self.pid.get()
    }

    /// Takes the next piece of stdout, and returns the part of it that is the step's own output.
    fn strip_from<'a>(&self, bytes: &'a [u8]) -> &'a [u8] {
        let mut pending = self.digits.borrow_mut();
        let Some(digits) = pending.as_mut() else { return bytes };
        let count = bytes.iter().take_while(|byte| byte.is_ascii_digit()).count();
        digits.extend(&bytes[..count]);
        if count == bytes.len() {
            return &[];
        }
        let pid = String::from_utf8_lossy(digits).parse::<u32>().ok();
        self.pid.set(pid);
        *pending = None;
        match pid {
            // Skip the line break after the number too.
            Some(_) => &bytes[count + 1..],
            // Anything but a number is the engine's error that it could not start the shell.
            None => &bytes[count..],
        }
    }
}

fn shell_can_set(name: &str) -> bool {
    !name.starts_with(|c: char| c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !READ_ONLY_VARIABLES.contains(&name)
}

/// Quotes a word for the line that [`LAUNCHER`] evaluates, which must hold no line break.
fn quoted(text: &str) -> Result<String, WorkerError> {
    if text.contains('\0') {
        return Err(WorkerError::Refused("an argument or a variable holds a NUL character".into()));
    }
    Ok(format!("'{}'", text.replace('\'', r"'\''").replace('\n', r#"'"$pipewright_n"'"#)))
}

/// Signals a step's process group inside the container, since signalling the client would leave the step running. The
/// container runtime makes the process of each `exec` the leader of a group.
fn signal_group(id: &str, leader: u32, signal: Signal, client: &Client) {
    let name = match signal {
        Signal::Interrupt => "INT",
        Signal::Terminate => "TERM",
        Signal::Kill => "KILL",
    };
    let script = format!("kill -{name} -{leader} || kill -{name} {leader}");
    let timeout = Cancel::default().child(Some(SIGNAL_TIMEOUT));
    // The step may have ended by itself.
    let _ = client.run(&["exec", "--user=0:0", id, "/bin/sh", "-c", &script], &timeout);
}
