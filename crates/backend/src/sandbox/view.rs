//! What a sandbox shows at each path, and how bubblewrap is told so.

use std::collections::BTreeMap;
use std::fs;
use std::io;
use std::path::{Component, Path, PathBuf};
use std::process::Command;

use pipewright_worker::os;
use pipewright_worker::tree::about;

use crate::locks;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The machine's files, with changes kept apart. Sockets and other mounts do not show through.
    Overlay,
    ReadOnly,
    /// The machine's files, and changes last.
    Writable,
    /// One of the machine's devices, which the user has listed.
    Device,
    /// A link to where the machine's path leads. A second mount would show what is hidden in the first.
    Link,
    /// An empty folder in memory.
    Empty,
    /// An empty folder on disk.
    Scratch,
    EmptyFile,
    /// A new `/proc`, which shows only the sandbox's processes.
    ProcFolder,
    /// A new `/dev`, with only the harmless devices.
    DevFolder,
}

impl Access {
    pub fn shows_the_machine(self) -> bool {
        matches!(self, Self::Overlay | Self::ReadOnly | Self::Writable | Self::Device | Self::Link)
    }
}

/// The sandbox's mounts. A path has the access of the nearest entry at or above it. Paths sort with parents first,
/// which is the order in which they must be mounted.
#[derive(Debug, Default)]
pub struct View(BTreeMap<PathBuf, Access>);

impl View {
    /// Sets the access to `path` and to all beneath it.
    pub fn set(&mut self, path: impl Into<PathBuf>, access: Access) {
        let path = path.into();
        self.0.retain(|other, _| !other.starts_with(&path));
        self.0.insert(path, access);
    }

    /// Like [`Self::set`], but what was set beneath it stays.
    pub fn underlay(&mut self, path: impl Into<PathBuf>, access: Access) {
        let path = path.into();
        // Links beneath it are dropped, since the machine's own links show there again.
        self.0.retain(|other, found| *found != Access::Link || !other.starts_with(&path));
        self.0.insert(path, access);
    }

    pub fn at(&self, path: &Path) -> Access {
        path.ancestors().find_map(|above| self.0.get(above)).copied().unwrap_or(Access::Empty)
    }

    pub fn count(&self, access: Access) -> usize {
        self.0.values().filter(|found| **found == access).count()
    }

    /// Makes `path` readable if it exists and is not shown already, both as written and where its links lead.
    pub fn reveal(&mut self, path: &Path) {
        let Ok(real) = path.canonicalize() else { return };
        if !self.at(&real).shows_the_machine() {
            self.underlay(real, Access::ReadOnly);
        }
        let plain = path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
        if plain && !self.at(path).shows_the_machine() {
            self.set(path.components().collect::<PathBuf>(), Access::Link);
        }
    }

    /// Replaces what `path` leads to with an empty folder or file, if the sandbox would show it.
    pub fn hide(&mut self, path: &Path) {
        // A variable such as KUBECONFIG may be set to /dev/null, which is not shown from the machine anyway.
        if let Ok(real) = path.canonicalize()
            && self.at(&real).shows_the_machine()
            && real.parent().is_some()
        {
            self.set(&real, if real.is_dir() { Access::Empty } else { Access::EmptyFile });
        }
    }

    /// Adds bubblewrap's arguments, and makes in `layer` what they refer to. Overlays go there too if `on_disk`.
    pub fn add_to(&self, bwrap: &mut Command, layer: &Path, on_disk: bool) -> io::Result<()> {
        for (path, access) in &self.0 {
            // This is the path's own file or folder in the layer.
            let backing = || layer.join(locks::name_for(&[&path.to_string_lossy()]));
            match access {
                // Few steps write in /var/tmp, and each overlay on disk costs every job a flush.
                Access::Overlay if on_disk && path != Path::new("/var/tmp") => {
                    let changes = backing();
                    let work = changes.with_extension("work");
                    // The top of an overlay has the mode and the owner of its upper folder.
                    create_folder_like(path, &changes)?;
                    fs::create_dir_all(&work).map_err(about(&work))?;
                    bwrap.arg("--overlay-src").arg(path).arg("--overlay").args([&changes, &work, path])
                }
                Access::Overlay => {
                    bwrap.arg("--overlay-src").arg(path).arg("--tmp-overlay").arg(path);
                    bwrap.arg("--chmod").arg(octal_mode(path)).arg(path)
                }
                Access::ReadOnly => bwrap.arg("--ro-bind-try").args([path, path]),
                Access::Writable => bwrap.arg("--bind").args([path, path]),
                Access::Device => bwrap.arg("--dev-bind").args([path, path]),
                Access::Link => bwrap.arg("--symlink").arg(path.canonicalize().map_err(about(path))?).arg(path),
                Access::Empty => bwrap.arg("--perms").arg(octal_mode(path)).arg("--tmpfs").arg(path),
                Access::Scratch => {
                    create_folder_like(path, &backing())?;
                    bwrap.arg("--bind").args([&backing(), path])
                }
                Access::EmptyFile => {
                    fs::create_dir_all(layer).and_then(|()| fs::write(backing(), "")).map_err(about(layer))?;
                    os::set_mode(&backing(), 0o600)?;
                    bwrap.arg("--bind").args([&backing(), path])
                }
                Access::ProcFolder => bwrap.arg("--proc").arg(path),
                Access::DevFolder => bwrap.arg("--dev").arg(path).args(["--chmod", "1777"]).arg(path.join("shm")),
            };
        }
        Ok(())
    }
}

/// Creates `folder` with the mode and, if possible, the owner of `model`.
fn create_folder_like(model: &Path, folder: &Path) -> io::Result<()> {
    let metadata = fs::metadata(model).map_err(about(model))?;
    fs::create_dir_all(folder).and_then(|()| os::copy_access(&metadata, folder)).map_err(about(folder))
}

/// The mode of `path` as bubblewrap takes it, with full access for the owner.
fn octal_mode(path: &Path) -> String {
    format!("{:04o}", fs::metadata(path).map_or(0o755, |metadata| os::mode(&metadata)) | 0o700)
}
