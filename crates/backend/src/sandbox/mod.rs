//! The `sandbox` back end: the worker inside bubblewrap, on this machine's own files.

mod advice;
mod credentials;
mod layout;
mod view;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use pipewright_model::Os;
use pipewright_worker::{Cancel, SUBCOMMAND, Worker, WorkerError, os, tree};

use crate::folders::Folders;
use crate::{Common, MachineError, Progress, environment, guard, host};
pub use advice::{Advice, Tail};

/// What root keeps: enough to install packages and change user, and nothing with which to mount, make a device or
/// open a file by its handle.
const ROOT_CAPABILITIES: &str = "CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID SETPCAP SETFCAP SYS_CHROOT \
    SYS_PTRACE NET_BIND_SERVICE NET_RAW AUDIT_WRITE IPC_LOCK";

/// These lead to sockets that have no path, and so cannot be hidden.
const DESKTOP_VARIABLES: [&str; 3] = ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"];

/// Where steps can write, to be thrown away, apart from `/tmp`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    System,
    Home,
    Nothing,
}

#[derive(Clone, Copy)]
struct Mode {
    cover: Cover,
    /// Changes are kept in memory where the state folder's file system cannot hold an overlay's.
    on_disk: bool,
}

/// Why there is no sandbox here.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}; {fix}")]
pub struct NoSandbox {
    pub reason: String,
    pub fix: &'static str,
}

impl NoSandbox {
    /// One line on what it means that `auto` uses the host.
    pub fn notice(&self) -> String {
        format!("no sandbox, so steps can change and read all that you can: {self}")
    }
}

pub fn is_root() -> bool {
    os::identity().user_id == 0
}

fn find_bwrap() -> Result<PathBuf, NoSandbox> {
    if Os::HERE != Os::Linux {
        return Err(NoSandbox { reason: "it needs Linux".into(), fix: "use --backend docker:IMAGE" });
    }
    let missing = || NoSandbox { reason: "bwrap is not installed".into(), fix: "install the package bubblewrap" };
    environment::find_program("bwrap").ok_or_else(missing)
}

/// With the worker as the first process, the kernel ends all the others when it ends.
fn isolated(bwrap: &Path) -> Command {
    let mut command = host::command(bwrap);
    command.args(["--unshare-pid", "--as-pid-1", "--unshare-ipc"]);
    command
}

/// Tries a small sandbox with these mounts.
fn trial(mounts: &[&str]) -> Result<(), NoSandbox> {
    let mut command = isolated(&find_bwrap()?);
    command.args(mounts).args(["--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]).stdin(Stdio::null());
    let said = match command.output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("it said nothing").to_string(),
        Err(error) => error.to_string(),
    };
    let fix = "let bwrap make namespaces (on Ubuntu with an AppArmor profile, in a container with --privileged)";
    Err(NoSandbox { reason: format!("bubblewrap fails here ({said})"), fix })
}

/// Whether any sandbox works here. It is tried once.
pub fn available() -> Result<(), NoSandbox> {
    static FOUND: OnceLock<Result<(), NoSandbox>> = OnceLock::new();
    FOUND.get_or_init(|| trial(&["--ro-bind", "/", "/"])).clone()
}

/// The best that the sandbox can do here.
pub fn best_cover() -> Result<Cover, NoSandbox> {
    available()?;
    Ok(if is_root() && trial(&["--overlay-src", "/", "--tmp-overlay", "/"]).is_ok() {
        Cover::System
    } else if trial(&["--ro-bind", "/", "/", "--overlay-src", "/usr/bin", "--tmp-overlay", "/usr/bin"]).is_ok() {
        Cover::Home
    } else {
        Cover::Nothing
    })
}

/// The sandboxes of one run.
#[derive(Default)]
pub struct Sandboxes {
    working: OnceLock<Mode>,
}

impl Sandboxes {
    /// The first job tries each mode from the best down, which costs nothing where the best one works.
    pub fn start(
        &self,
        common: &Common,
        folders: &Folders,
        pool: Option<&str>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<(Worker, Advice), MachineError> {
        let unavailable = |why: NoSandbox| MachineError::Unavailable(format!("there is no sandbox here: {why}"));
        let bwrap = find_bwrap().map_err(unavailable)?;
        let covers = [Cover::System, Cover::Home].into_iter().skip(usize::from(!is_root()));
        let overlaid = covers.flat_map(|cover| [true, false].map(|on_disk| Mode { cover, on_disk }));
        let all = overlaid.chain([Mode { cover: Cover::Nothing, on_disk: true }]);
        // A second try covers a socket or a mount that went away while the first was being set up.
        let modes: Vec<_> = self.working.get().map_or_else(|| all.collect(), |mode| vec![*mode; 2]);

        let mut complaint = String::new();
        for mode in modes {
            match Worker::start(command(&bwrap, mode, common, folders)?, cancel) {
                Ok(worker) => {
                    if self.working.set(mode).is_ok() && mode.cover == Cover::Nothing {
                        let limit = "the sandbox has no overlays, so steps can write only in /tmp and their own folder";
                        progress(Progress::Notice(&format!("{limit}; they need bubblewrap 0.11 ({complaint})")));
                    }
                    if folders.restored && !mode.on_disk {
                        let lost = "the sandbox keeps its changes in memory here, so what steps wrote outside their folder is gone";
                        progress(Progress::Notice(lost));
                    }
                    let settings = &common.settings.machines;
                    let advice = Advice {
                        cover: mode.cover,
                        root: is_root(),
                        offline: settings.offline,
                        socket_withheld: !settings.shares_docker_socket(),
                        container_flag: guard::container_flag(pool),
                    };
                    return Ok((worker, advice));
                }
                Err(WorkerError::Canceled) => return Err(MachineError::Canceled),
                Err(WorkerError::Lost(said)) => complaint = said,
                Err(other) => complaint = other.to_string(),
            }
            if !folders.restored {
                tree::remove(&folders.layer)?;
            }
            available().map_err(unavailable)?;
        }
        Err(MachineError::Failed(format!("the sandbox would not start: {complaint}")))
    }
}

fn command(bwrap: &Path, mode: Mode, common: &Common, folders: &Folders) -> Result<Command, MachineError> {
    let settings = &common.settings.machines;
    let mut command = isolated(bwrap);
    // The part of bubblewrap that stays outside must not get Ctrl-C.
    os::in_own_group(&mut command);
    command.args(settings.offline.then_some("--unshare-net"));
    if is_root() {
        command.args(["--cap-drop", "ALL"]);
        for name in ROOT_CAPABILITIES.split_whitespace() {
            command.arg("--cap-add").arg(format!("CAP_{name}"));
        }
    }
    DESKTOP_VARIABLES.into_iter().for_each(|name| _ = command.env_remove(name));
    let socket = environment::docker_socket().filter(|_| settings.shares_docker_socket());
    match &socket {
        Some(usual) if usual == Path::new("/run/docker.sock") => &mut command,
        // The client's own note of where it is lies hidden with its credentials.
        Some(other) => command.env("DOCKER_HOST", format!("unix://{}", other.display())).env_remove("DOCKER_CONTEXT"),
        None if settings.shares_docker_socket() => &mut command,
        None => command.env_remove("DOCKER_HOST").env_remove("CONTAINER_HOST"),
    };
    // Podman cannot make containers from in here, but it can ask its service to.
    if let Some(podman) = socket.as_ref().filter(|socket| socket.ends_with(environment::PODMAN_SOCKET_NAME)) {
        command.env("CONTAINER_HOST", format!("unix://{}", podman.display()));
    }
    layout::view(mode.cover, common, folders, socket.as_deref())?.add_to(&mut command, &folders.layer, mode.on_disk)?;
    let program = common.site.program.canonicalize().map_err(tree::about(&common.site.program))?;
    command.args(["--chdir", "/", "--"]).arg(program).arg(SUBCOMMAND);
    Ok(command)
}
