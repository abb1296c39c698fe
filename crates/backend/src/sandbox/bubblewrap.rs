//! Making a sandbox with bubblewrap, where the machine lets that program make namespaces and not pipewright. Such a
//! sandbox has no `sudo` for an ordinary user, and has overlays only with bubblewrap 0.11 or later.

use std::path::Path;
use std::process::Command;

use pipewright_sandbox::{Mount, MountKind, OverlayStorage, ROOT_CAPABILITIES};

use super::is_root;
use crate::host;

/// The worker is the first process in its namespace, so the kernel ends all the others when it ends.
fn isolated_command(bwrap: &Path) -> Command {
    let mut command = host::command(bwrap);
    command.args(["--unshare-pid", "--as-pid-1", "--unshare-ipc"]);
    command
}

pub fn probe_command(bwrap: &Path) -> Command {
    let mut command = isolated_command(bwrap);
    command.args(["--ro-bind", "/", "/", "--proc", "/proc", "--dev", "/dev", "/bin/sh", "-c", ":"]);
    command
}

/// Returns a command to which only the program that runs inside must be added.
pub fn command(bwrap: &Path, mounts: &[Mount], offline: bool) -> Command {
    let mut command = isolated_command(bwrap);
    if offline {
        command.arg("--unshare-net");
    }
    if is_root() {
        command.args(["--cap-drop", "ALL"]);
        for name in ROOT_CAPABILITIES {
            command.arg("--cap-add").arg(format!("CAP_{name}"));
        }
    }
    for mount in mounts {
        add_mount(&mut command, mount);
    }
    command.args(["--chdir", "/", "--"]);
    command
}

fn add_mount(bwrap: &mut Command, Mount { path, kind }: &Mount) {
    let octal = |mode: &u32| format!("{mode:04o}");
    match kind {
        MountKind::ReadOnly => bwrap.arg("--ro-bind-try").args([path, path]),
        MountKind::Writable { source } => bwrap.arg("--bind").args([source, path]),
        MountKind::Device => bwrap.arg("--dev-bind").args([path, path]),
        MountKind::Overlay { layers, downloads, storage } => {
            // One layer may not lie inside another, and bubblewrap has no way round that. It takes the lowest first.
            let downloads = downloads.iter().filter(|folder| !layers.iter().any(|layer| folder.starts_with(layer)));
            for layer in layers.iter().rev().chain(downloads) {
                bwrap.arg("--overlay-src").arg(layer);
            }
            match storage {
                OverlayStorage::Disk { changes, work } => bwrap.arg("--overlay").args([changes, work, path]),
                OverlayStorage::Memory { mode } => {
                    bwrap.arg("--tmp-overlay").arg(path).arg("--chmod").arg(octal(mode)).arg(path)
                }
            }
        }
        MountKind::Memory { mode } => bwrap.arg("--perms").arg(octal(mode)).arg("--tmpfs").arg(path),
        MountKind::Link { target } => bwrap.arg("--symlink").args([target, path]),
        MountKind::Proc => bwrap.arg("--proc").arg(path),
        MountKind::Dev => bwrap.arg("--dev").arg(path).args(["--chmod", "1777"]).arg(path.join("shm")),
    };
}
