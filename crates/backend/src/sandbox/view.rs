//! What a sandbox shows at each path.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    /// The machine's files, with changes kept apart. Sockets and other mounts do not show through.
    Overlay,
    /// Like `Overlay`, for a system folder in an ordinary user's sandbox, with the skeleton as a further layer.
    SystemOverlay,
    /// Like `SystemOverlay`, but it shows only the skeleton's files, and none of the machine's.
    SkeletonOnly,
    /// An overlay with only kept downloads in it, in a rebuilt folder where the machine has nothing.
    DownloadsOnly,
    /// A scratch folder with copies of the machine's files and links. Its subfolders have entries of their own. This is
    /// for a folder that cannot take an overlay.
    Rebuilt,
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
    /// A file with other text than the machine's, or with none.
    Replaced,
    /// A new `/proc`, which shows only the sandbox's processes.
    ProcFolder,
    /// A new `/dev`, with only the harmless devices.
    DevFolder,
}

impl Access {
    pub fn shows_the_machine(self) -> bool {
        !matches!(self, Self::Empty | Self::Scratch | Self::Replaced | Self::ProcFolder | Self::DevFolder)
    }
}

/// A path has the access of the nearest entry at or above it.
#[derive(Debug, Default)]
pub struct View {
    entries: BTreeMap<PathBuf, Access>,
    /// The text of each replaced file that is not simply empty.
    replacements: BTreeMap<PathBuf, String>,
}

impl View {
    /// Sets the access to `path` and to all beneath it.
    pub fn set(&mut self, path: impl Into<PathBuf>, access: Access) {
        let path = path.into();
        self.entries.retain(|other, _| !other.starts_with(&path));
        self.entries.insert(path, access);
    }

    /// Like [`Self::set`], but what was set beneath it stays.
    pub fn underlay(&mut self, path: impl Into<PathBuf>, access: Access) {
        let path = path.into();
        // Links beneath it are dropped, since the machine's own links show there again.
        self.entries.retain(|other, found| *found != Access::Link || !other.starts_with(&path));
        self.entries.insert(path, access);
    }

    pub fn at(&self, path: &Path) -> Access {
        self.entry_for(path).map_or(Access::Empty, |(_, access)| access)
    }

    /// The nearest entry at or above `path`.
    pub fn entry_for<'a>(&self, path: &'a Path) -> Option<(&'a Path, Access)> {
        path.ancestors().find_map(|above| Some((above, *self.entries.get(above)?)))
    }

    pub fn overlay_count(&self) -> usize {
        self.entries.values().filter(|access| matches!(access, Access::Overlay | Access::SystemOverlay)).count()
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
            self.set(&real, if real.is_dir() { Access::Empty } else { Access::Replaced });
        }
    }

    /// Like [`Self::hide`] for a file, but it has `text` in place of its own.
    pub fn replace(&mut self, path: &Path, text: String) {
        let Ok(real) = path.canonicalize() else { return };
        if self.at(&real).shows_the_machine() {
            self.set(&real, Access::Replaced);
            self.replacements.insert(real, text);
        }
    }

    pub fn replacement(&self, path: &Path) -> &str {
        self.replacements.get(path).map_or("", String::as_str)
    }

    pub fn has_entry(&self, path: &Path) -> bool {
        self.entries.contains_key(path)
    }

    /// A parent comes before what lies in it, which is the order in which they must be mounted.
    pub fn entries(&self) -> impl Iterator<Item = (&Path, Access)> {
        self.entries.iter().map(|(path, access)| (path.as_path(), *access))
    }
}
