//! Deciding which of the machine's folders a job can write in, with its changes thrown away.
//!
//! In a user namespace, the kernel refuses an overlay on a folder that has a mount beneath it. Such a folder is rebuilt
//! instead, and its subfolders are considered one by one.

use std::env;
use std::fs;
use std::path::{Path, PathBuf};

use pipewright_sandbox::EMPTIED;
use pipewright_worker::os::{self, Mount};

use super::skeleton::{Skeleton, is_real_folder};
use super::view::{Access, View};

/// Each overlay slows a job's start. Folders past this many are read-only.
const MAX_OVERLAYS: usize = 256;

/// A folder with more entries than this is not rebuilt, so no file can be made directly in it.
const MAX_REBUILT_ENTRIES: usize = 1000;

/// The file systems that serve as an overlay's lower layer. Others are read-only.
const OVERLAYABLE: [&str; 12] =
    ["ext2", "ext3", "ext4", "xfs", "btrfs", "f2fs", "zfs", "bcachefs", "tmpfs", "overlay", "nfs", "nfs4"];

/// Root's sandbox leaves these read-only. An automounter or a container engine may have mounted hundreds.
const NOT_OVERLAID_FOR_ROOT: [&str; 3] = ["overlay", "nfs", "nfs4"];

/// Container engines mount thousands of things here, and no step needs them.
const ENGINE_STORES: [&str; 4] = ["/var/lib/docker", "/var/lib/containers", "/var/lib/kubelet", "/var/lib/containerd"];

/// Variables that name folders in which tools write, and which may lie outside the home.
const TOOL_FOLDERS: [&str; 6] = ["CARGO_HOME", "RUSTUP_HOME", "PYENV_ROOT", "CONDA_PREFIX", "GOPATH", "XDG_CACHE_HOME"];

/// The folders that the skeleton mirrors. All but the first three are links on most systems.
pub const MIRRORED: [&str; 8] = ["/usr", "/var", "/opt", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];

/// A job can add to these folders, but cannot change the data that the machine keeps in them.
const MOUNT_FOLDERS: [&str; 4] = ["/mnt", "/media", "/srv", "/home"];

/// If `/var` has to be rebuilt, only these parts of it get an overlay. They are those that installing a package changes.
const PACKAGE_STATE: [&str; 8] = [
    "/var/cache/debconf",
    "/var/cache/fontconfig",
    "/var/lib/apt",
    "/var/lib/dpkg",
    "/var/lib/pam",
    "/var/lib/systemd",
    "/var/lib/ucf",
    "/var/lib/xml-core",
];

pub struct MountTable(Vec<Mount>);

impl MountTable {
    pub fn read() -> Self {
        let mut mounts = os::mounts();
        // The sort is stable, so the last of several at one place wins, as it does in the kernel.
        mounts.sort_by(|a, b| a.at.cmp(&b.at));
        Self(mounts)
    }

    /// Whether the folder's own file system can be an overlay's lower layer.
    pub fn suits_an_overlay(&self, folder: &Path) -> bool {
        let holder = self.0.iter().rfind(|mount| folder.starts_with(&mount.at));
        let is_engine_store = ENGINE_STORES.iter().any(|store| folder.starts_with(store));
        !is_engine_store && holder.is_some_and(|mount| OVERLAYABLE.contains(&mount.kind.as_str()))
    }

    fn has_mount_beneath(&self, folder: &Path) -> bool {
        self.0.iter().any(|mount| mount.at != folder && mount.at.starts_with(folder))
    }
}

/// Puts an overlay on `/`, as only root can. Other mounts do not show through it, so each gets its own overlay or a
/// read-only mount.
pub fn cover_system_for_root(view: &mut View) {
    view.set("/", Access::Overlay);
    let replaced = ["/proc", "/sys", "/dev", "/run"].into_iter().chain(ENGINE_STORES);
    let MountTable(mut mounts) = MountTable::read();
    mounts.retain(|mount| mount.at.parent().is_some() && !replaced.clone().any(|at| mount.at.starts_with(at)));
    for Mount { at, kind, read_only } in mounts {
        let kind = kind.as_str();
        let overlayable = !read_only && OVERLAYABLE.contains(&kind) && !NOT_OVERLAID_FOR_ROOT.contains(&kind);
        if overlayable && at.is_dir() && view.overlay_count() < MAX_OVERLAYS {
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

/// Lets an ordinary user's `sudo` write in the system's folders.
pub fn cover_system_for_user(view: &mut View, mounts: &MountTable, skeleton: &Skeleton, state_folder: &Path) {
    rebuild(view, Path::new("/"));
    view.set("/etc", Access::SkeletonOnly);
    for path in skeleton.private_configuration.iter().filter(|path| path.to_str().is_some()) {
        view.set(path, Access::ReadOnly);
    }
    for folder in MOUNT_FOLDERS.iter().map(Path::new) {
        if is_real_folder(folder) && mounts.suits_an_overlay(folder) {
            rebuild(view, folder);
        }
    }
    // This is the home folder of commands under `sudo`.
    let roots_home = Path::new("/root");
    if is_real_folder(roots_home) && fs::read_dir(roots_home).is_err() {
        view.set(roots_home, Access::Scratch);
    }

    let mut pending: Vec<PathBuf> = MIRRORED.iter().map(PathBuf::from).collect();
    while let Some(folder) = pending.pop() {
        let is_mirrored = is_real_folder(&folder) && skeleton.mirror_of(&folder).is_dir();
        if !is_mirrored || !mounts.suits_an_overlay(&folder) || view.overlay_count() >= MAX_OVERLAYS {
            continue;
        }
        // The skeleton is in the state folder, and one layer of an overlay may not lie inside another.
        let holds_skeleton = state_folder.starts_with(&folder);
        if EMPTIED.iter().any(|emptied| folder == Path::new(emptied)) {
            view.set(folder, Access::SkeletonOnly);
        } else if holds_skeleton || mounts.has_mount_beneath(&folder) {
            let subfolders = rebuild(view, &folder);
            pending.extend(subfolders.into_iter().filter(|subfolder| is_worth_an_overlay(subfolder)));
        } else if fs::read_dir(&folder).is_ok() {
            view.set(folder, Access::SystemOverlay);
        }
    }
}

fn is_worth_an_overlay(folder: &Path) -> bool {
    let holds_package_state = PACKAGE_STATE.iter().chain(&EMPTIED).any(|state| Path::new(state).starts_with(folder));
    holds_package_state || !folder.starts_with("/var")
}

/// Puts overlays on the home, tool and temporary folders.
pub fn cover_own_folders(view: &mut View, mounts: &MountTable) {
    for folder in temporary_folders() {
        let takes_overlay = mounts.suits_an_overlay(&folder) && !mounts.has_mount_beneath(&folder);
        view.set(folder, if takes_overlay { Access::Overlay } else { Access::Scratch });
    }
    let mut pending: Vec<_> = TOOL_FOLDERS.iter().filter_map(env::var_os).filter_map(real_folder).collect();
    let home = dirs::home_dir().and_then(real_folder);
    pending.extend(home.clone());
    while let Some(folder) = pending.pop() {
        // The home gets its own overlay even inside /tmp: an overlay cannot copy up a parent that another user owns.
        let is_covered = view.at(&folder) == Access::Overlay && Some(&folder) != home.as_ref();
        if is_covered || !mounts.suits_an_overlay(&folder) || view.overlay_count() >= MAX_OVERLAYS {
            continue;
        }
        if mounts.has_mount_beneath(&folder) {
            pending.extend(rebuild(view, &folder));
        } else if fs::read_dir(&folder).is_ok() {
            view.set(folder, Access::Overlay);
        }
    }
}

/// Has `folder` rebuilt. Returns its subfolders, which are read-only to begin with.
fn rebuild(view: &mut View, folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    let entries: Vec<_> = entries.flatten().collect();
    let subfolders = entries.iter().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    let subfolders: Vec<PathBuf> =
        subfolders.map(|entry| entry.path()).filter(|path| path.to_str().is_some()).collect();
    if entries.len() > MAX_REBUILT_ENTRIES {
        view.set(folder, Access::ReadOnly);
        return subfolders;
    }
    view.set(folder, Access::Rebuilt);
    for subfolder in &subfolders {
        view.set(subfolder, Access::ReadOnly);
    }
    subfolders
}

pub fn temporary_folders() -> Vec<PathBuf> {
    let mut folders: Vec<_> = ["/tmp", "/var/tmp"].into_iter().filter_map(real_folder).collect();
    if let Some(own) = real_folder(env::temp_dir())
        && !folders.iter().any(|folder| own.starts_with(folder))
    {
        folders.push(own);
    }
    folders
}

/// Resolves the links in an absolute path. Returns `None` unless that leads to a folder other than `/`.
pub fn real_folder(path: impl AsRef<Path>) -> Option<PathBuf> {
    let path = path.as_ref();
    if !path.is_absolute() {
        return None;
    }
    path.canonicalize().ok().filter(|folder| folder.parent().is_some() && folder.is_dir())
}
