//! Building the sandbox's file system, and making it the root.
//!
//! The work is done from a temporary root in memory, which has the machine's files under [`MACHINE`] and the growing
//! sandbox under [`SANDBOX`]. From there, an absolute link that an earlier job left in an overlay leads nowhere, and so
//! cannot make a mount point be created on the machine.

use std::ffi::{CStr, CString};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use rustix::process;

use super::Result;
use crate::error::Context;
use crate::{Mount, MountKind, OverlayStorage, SudoOnly, under};

const MACHINE: &str = "/machine";
const SANDBOX: &str = "/sandbox";

/// Where overlays keep their changes if they do so in memory.
const IN_MEMORY: &str = "/overlays";

/// A second tree of the same mounts, in which those that are for `sudo` alone are writable.
const SUDO_ROOT: &str = "/run/pipewright/private/root";

const NO_PRIVILEGES: MountFlags = MountFlags::NOSUID.union(MountFlags::NODEV);

const HARMLESS_DEVICES: [&str; 6] = ["null", "zero", "full", "random", "urandom", "tty"];
const DEV_LINKS: [(&str, &str); 5] = [
    ("fd", "/proc/self/fd"),
    ("stdin", "/proc/self/fd/0"),
    ("stdout", "/proc/self/fd/1"),
    ("stderr", "/proc/self/fd/2"),
    ("ptmx", "pts/ptmx"),
];

pub fn build_root(mounts: &[Mount], sudo_only: Option<&SudoOnly>) -> Result {
    enter_temporary_root().context(|| "mount a temporary root")?;
    for (number, mount) in mounts.iter().enumerate() {
        make(mount, number).context(|| format!("mount {}", mount.path.display()))?;
    }
    if let Some(sudo_only) = sudo_only {
        reserve_for_sudo(sudo_only).context(|| "make the system's folders read-only")?;
    }
    change_root(Path::new(SANDBOX)).context(|| "enter the sandbox")
}

/// Moves into the tree in which `sudo` can write, unless an outer `sudo` has done so. The process must have a mount
/// namespace of its own.
pub fn enter_sudo_root() -> Result {
    let is_inside = !Path::new(SUDO_ROOT).join("run").exists();
    if is_inside {
        return Ok(());
    }
    // The kernel locks the mounts that a namespace has inherited, and only one that is not locked can become the root.
    mount::mount_bind_recursive(SUDO_ROOT, SUDO_ROOT).context(|| "mount the writable system")?;
    change_root(Path::new(SUDO_ROOT)).context(|| "enter the writable system")
}

fn enter_temporary_root() -> io::Result<()> {
    // What the machine mounts later, as an automounter does, still arrives. Nothing goes the other way.
    mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?;
    // Any folder would do. Once the new mount has become the root, the machine's /tmp shows again.
    let temporary_root = Path::new("/tmp");
    mount_memory(temporary_root, 0o755)?;
    let machine = under(temporary_root, MACHINE);
    fs::create_dir(&machine)?;
    process::pivot_root(temporary_root, &machine)?;
    std::env::set_current_dir("/")
}

/// Makes `root` the root, and detaches the old one. pivot_root(2) describes this way, which needs no spare folder.
fn change_root(root: &Path) -> io::Result<()> {
    std::env::set_current_dir(root)?;
    process::pivot_root(".", ".")?;
    mount::unmount(".", UnmountFlags::DETACH)?;
    std::env::set_current_dir("/")
}

/// `number` tells the mount from all others.
fn make(Mount { path, kind }: &Mount, number: usize) -> io::Result<()> {
    let target = under(SANDBOX, path);
    let restricted = libc::MOUNT_ATTR_NOSUID | libc::MOUNT_ATTR_NODEV;
    match kind {
        // It may have gone, or be a network drive that no longer answers.
        MountKind::ReadOnly if !under(MACHINE, path).exists() => Ok(()),
        MountKind::ReadOnly => bind(path, &target, restricted | libc::MOUNT_ATTR_RDONLY),
        MountKind::Writable { source } => bind(source, &target, restricted),
        MountKind::Device => bind(path, &target, libc::MOUNT_ATTR_NOSUID),
        MountKind::Overlay { layers, downloads, storage } => {
            let layers: Vec<PathBuf> = layers.iter().map(|layer| under(MACHINE, layer)).collect();
            let storage = prepare_storage(storage, number)?;
            let with_downloads = downloads.as_ref().map(|downloads| {
                let top = as_separate_layer(&under(MACHINE, downloads), &layers, number)?;
                mount_overlay(&[&[top], &layers[..]].concat(), &storage, &target)
            });
            // Overlays can be stacked only two deep, and the machine's own files may be in one already.
            if matches!(with_downloads, Some(Ok(()))) { Ok(()) } else { mount_overlay(&layers, &storage, &target) }
        }
        MountKind::Memory { mode } => mount_memory(&target, *mode),
        MountKind::Link { target: destination } => make_link(destination, &target),
        MountKind::Proc => mount_new("proc", &target, NO_PRIVILEGES | MountFlags::NOEXEC, c""),
        MountKind::Dev => mount_devices(&target),
    }
}

/// Shows one of the machine's files or folders at `target`, with all mounts beneath it.
fn bind(source: &Path, target: &Path, attributes: u64) -> io::Result<()> {
    let source = under(MACHINE, source);
    if fs::metadata(&source)?.is_dir() {
        fs::create_dir_all(target)?;
    } else if !target.exists() {
        create_parent(target)?;
        File::create_new(target)?;
    }
    mount::mount_bind_recursive(&source, target)?;
    add_attributes(target, attributes, libc::AT_RECURSIVE)
}

fn make_link(destination: &Path, link: &Path) -> io::Result<()> {
    create_parent(link)?;
    match symlink(destination, link) {
        // A resumed job finds the links of its first attempt.
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        linked => linked,
    }
}

fn mount_memory(target: &Path, mode: u32) -> io::Result<()> {
    mount_new("tmpfs", target, NO_PRIVILEGES, &CString::new(format!("mode={mode:o}"))?)
}

fn mount_new(file_system: &str, target: &Path, flags: MountFlags, options: &CStr) -> io::Result<()> {
    fs::create_dir_all(target)?;
    Ok(mount::mount(file_system, target, file_system, flags, options)?)
}

/// Returns the mount options that say where an overlay keeps its changes.
fn prepare_storage(storage: &OverlayStorage, number: usize) -> io::Result<String> {
    let (changes, work) = match storage {
        OverlayStorage::Disk { changes, work } => (under(MACHINE, changes), under(MACHINE, work)),
        OverlayStorage::Memory { mode } => {
            let changes = Path::new(IN_MEMORY).join(number.to_string());
            let work = changes.with_extension("work");
            fs::create_dir_all(&work)?;
            fs::create_dir(&changes)?;
            fs::set_permissions(&changes, Permissions::from_mode(*mode))?;
            (changes, work)
        }
    };
    // With `volatile` an overlay never flushes the disk, which is of no use for changes that are thrown away.
    Ok(format!(",upperdir={},workdir={},volatile", escape(&changes), escape(&work)))
}

/// Without `storage` options, the overlay is read-only.
fn mount_overlay(layers: &[PathBuf], storage: &str, target: &Path) -> io::Result<()> {
    let layers: Vec<String> = layers.iter().map(|layer| escape(layer)).collect();
    // With `userxattr` an overlay needs no privilege.
    let options = format!("lowerdir={},userxattr{storage}", layers.join(":"));
    mount_new("overlay", target, NO_PRIVILEGES, &CString::new(options)?)
}

/// The kernel refuses a layer that lies inside another, as the state folder does in the home. Seen through an overlay of
/// its own, it no longer does.
fn as_separate_layer(folder: &Path, others: &[PathBuf], number: usize) -> io::Result<PathBuf> {
    if !others.iter().any(|other| folder.starts_with(other)) {
        return Ok(folder.into());
    }
    let separate = Path::new(IN_MEMORY).join(format!("{number}.layer"));
    // A read-only overlay needs two layers.
    let empty = separate.with_extension("empty");
    fs::create_dir_all(&empty)?;
    mount_overlay(&[folder.into(), empty], "", &separate)?;
    Ok(separate)
}

/// Escapes the characters that separate an overlay's options and layers.
fn escape(path: &Path) -> String {
    path.to_string_lossy().replace('\\', r"\\").replace(',', r"\,").replace(':', r"\:")
}

fn mount_devices(dev: &Path) -> io::Result<()> {
    mount_memory(dev, 0o755)?;
    for name in HARMLESS_DEVICES {
        bind(&Path::new("/dev").join(name), &dev.join(name), libc::MOUNT_ATTR_NOSUID)?;
    }
    for (name, destination) in DEV_LINKS {
        symlink(destination, dev.join(name))?;
    }
    let shared_memory = dev.join("shm");
    fs::create_dir(&shared_memory)?;
    fs::set_permissions(&shared_memory, Permissions::from_mode(0o1777))?;
    let flags = MountFlags::NOSUID | MountFlags::NOEXEC;
    mount_new("devpts", &dev.join("pts"), flags, c"newinstance,ptmxmode=0666,mode=620")
}

fn reserve_for_sudo(SudoOnly { mounts, exceptions }: &SudoOnly) -> io::Result<()> {
    let sudo_root = under(SANDBOX, SUDO_ROOT);
    fs::create_dir_all(&sudo_root)?;
    mount::mount_bind_recursive(SANDBOX, &sudo_root)?;
    // This keeps a search of all files from finding each twice. Only `sudo` has the capability to pass.
    if let Some(private) = sudo_root.parent() {
        fs::set_permissions(private, Permissions::from_mode(0o000))?;
    }

    // A folder that is mounted on itself keeps the attributes that it has now.
    for exception in exceptions {
        let folder = under(SANDBOX, exception);
        if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
            mount::mount_bind_recursive(&folder, &folder)?;
        }
    }
    for path in mounts {
        if !exceptions.iter().any(|exception| path.starts_with(exception)) {
            add_attributes(&under(SANDBOX, path), libc::MOUNT_ATTR_RDONLY, 0)?;
        }
    }
    Ok(())
}

/// Calls mount_setattr(2), which Linux has since 5.12.
#[allow(unsafe_code)]
fn add_attributes(mount_point: &Path, attributes: u64, flags: libc::c_int) -> io::Result<()> {
    let path = CString::new(mount_point.as_os_str().as_bytes())?;
    let change = libc::mount_attr { attr_set: attributes, attr_clr: 0, propagation: 0, userns_fd: 0 };
    let size = size_of_val(&change);
    // SAFETY: both pointers are valid during the call, which only reads through them, and `size` is that of `change`.
    let result = unsafe {
        libc::syscall(libc::SYS_mount_setattr, libc::AT_FDCWD, path.as_ptr(), flags, &raw const change, size)
    };
    if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

fn create_parent(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all)
}
