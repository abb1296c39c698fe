//! How a job is confined on Linux. The back end decides what a job may see, and writes that down as a [`Spec`]. This
//! crate carries the spec out in a new process, which then becomes the job's worker. It also has the programs that
//! stand in for `sudo` inside.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod error;
#[cfg(target_os = "linux")]
mod linux;
mod spec;
#[cfg(not(target_os = "linux"))]
mod unsupported;

use std::path::{Path, PathBuf};

pub use error::SandboxError;
#[cfg(target_os = "linux")]
pub use linux::{build_skeleton, copy_configuration, has_landlock, run_helper};
pub use spec::{Confinement, Mount, MountKind, OverlayStorage, Spec, SudoOnly};
#[cfg(not(target_os = "linux"))]
pub use unsupported::{build_skeleton, copy_configuration, has_landlock, run_helper};

/// The subcommand that carries out the spec in the file that follows it. With no file, it only tries to make
/// namespaces.
pub const SUBCOMMAND: &str = "sandbox";

/// Inside a sandbox, these links lead to the `pipewright` binary, which acts by the name that it was called under.
pub const SUDO_LINK: &str = "/run/pipewright/bin/sudo";
pub const DPKG_HOOK_LINK: &str = "/run/pipewright/pipewright-dpkg-hook";

/// The folder of [`SUDO_LINK`], which goes on the `PATH`.
pub const SUDO_FOLDER: &str = "/run/pipewright/bin";

/// An ordinary user's job sees no files in these folders or below them. Logs are appended to, and caches are rewritten.
/// Without its flag file, man-db does not index every manual page after each installation.
pub const EMPTIED: [&str; 4] = ["/var/log", "/var/cache/apt", "/var/cache/man", "/var/lib/man-db"];

/// The capabilities that root keeps in a sandbox. They are enough to install packages and change user. None allows
/// mounting, making a device, or opening a file by its handle.
pub const ROOT_CAPABILITIES: [&str; 15] = [
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "SETGID",
    "SETUID",
    "SETPCAP",
    "SETFCAP",
    "SYS_CHROOT",
    "SYS_PTRACE",
    "NET_BIND_SERVICE",
    "NET_RAW",
    "AUDIT_WRITE",
    "IPC_LOCK",
];

/// Change this whenever [`build_skeleton`] or [`copy_configuration`] makes something else than before, so that what
/// users have stored is made again.
pub const SKELETON_FORMAT: &str = "1";

/// Whether every user may read a file or list a folder that has this mode.
pub fn is_public(mode: u32) -> bool {
    mode & 0o004 != 0
}

/// Where an absolute path lies if `root` stands for `/`.
pub fn under(root: impl AsRef<Path>, path: impl AsRef<Path>) -> PathBuf {
    let path = path.as_ref();
    root.as_ref().join(path.strip_prefix("/").unwrap_or(path))
}
