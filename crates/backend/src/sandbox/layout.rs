//! Deciding what a job sees of this machine. The order matters: each rule overrides those before it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use pipewright_config::SandboxSettings;
use pipewright_worker::os;
use pipewright_worker::tree::about;

use super::overlays::{self, MountTable, real_folder, temporary_folders};
use super::skeleton::Skeleton;
use super::view::{Access, View};
use super::{OverlayScope, credentials, is_root};
use crate::folders::LocalFolders;
use crate::{MachineError, RunContext};

/// Paths in `/proc` where root may write without any capability, which would change the running kernel.
const KERNEL_SETTINGS: [&str; 10] =
    ["sys", "sysrq-trigger", "irq", "bus", "acpi", "asound", "driver", "dynamic_debug", "fs", "scsi"];

/// What name look-up and graphics drivers need, which may lie under `/run` or be a socket.
const SYSTEM_NEEDS: [&str; 3] = ["/etc/resolv.conf", "/run/current-system", "/run/opengl-driver"];

/// This socket stays reachable, since looking up a user through SSSD needs it.
const USER_DATABASE_SOCKET: &str = "/var/lib/sss/pipes/nss";

/// The machine's own folders, before the rules for a job are applied to them.
pub fn system_view(scope: OverlayScope, skeleton: Option<&Skeleton>, state_folder: &Path) -> View {
    let mut view = View::default();
    view.set("/", Access::ReadOnly);
    match (scope, skeleton) {
        (OverlayScope::System, None) => overlays::cover_system_for_root(&mut view),
        (OverlayScope::System, Some(skeleton)) => {
            let mounts = MountTable::read();
            overlays::cover_system_for_user(&mut view, &mounts, skeleton, state_folder);
            overlays::cover_own_folders(&mut view, &mounts);
        }
        (OverlayScope::Home, _) => overlays::cover_own_folders(&mut view, &MountTable::read()),
        (OverlayScope::Nothing, _) => {
            for folder in temporary_folders() {
                view.set(folder, Access::Scratch);
            }
        }
    }
    replace_kernel_folders(&mut view);
    if os::is_socket(Path::new(USER_DATABASE_SOCKET)) {
        view.set(USER_DATABASE_SOCKET, Access::ReadOnly);
    }
    view
}

/// Shows what the job needs, and hides what it must not see.
pub fn apply_job_rules(
    view: &mut View,
    context: &RunContext,
    folders: &LocalFolders,
    socket: Option<&Path>,
) -> Result<(), MachineError> {
    let RunContext { settings, run_paths, .. } = context;
    let checkouts =
        settings.site.repos.values().chain(settings.jenkins.library_folders.values()).map(|path| path.to_path_buf());
    let sources: Vec<_> = checkouts.chain([run_paths.project.clone()]).chain(run_paths.shared.clone()).collect();
    reveal_what_programs_need(view);
    for path in &sources {
        view.reveal(path);
    }

    let mut writable = Vec::new();
    for path in &settings.site.machines.sandbox.writable {
        writable.push(prepare_writable(path)?);
    }
    for path in &writable {
        view.set(path, Access::Writable);
    }
    // Sources stay read-only even inside a writable folder.
    for path in sources.iter().filter_map(|path| path.canonicalize().ok()) {
        if view.at(&path) == Access::Writable {
            view.underlay(path, Access::ReadOnly);
        }
    }

    hide_credentials(view, context, &writable);
    view.hide(&run_paths.home);
    // Some of these lie inside the state folder or another hidden path, and must show again.
    for path in sources.iter().chain([&run_paths.program]) {
        if *path != run_paths.home {
            view.reveal(path);
        }
    }
    view.set(folders.root.as_str(), Access::Writable);
    view.set(folders.tools.as_str(), Access::Writable);
    if let Some(socket) = socket {
        view.set(socket, Access::ReadOnly);
    }
    for device in &settings.site.machines.sandbox.devices {
        let missing = |error| MachineError::Failed(format!("cannot pass in the device {}: {error}", device.display()));
        view.set(device.canonicalize().map_err(missing)?, Access::Device);
    }
    Ok(())
}

/// Shows the home folder, [`SYSTEM_NEEDS`] and the folders on `PATH`, which may lie in a replaced `/run` or `/tmp`.
fn reveal_what_programs_need(view: &mut View) {
    let mut programs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    // Showing all of /tmp for a PATH that names it would take the job's own away.
    let temporary = temporary_folders();
    programs.retain(|folder| !temporary.contains(folder));
    let needed = dirs::home_dir().into_iter().chain(SYSTEM_NEEDS.map(PathBuf::from)).chain(programs);
    for path in needed {
        view.reveal(&path);
    }
}

/// Hides credentials and sockets. A path that the user lists as readable or writable still shows, whether it is a
/// hidden path itself or lies inside one.
fn hide_credentials(view: &mut View, context: &RunContext, writable: &[PathBuf]) {
    let homes = credentials::homes(os::identity().user_id);
    let readable = &context.settings.site.machines.sandbox.readable;
    let real_readable: Vec<_> = readable.iter().filter_map(|path| path.canonicalize().ok()).collect();
    // Sockets must be hidden, since a read-only mount does not keep anyone from connecting.
    let mut sockets = os::bound_sockets();
    sockets.retain(|at| view.at(at) == Access::ReadOnly && at != Path::new(USER_DATABASE_SOCKET) && os::is_socket(at));
    for path in credentials::paths(&homes, context).into_iter().chain(sockets) {
        if !is_listed(&path, &context.settings.site.machines.sandbox) {
            view.hide(&path);
        }
    }
    for file in context.registry_files() {
        view.replace(&file.path, file.without_credentials.clone());
    }
    for path in writable {
        if !view.at(path).shows_the_machine() {
            view.underlay(path, Access::Writable);
        }
    }
    for socket in real_readable.iter().filter(|path| os::is_socket(path)) {
        view.set(socket, Access::ReadOnly);
    }
    for path in readable {
        view.reveal(path);
    }
    for home in &homes {
        view.reveal(&home.join(".docker/cli-plugins"));
    }
}

/// Whether the user lists this very file or folder as readable or writable, under whatever path.
pub fn is_listed(path: &Path, settings: &SandboxSettings) -> bool {
    let Ok(real) = path.canonicalize() else { return false };
    settings.readable.iter().chain(&settings.writable).any(|listed| listed.canonicalize().is_ok_and(|it| it == real))
}

/// Replaces `/proc`, `/dev` and `/run`, and protects the kernel's settings. `/run` holds the sockets of D-Bus, systemd
/// and the agents that keep keys.
fn replace_kernel_folders(view: &mut View) {
    view.set("/proc", Access::ProcFolder);
    view.set("/dev", Access::DevFolder);
    if view.at(Path::new("/sys")) != Access::ReadOnly {
        view.set("/sys", Access::ReadOnly);
    }
    view.set("/run", Access::Empty);
    if is_root() {
        for name in KERNEL_SETTINGS {
            let path = Path::new("/proc").join(name);
            if path.exists() {
                view.set(path, Access::ReadOnly);
            }
        }
    }
    // Programs expect these folders to exist, so those in a replaced folder are made again, empty.
    let expected = ["XDG_RUNTIME_DIR", "TMPDIR"].into_iter().filter_map(env::var_os).chain(["/run/lock".into()]);
    for folder in expected.filter_map(real_folder) {
        if folder.starts_with("/run") || folder.starts_with("/dev/shm") {
            view.underlay(folder, Access::Empty);
        }
    }
}

/// Resolves a path that the user lists as writable. A missing one, such as a cache before its first use, is created
/// here, since it would not last if it were created inside the sandbox.
fn prepare_writable(path: &Path) -> Result<PathBuf, MachineError> {
    let made = if path.exists() { Ok(()) } else { fs::create_dir_all(path) };
    match made.and_then(|()| path.canonicalize()).map_err(about(path)) {
        Ok(real) if real.parent().is_some() => Ok(real),
        Ok(_) => Err(MachineError::Failed("a sandbox cannot keep all of / writable; use --backend host".into())),
        Err(error) => Err(MachineError::Failed(format!("cannot keep a folder writable: {error}"))),
    }
}
