//! A job's layer: the folder in which its sandbox keeps what steps write outside the job's own folder. This turns a
//! [`View`] into mounts, and makes in the layer what they refer to.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use pipewright_sandbox::{Mount, MountKind, OverlayStorage};
use pipewright_worker::os;
use pipewright_worker::tree::{self, about};

use super::skeleton::Skeleton;
use super::view::{Access, View};
use crate::downloads::{Harvest, SandboxDownloads};
use crate::locks;

/// A rebuilt folder gets copies of its files up to these sizes, for one file and for all. The rest are shown read-only.
const MAX_COPY_BYTES: u64 = 1 << 20;
const MAX_ALL_COPIES_BYTES: u64 = 32 << 20;

pub struct Layer<'a> {
    pub folder: &'a Path,
    /// Whether overlays keep their changes in `folder`, and not in memory.
    pub on_disk: bool,
    pub skeleton: Option<&'a Skeleton>,
    pub downloads: Option<&'a SandboxDownloads>,
}

impl Layer<'_> {
    /// Gives an overlay to each folder of kept downloads that no other overlay would show.
    pub fn make_room_for_downloads(&self, view: &mut View) {
        for path in self.downloads.iter().flat_map(|downloads| downloads.warm_paths()) {
            let Some((rebuilt, Access::Rebuilt)) = view.entry_for(path) else { continue };
            let Some(folder) = path.ancestors().find(|folder| folder.parent() == Some(rebuilt)) else { continue };
            // An earlier attempt of the job may have made the folder itself.
            if !self.backing(rebuilt).join(folder.file_name().unwrap_or_default()).exists()
                || self.backing(folder).exists()
            {
                view.set(folder, Access::DownloadsOnly);
            }
        }
    }

    pub fn harvest(&self, view: &View) -> Harvest {
        let changes_at = |path: &Path| {
            let (top, access) = view.entry_for(path)?;
            let is_overlay = matches!(
                access,
                Access::Overlay | Access::SystemOverlay | Access::SkeletonOnly | Access::DownloadsOnly
            );
            let is_in_layer = access == Access::Rebuilt || (is_overlay && self.on_disk);
            is_in_layer.then_some(self.backing(top).join(path.strip_prefix(top).ok()?))
        };
        self.downloads.map(|downloads| downloads.harvest(changes_at)).unwrap_or_default()
    }

    /// The kept downloads that the overlay at `top` must show.
    fn downloads_in(&self, view: &View, top: &Path) -> Option<PathBuf> {
        let downloads = self.downloads?;
        let has_any = downloads.warm_paths().any(|path| view.entry_for(path).is_some_and(|(above, _)| above == top));
        has_any.then(|| downloads.kept_below(top))
    }

    pub fn mounts(&self, view: &View) -> io::Result<Vec<Mount>> {
        fs::create_dir_all(self.folder).map_err(about(self.folder))?;
        let mut mounts = Vec::new();
        for (path, access) in view.entries() {
            let is_rebuilt = access == Access::Rebuilt;
            // This is asked first, because `mount_kind` makes the backing folder.
            let is_new = is_rebuilt && !self.backing(path).exists();
            mounts.push(Mount { path: path.into(), kind: self.mount_kind(view, path, access)? });
            if is_rebuilt {
                mounts.extend(self.rebuild(view, path, is_new)?);
            }
        }
        Ok(mounts)
    }

    fn mount_kind(&self, view: &View, path: &Path, access: Access) -> io::Result<MountKind> {
        let in_skeleton = self.skeleton.map(|skeleton| skeleton.mirror_of(path));
        let overlay = |layers| -> io::Result<MountKind> {
            Ok(MountKind::Overlay { layers, downloads: self.downloads_in(view, path), storage: self.storage(path)? })
        };
        Ok(match access {
            Access::Overlay => overlay(vec![path.into()])?,
            Access::SystemOverlay => overlay(in_skeleton.into_iter().chain([path.into()]).collect())?,
            Access::SkeletonOnly => overlay(Vec::from_iter(in_skeleton))?,
            Access::DownloadsOnly => {
                let layers = Vec::from_iter(self.downloads_in(view, path));
                MountKind::Overlay { layers, downloads: None, storage: self.storage(path)? }
            }
            Access::Scratch | Access::Rebuilt => MountKind::Writable { source: self.create_backing_folder(path)? },
            Access::Replaced => {
                let source = self.backing(path);
                fs::write(&source, view.replacement(path)).map_err(about(&source))?;
                os::set_mode(&source, 0o600)?;
                MountKind::Writable { source }
            }
            Access::ReadOnly => MountKind::ReadOnly,
            Access::Writable => MountKind::Writable { source: path.canonicalize().map_err(about(path))? },
            Access::Device => MountKind::Device,
            Access::Link => MountKind::Link { target: path.canonicalize().map_err(about(path))? },
            Access::Empty => MountKind::Memory { mode: mode_for_owner(path) },
            Access::ProcFolder => MountKind::Proc,
            Access::DevFolder => MountKind::Dev,
        })
    }

    /// The path's own file or folder in the layer. A resumed job finds it by the same name.
    fn backing(&self, path: &Path) -> PathBuf {
        self.folder.join(locks::name_for(&[&path.to_string_lossy()]))
    }

    /// It gets the mode and, if possible, the owner of the machine's folder.
    fn create_backing_folder(&self, path: &Path) -> io::Result<PathBuf> {
        let backing = self.backing(path);
        fs::create_dir_all(&backing).map_err(about(&backing))?;
        if let Ok(metadata) = fs::metadata(path) {
            os::copy_access(&metadata, &backing).map_err(about(&backing))?;
        }
        os::set_mode(&backing, mode_for_owner(path)).map_err(about(&backing))?;
        Ok(backing)
    }

    fn storage(&self, path: &Path) -> io::Result<OverlayStorage> {
        if !self.on_disk {
            return Ok(OverlayStorage::Memory { mode: mode_for_owner(path) });
        }
        // The top of an overlay has the mode and the owner of the folder for its changes.
        let changes = self.create_backing_folder(path)?;
        // The kernel refuses the work folder of an earlier overlay that did not flush its changes.
        let work = changes.with_extension("work");
        tree::remove(&work)?;
        fs::create_dir(&work).map_err(about(&work))?;
        Ok(OverlayStorage::Disk { changes, work })
    }

    /// Fills a rebuilt folder if it `is_new`, and returns the mounts for the files that are too large to copy.
    fn rebuild(&self, view: &View, folder: &Path, is_new: bool) -> io::Result<Vec<Mount>> {
        let backing = self.backing(folder);
        let mut mounts = Vec::new();
        let mut remaining_bytes = MAX_ALL_COPIES_BYTES;
        for entry in fs::read_dir(folder).map_err(about(folder))?.flatten() {
            let path = entry.path();
            // What is hidden has an entry of its own, and so is never copied.
            if view.has_entry(&path) || path.to_str().is_none() {
                continue;
            }
            let Ok(metadata) = entry.metadata() else { continue };
            let copy = backing.join(entry.file_name());
            if metadata.is_symlink() && is_new {
                os::make_link(&fs::read_link(&path)?, &copy).map_err(about(&copy))?;
            }
            if !metadata.is_file() || fs::File::open(&path).is_err() {
                continue;
            }
            if metadata.len() > MAX_COPY_BYTES.min(remaining_bytes) {
                mounts.push(Mount { path, kind: MountKind::ReadOnly });
                continue;
            }
            remaining_bytes -= metadata.len();
            if is_new {
                fs::copy(&path, &copy).map_err(about(&copy))?;
            }
        }
        Ok(mounts)
    }
}

/// The mode of `path`, with full access for the owner.
fn mode_for_owner(path: &Path) -> u32 {
    fs::metadata(path).map_or(0o755, |metadata| os::mode(&metadata)) | 0o700
}
