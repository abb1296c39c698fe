//! Deciding what a job sees of this machine. The order matters: each rule overrides those before it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use pipewright_worker::os::{self, Mount};
use pipewright_worker::tree::about;

use super::view::{Access, View};
use super::{OverlayScope, credentials, is_root};
use crate::folders::LocalFolders;
use crate::{MachineError, RunContext};

/// Each overlay slows a job's start. Folders past this many are read-only.
const MAX_OVERLAYS: usize = 64;

/// The file systems that serve as an overlay's lower layer. Others are read-only.
const OVERLAYABLE: [&str; 9] = ["ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "tmpfs"];

/// Container engines mount thousands of things here, and no step needs them.
const ENGINE_STORES: [&str; 4] = ["/var/lib/docker", "/var/lib/containers", "/var/lib/kubelet", "/var/lib/containerd"];

/// Folders in `/proc` where root may write without any capability, which would change the running kernel.
const KERNEL_SETTINGS: [&str; 7] = ["sys", "acpi", "asound", "driver", "dynamic_debug", "fs", "scsi"];

/// Variables that name folders in which tools write, and which may lie outside the home.
const TOOL_FOLDERS: [&str; 6] = ["CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT", "CONDA_PREFIX", "GOPATH", "XDG_CACHE_HOME"];

/// What name look-up and graphics drivers need, which may lie under `/run` or be a socket.
const SYSTEM_NEEDS: [&str; 3] = ["/etc/resolv.conf", "/run/current-system", "/run/opengl-driver"];

/// This socket stays reachable, since looking up a user through SSSD needs it.
const USER_DATABASE_SOCKET: &str = "/var/lib/sss/pipes/nss";

pub fn view(
    overlay_scope: OverlayScope,
    context: &RunContext,
    folders: &LocalFolders,
    socket: Option<&Path>,
) -> Result<View, MachineError> {
    let RunContext { settings, run_paths, .. } = context;
    let mut view = View::default();
    match overlay_scope {
        OverlayScope::System => cover_the_system(&mut view),
        OverlayScope::Home | OverlayScope::Nothing => {
            overlay_own_folders(&mut view, overlay_scope == OverlayScope::Home)
        }
    }
    replace_kernel_folders(&mut view);

    let checkouts =
        settings.site.repos.values().chain(settings.jenkins.library_folders.values()).map(|path| path.to_path_buf());
    let sources: Vec<_> = checkouts.chain([run_paths.project.clone()]).chain(run_paths.shared.clone()).collect();
    reveal_what_programs_need(&mut view);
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

    hide_credentials(&mut view, context, &writable);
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
    Ok(view)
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
    let hidden = credentials::paths(&homes, context).into_iter().chain(sockets).filter(|path| path.exists());
    for path in hidden.filter_map(|path| path.canonicalize().ok()) {
        if !real_readable.contains(&path) && !writable.contains(&path) {
            view.hide(&path);
        }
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

/// Puts an overlay on `/`. Other mounts do not show through it, so each gets its own overlay or a read-only mount.
fn cover_the_system(view: &mut View) {
    view.set("/", Access::Overlay);
    let replaced = ["/proc", "/sys", "/dev", "/run"].into_iter().chain(ENGINE_STORES);
    let mut mounts = os::mounts();
    mounts.retain(|mount| mount.at.parent().is_some() && !replaced.clone().any(|at| mount.at.starts_with(at)));
    // The sort is stable, so the last of several at one place wins, as it does in the kernel.
    mounts.sort_by(|a, b| a.at.cmp(&b.at));
    for Mount { at, kind, read_only } in mounts {
        let overlayable = !read_only && OVERLAYABLE.contains(&kind.as_str());
        if overlayable && at.is_dir() && view.count(Access::Overlay) < MAX_OVERLAYS {
            view.set(at, Access::Overlay);
        } else if view.at(&at) != Access::ReadOnly && at.exists() {
            view.set(at, Access::ReadOnly);
        }
    }
    // Where /tmp is of a kind that takes no overlay, steps still need one to write in.
    for folder in temporary_folders() {
        if view.at(&folder) != Access::Overlay {
            view.set(folder, Access::Scratch);
        }
    }
}

/// Makes the system read-only, and with `overlays` puts one on the home, tool and temporary folders. In a user
/// namespace the kernel refuses an overlay on a folder with a mount beneath it, so such a folder's subfolders get one
/// each.
fn overlay_own_folders(view: &mut View, overlays: bool) {
    view.set("/", Access::ReadOnly);
    let mounts = os::mounts();
    let has_mounts = |folder: &Path| mounts.iter().any(|mount| mount.at != folder && mount.at.starts_with(folder));
    let overlayable = |folder: &Path| {
        let holders = mounts.iter().filter(|mount| folder.starts_with(&mount.at));
        let kind = holders.max_by_key(|mount| mount.at.as_os_str().len()).map_or("", |mount| &mount.kind);
        overlays && (OVERLAYABLE.contains(&kind) || matches!(kind, "overlay" | "nfs" | "nfs4"))
    };
    for folder in temporary_folders() {
        let access = if overlayable(&folder) && !has_mounts(&folder) { Access::Overlay } else { Access::Scratch };
        view.set(folder, access);
    }
    // The home gets its own overlay even inside /tmp: an overlay cannot copy up a parent folder that another user owns.
    let mut pending: Vec<_> = TOOL_FOLDERS.iter().filter_map(env::var_os).filter_map(real_folder).collect();
    let home = dirs::home_dir().and_then(real_folder);
    if let Some(home) = &home {
        pending.push(home.clone());
    }
    while let Some(folder) = pending.pop() {
        let covered = view.at(&folder) == Access::Overlay && Some(&folder) != home.as_ref();
        if covered || !overlayable(&folder) || view.count(Access::Overlay) >= MAX_OVERLAYS {
            continue;
        }
        if has_mounts(&folder) {
            view.reveal(&folder);
            let inside = fs::read_dir(&folder).into_iter().flatten().flatten();
            pending.extend(inside.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|e| e.path()));
        } else if fs::read_dir(&folder).is_ok() {
            view.set(folder, Access::Overlay);
        }
    }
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

fn temporary_folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = ["/tmp", "/var/tmp"].into_iter().filter_map(real_folder).collect();
    if let Some(own) = real_folder(env::temp_dir())
        && !folders.iter().any(|folder| own.starts_with(folder))
    {
        folders.push(own);
    }
    folders
}

/// Resolves the links in an absolute path. Returns `None` unless that leads to a folder other than `/`.
fn real_folder(path: impl AsRef<Path>) -> Option<PathBuf> {
    let path = path.as_ref();
    if !path.is_absolute() {
        return None;
    }
    path.canonicalize().ok().filter(|folder| folder.parent().is_some() && folder.is_dir())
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
