//! The `sandbox` back end: the worker inside bubblewrap, on this machine's own files.

mod credentials;
mod hints;
mod layout;
mod view;

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use pipewright_model::Os;
use pipewright_worker::{Cancel, SUBCOMMAND, Worker, WorkerError, os, tree};

use crate::folders::LocalFolders;
use crate::{MachineError, Progress, RunContext, environment, guard, host};
pub use hints::{OutputTail, SandboxLimits};

/// The capabilities that root keeps: enough to install packages and change user, and none with which to mount, make a
/// device or open a file by its handle.
const ROOT_CAPABILITIES: &str = "CHOWN DAC_OVERRIDE FOWNER FSETID KILL SETGID SETUID SETPCAP SETFCAP SYS_CHROOT \
    SYS_PTRACE NET_BIND_SERVICE NET_RAW AUDIT_WRITE IPC_LOCK";

/// These lead to sockets that have no path, and so cannot be hidden.
const DESKTOP_VARIABLES: [&str; 3] = ["DBUS_SESSION_BUS_ADDRESS", "DISPLAY", "WAYLAND_DISPLAY"];

/// How much of the machine is covered by overlays, in which steps can write and whose changes are thrown away.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OverlayScope {
    /// The whole system is covered, which needs root.
    System,
    /// The home, tool and temporary folders are covered.
    Home,
    /// There are no overlays. Steps can write only in `/tmp` and the job's folder.
    Nothing,
}

#[derive(Clone, Copy)]
struct SandboxMode {
    overlay_scope: OverlayScope,
    /// Whether overlays keep their changes on disk. They use memory if the state folder's file system cannot hold them.
    on_disk: bool,
}

impl SandboxMode {
    /// The modes that this user can try, best first.
    fn candidates() -> Vec<Self> {
        let mut modes = Vec::new();
        if is_root() {
            modes.push(Self { overlay_scope: OverlayScope::System, on_disk: true });
            modes.push(Self { overlay_scope: OverlayScope::System, on_disk: false });
        }
        modes.push(Self { overlay_scope: OverlayScope::Home, on_disk: true });
        modes.push(Self { overlay_scope: OverlayScope::Home, on_disk: false });
        modes.push(Self { overlay_scope: OverlayScope::Nothing, on_disk: true });
        modes
    }
}

/// Why there is no sandbox here.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{reason}; {fix}")]
pub struct NoSandbox {
    pub reason: String,
    pub fix: &'static str,
}

impl NoSandbox {
    /// The notice for a user whose back end `auto` falls back to the host.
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

/// A `bwrap` command with its own namespaces for processes and IPC. The worker is the first process there, so the
/// kernel ends all the others when it ends.
fn isolated_command(bwrap: &Path) -> Command {
    let mut command = host::command(bwrap);
    command.args(["--unshare-pid", "--as-pid-1", "--unshare-ipc"]);
    command
}

/// Tries a small sandbox with these mounts.
fn probe(mounts: &[&str]) -> Result<(), NoSandbox> {
    let mut command = isolated_command(&find_bwrap()?);
    command.args(mounts).args(["--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]).stdin(Stdio::null());
    let stderr = match command.output() {
        Ok(output) if output.status.success() => return Ok(()),
        Ok(output) => String::from_utf8_lossy(&output.stderr).lines().next().unwrap_or("it said nothing").to_string(),
        Err(error) => error.to_string(),
    };
    let fix = "let bwrap make namespaces (on Ubuntu with an AppArmor profile, in a container with --privileged)";
    Err(NoSandbox { reason: format!("bubblewrap fails here ({stderr})"), fix })
}

/// Whether any sandbox works here. It is tried once.
pub fn available() -> Result<(), NoSandbox> {
    static FOUND: OnceLock<Result<(), NoSandbox>> = OnceLock::new();
    FOUND.get_or_init(|| probe(&["--ro-bind", "/", "/"])).clone()
}

/// The widest overlay that works on this machine.
pub fn widest_overlay_scope() -> Result<OverlayScope, NoSandbox> {
    available()?;
    Ok(if is_root() && probe(&["--overlay-src", "/", "--tmp-overlay", "/"]).is_ok() {
        OverlayScope::System
    } else if probe(&["--ro-bind", "/", "/", "--overlay-src", "/usr/bin", "--tmp-overlay", "/usr/bin"]).is_ok() {
        OverlayScope::Home
    } else {
        OverlayScope::Nothing
    })
}

/// The sandboxes of one run.
#[derive(Default)]
pub struct Sandboxes {
    /// The mode in which the run's first sandbox started.
    working_mode: OnceLock<SandboxMode>,
}

impl Sandboxes {
    /// The first job tries each mode from the best down, which costs nothing where the best one works.
    pub fn start(
        &self,
        context: &RunContext,
        folders: &LocalFolders,
        pool: Option<&str>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<(Worker, SandboxLimits), MachineError> {
        let unavailable = |why: NoSandbox| MachineError::Unavailable(format!("there is no sandbox here: {why}"));
        let bwrap = find_bwrap().map_err(unavailable)?;
        let modes = match self.working_mode.get() {
            // A second try covers a socket or a mount that went away while the first was being set up.
            Some(mode) => vec![*mode; 2],
            None => SandboxMode::candidates(),
        };

        let mut last_error = String::new();
        for mode in modes {
            match Worker::start(command(&bwrap, mode, context, folders)?, cancel) {
                Ok(worker) => {
                    let is_first_sandbox = self.working_mode.set(mode).is_ok();
                    if is_first_sandbox && mode.overlay_scope == OverlayScope::Nothing {
                        let limit = "the sandbox has no overlays, so steps can write only in /tmp and their own folder";
                        progress(Progress::Notice(&format!("{limit}; overlays need bubblewrap 0.11 ({last_error})")));
                    }
                    if folders.restored && !mode.on_disk {
                        let lost = "the sandbox keeps its changes in memory here, so what steps wrote outside their folder is gone";
                        progress(Progress::Notice(lost));
                    }
                    let settings = &context.settings.site.machines;
                    let sandbox_limits = SandboxLimits {
                        overlay_scope: mode.overlay_scope,
                        is_root: is_root(),
                        offline: settings.offline,
                        socket_withheld: !settings.shares_docker_socket(),
                        container_flag: guard::container_flag(pool),
                    };
                    return Ok((worker, sandbox_limits));
                }
                Err(WorkerError::Canceled) => return Err(MachineError::Canceled),
                Err(WorkerError::Lost(message)) => last_error = message,
                Err(other) => last_error = other.to_string(),
            }
            if !folders.restored {
                tree::remove(&folders.layer)?;
            }
            available().map_err(unavailable)?;
        }
        Err(MachineError::Failed(format!("the sandbox would not start: {last_error}")))
    }
}

fn command(
    bwrap: &Path,
    mode: SandboxMode,
    context: &RunContext,
    folders: &LocalFolders,
) -> Result<Command, MachineError> {
    let settings = &context.settings.site.machines;
    let mut command = isolated_command(bwrap);
    // The part of bubblewrap that stays outside must not get Ctrl-C.
    os::in_own_group(&mut command);
    if settings.offline {
        command.arg("--unshare-net");
    }
    if is_root() {
        command.args(["--cap-drop", "ALL"]);
        for name in ROOT_CAPABILITIES.split_whitespace() {
            command.arg("--cap-add").arg(format!("CAP_{name}"));
        }
    }
    for name in DESKTOP_VARIABLES {
        command.env_remove(name);
    }
    let socket = if settings.shares_docker_socket() {
        environment::docker_socket()
    } else {
        command.env_remove("DOCKER_HOST").env_remove("CONTAINER_HOST");
        None
    };
    if let Some(socket) = &socket {
        point_clients_at(socket, &mut command);
    }
    let view = layout::view(mode.overlay_scope, context, folders, socket.as_deref())?;
    view.add_to(&mut command, &folders.layer, mode.on_disk)?;
    let program = context.run_paths.program.canonicalize().map_err(tree::about(&context.run_paths.program))?;
    command.args(["--chdir", "/", "--"]).arg(program).arg(SUBCOMMAND);
    Ok(command)
}

/// Sets the variables by which `docker` and `podman` in the sandbox find the engine's socket.
fn point_clients_at(socket: &Path, command: &mut Command) {
    let address = format!("unix://{}", socket.display());
    // Docker's own record of an unusual socket, its context, is hidden with its credentials.
    if socket != Path::new("/run/docker.sock") {
        command.env("DOCKER_HOST", &address).env_remove("DOCKER_CONTEXT");
    }
    // Podman cannot make containers from inside the sandbox, but it can ask its service to.
    if socket.ends_with(environment::PODMAN_SOCKET_NAME) {
        command.env("CONTAINER_HOST", &address);
    }
}
