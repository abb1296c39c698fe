//! The description of one sandbox. Its paths are absolute.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub confinement: Confinement,
    /// The program that runs inside.
    pub program: PathBuf,
    pub arguments: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Confinement {
    /// The program gets its own mounts, processes and IPC, and if it is `offline` its own network.
    Namespaces {
        /// They are made in this order, so a parent must come before what lies in it.
        mounts: Vec<Mount>,
        sudo_only: Option<SudoOnly>,
        offline: bool,
    },
    /// The program sees the machine as it is, and may open only the files at or below these paths.
    Landlock { readable: Vec<PathBuf>, writable: Vec<PathBuf> },
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Mount {
    /// Where it appears in the sandbox.
    pub path: PathBuf,
    pub kind: MountKind,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum MountKind {
    /// The machine's file or folder at the same path. It is left out if it has gone.
    ReadOnly,
    Writable {
        source: PathBuf,
    },
    /// The machine's device, or folder of devices, at the same path.
    Device,
    Overlay {
        /// The folders that show through, the topmost first.
        layers: Vec<PathBuf>,
        /// A further layer on top. It may lie inside one of the others, and is left out if it cannot be mounted.
        downloads: Option<PathBuf>,
        storage: OverlayStorage,
    },
    /// An empty folder in memory.
    Memory {
        mode: u32,
    },
    Link {
        target: PathBuf,
    },
    /// A new `/proc`, which shows only the sandbox's processes.
    Proc,
    /// A new `/dev`, with only the harmless devices.
    Dev,
}

/// Where an overlay keeps what is written to it.
#[derive(Debug, Serialize, Deserialize)]
pub enum OverlayStorage {
    /// `work` is an empty folder for the kernel's own use.
    Disk { changes: PathBuf, work: PathBuf },
    /// `mode` is that of the overlay's top folder.
    Memory { mode: u32 },
}

/// The parts of an ordinary user's sandbox in which only `sudo` may write.
///
/// A user namespace maps one user, so the steps and their `sudo` own the same files, and permissions cannot tell them
/// apart. Instead, steps see these mounts read-only, and `sudo` moves into a second tree in which they are writable.
#[derive(Debug, Serialize, Deserialize)]
pub struct SudoOnly {
    pub mounts: Vec<PathBuf>,
    /// Folders at or below those mounts in which steps may write all the same.
    pub exceptions: Vec<PathBuf>,
}
