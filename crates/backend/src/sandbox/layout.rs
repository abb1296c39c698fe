//! Deciding what a job sees of this machine. Each part overrides those before it.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use pipewright_worker::os::{self, Mount};
use pipewright_worker::tree::about;

use super::view::{Access, View};
use super::{Cover, credentials, is_root};
use crate::folders::Folders;
use crate::{Common, MachineError};

/// Each costs a job time to start. Folders past this many are read-only.
const MAX_OVERLAYS: usize = 64;

/// The file systems that serve as an overlay's lower layer. Others are read-only.
const OVERLAYABLE: [&str; 9] = ["ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "tmpfs"];

/// Container engines mount thousands of things here, and no step needs them.
const ENGINE_STORES: [&str; 4] = ["/var/lib/docker", "/var/lib/containers", "/var/lib/kubelet", "/var/lib/containerd"];

/// Root may write here without any capability, and it would change the running kernel.
const KERNEL_SETTINGS: [&str; 7] = ["sys", "acpi", "asound", "driver", "dynamic_debug", "fs", "scsi"];

/// Variables that name folders in which tools write, and which may lie outside the home.
const TOOL_FOLDERS: [&str; 6] = ["CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT", "CONDA_PREFIX", "GOPATH", "XDG_CACHE_HOME"];

/// What name look-up and graphics drivers need, which may lie under `/run` or be a socket.
const SYSTEM_NEEDS: [&str; 3] = ["/etc/resolv.conf", "/run/current-system", "/run/opengl-driver"];
const USER_DATABASE_SOCKET: &str = "/var/lib/sss/pipes/nss";

pub fn view(cover: Cover, common: &Common, folders: &Folders, socket: Option<&Path>) -> Result<View, MachineError> {
    let Common { settings, site, .. } = common;
    let mut view = View::default();
    match cover {
        Cover::System => cover_the_system(&mut view),
        Cover::Home | Cover::Nothing => cover_own_folders(&mut view, cover == Cover::Home),
    }
    replace_kernel_folders(&mut view);

    let stand_ins = settings.repos.values().chain(settings.libraries.values()).map(|path| path.to_path_buf());
    let sources: Vec<_> = stand_ins.chain([site.project.clone()]).chain(site.shared.clone()).collect();
    reveal_what_programs_need(&mut view);
    sources.iter().for_each(|path| view.reveal(path));

    let writable =
        settings.machines.sandbox.writable.iter().map(|path| lasting(path)).collect::<Result<Vec<_>, _>>()?;
    writable.iter().for_each(|path| view.set(path, Access::Writable));
    for path in sources.iter().filter_map(|path| path.canonicalize().ok()) {
        if view.at(&path) == Access::Writable {
            view.underlay(path, Access::ReadOnly);
        }
    }

    hide_credentials(&mut view, common, &writable);
    view.hide(&site.home);
    sources.iter().chain([&site.program]).filter(|path| **path != site.home).for_each(|path| view.reveal(path));
    [&folders.root, &folders.tools].into_iter().for_each(|folder| view.set(folder, Access::Writable));
    socket.into_iter().for_each(|socket| view.set(socket, Access::ReadOnly));
    for device in &settings.machines.sandbox.devices {
        let missing = |error| MachineError::Failed(format!("cannot pass in the device {}: {error}", device.display()));
        view.set(device.canonicalize().map_err(missing)?, Access::Device);
    }
    Ok(view)
}

/// These may lie in `/run` or in a `/tmp` that has been replaced.
fn reveal_what_programs_need(view: &mut View) {
    let mut programs: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    // Showing all of /tmp for a PATH that names it would take the job's own away.
    let temporary = temporary_folders();
    programs.retain(|folder| !temporary.contains(folder));
    let needed = dirs::home_dir().into_iter().chain(SYSTEM_NEEDS.map(PathBuf::from)).chain(programs);
    needed.for_each(|path| view.reveal(&path));
}

/// What the user names as readable or writable is spared, if it is a hidden path itself or lies inside one.
fn hide_credentials(view: &mut View, common: &Common, writable: &[PathBuf]) {
    let (homes, readable) = (credentials::homes(os::identity().user_id), &common.settings.machines.sandbox.readable);
    let real_readable: Vec<_> = readable.iter().filter_map(|path| path.canonicalize().ok()).collect();
    // A read-only mount does not keep anyone from connecting.
    let mut sockets = os::bound_sockets();
    sockets.retain(|at| view.at(at) == Access::ReadOnly && at != Path::new(USER_DATABASE_SOCKET) && os::is_socket(at));
    let hidden = credentials::paths(&homes, common).into_iter().chain(sockets).filter(|path| path.exists());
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
    real_readable.iter().filter(|path| os::is_socket(path)).for_each(|socket| view.set(socket, Access::ReadOnly));
    readable.iter().for_each(|path| view.reveal(path));
    homes.iter().for_each(|home| view.reveal(&home.join(".docker/cli-plugins")));
}

/// One overlay on `/`, and something for each other mount, since none shows through it.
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

/// The system read-only. In a user namespace the kernel refuses an overlay on a folder with a mount beneath it.
fn cover_own_folders(view: &mut View, overlays: bool) {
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
    // The home gets its own even inside /tmp: an overlay cannot copy up a folder above it that is somebody else's.
    let mut pending: Vec<_> = TOOL_FOLDERS.iter().filter_map(env::var_os).filter_map(real).collect();
    let home = dirs::home_dir().and_then(real);
    pending.extend(home.clone());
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

/// `/run` goes too: it holds the sockets of D-Bus, systemd and the agents that keep keys.
fn replace_kernel_folders(view: &mut View) {
    view.set("/proc", Access::Processes);
    view.set("/dev", Access::Devices);
    if view.at(Path::new("/sys")) != Access::ReadOnly {
        view.set("/sys", Access::ReadOnly);
    }
    view.set("/run", Access::Empty);
    let settings = KERNEL_SETTINGS.iter().map(|name| Path::new("/proc").join(name));
    settings.filter(|path| is_root() && path.exists()).for_each(|path| view.set(path, Access::ReadOnly));
    let expected = ["XDG_RUNTIME_DIR", "TMPDIR"].into_iter().filter_map(env::var_os).chain(["/run/lock".into()]);
    for folder in
        expected.filter_map(real).filter(|folder| folder.starts_with("/run") || folder.starts_with("/dev/shm"))
    {
        view.underlay(folder, Access::Empty);
    }
}

fn temporary_folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = ["/tmp", "/var/tmp"].into_iter().filter_map(real).collect();
    let own = real(env::temp_dir()).filter(|own| !folders.iter().any(|folder| own.starts_with(folder)));
    folders.extend(own);
    folders
}

/// A folder other than `/`, with its links resolved.
fn real(path: impl AsRef<Path>) -> Option<PathBuf> {
    let resolved = Some(path.as_ref()).filter(|path| path.is_absolute())?.canonicalize().ok();
    resolved.filter(|folder| folder.parent().is_some() && folder.is_dir())
}

/// A cache is made at its first use, which must be outside the sandbox for it to last.
fn lasting(path: &Path) -> Result<PathBuf, MachineError> {
    let made = if path.exists() { Ok(()) } else { fs::create_dir_all(path) };
    match made.and_then(|()| path.canonicalize()).map_err(about(path)) {
        Ok(real) if real.parent().is_some() => Ok(real),
        Ok(_) => Err(MachineError::Failed("a sandbox cannot keep all of / writable; use --backend host".into())),
        Err(error) => Err(MachineError::Failed(format!("cannot keep a folder writable: {error}"))),
    }
}
