//! The target folder of a copy or an unpacking. No name or link can make a write land outside it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use super::{Unpacked, about};
use crate::os;

const USUAL_MODE: u32 = 0o644;

pub struct Destination {
    root: PathBuf,
    /// The parent folder of the latest name, which need not be checked again for the next name.
    checked: Option<PathBuf>,
    max_bytes: u64,
    written: Unpacked,
    /// The links that [`Self::finish`] has yet to make, each with its target.
    pending_links: Vec<(PathBuf, PathBuf)>,
}

#[derive(Debug, thiserror::Error)]
#[error("the files are larger than the limit")]
struct PastTheLimit;

/// Whether a copy or an unpacking has stopped at the size that its caller allowed.
pub fn is_past_the_limit(error: &io::Error) -> bool {
    error.get_ref().is_some_and(|cause| cause.is::<PastTheLimit>())
}

impl Destination {
    pub fn new(root: &Path, max_bytes: u64) -> io::Result<Self> {
        check_names(root)?;
        let root = fs::create_dir_all(root).and_then(|()| root.canonicalize()).map_err(about(root))?;
        Ok(Self { root, checked: None, max_bytes, written: Unpacked::default(), pending_links: Vec::new() })
    }

    /// Returns the full path for `name`, and makes the folders above it. It fails if the path would leave the root.
    pub fn prepare_path(&mut self, name: &Path) -> io::Result<PathBuf> {
        let outside = || io::Error::other(format!("`{}` would land outside {}", name.display(), self.root.display()));
        if name.components().any(|part| !matches!(part, Component::Normal(_) | Component::CurDir)) {
            return Err(outside());
        }
        check_names(name)?;
        if self.checked.as_deref() != name.parent() {
            let mut folder = self.root.clone();
            for part in name.parent().into_iter().flatten() {
                folder.push(part);
                if folder.is_symlink() && !folder.canonicalize().map_err(about(&folder))?.starts_with(&self.root) {
                    return Err(outside());
                }
            }
            fs::create_dir_all(&folder).map_err(about(&folder))?;
            self.checked = name.parent().map(Into::into);
        }
        // After a trailing `/` or `/.`, the system would follow a link of this name, even when asked whether it is one.
        let plain_name: PathBuf = name.components().collect();
        Ok(self.root.join(plain_name))
    }

    /// Makes a link at `path`, which must come from [`Self::prepare_path`]. On Windows that waits for its target.
    pub fn add_link(&mut self, path: PathBuf, target: PathBuf) -> io::Result<()> {
        self.count_link();
        if cfg!(windows) {
            self.pending_links.push((path, target));
            return Ok(());
        }
        replacing(&path, || os::make_link(&target, &path)).map_err(about(&path))
    }

    pub fn finish(mut self) -> io::Result<Unpacked> {
        for (path, target) in std::mem::take(&mut self.pending_links) {
            // An earlier one of these links may lie on its way by now.
            self.checked = None;
            let name = path.strip_prefix(&self.root).map_err(io::Error::other)?;
            let path = self.prepare_path(name)?;
            if replacing(&path, || os::make_link(&target, &path)).is_err() {
                self.stand_in_for_link(&path, &target)?;
            }
        }
        Ok(self.written)
    }

    /// Where no link may be made, one to a file that came with it becomes a copy, as in Azure's artifacts. Any other
    /// becomes a file that holds its target, as in a checkout of git's.
    fn stand_in_for_link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        let is_relative = target.components().all(|part| !matches!(part, Component::Prefix(_) | Component::RootDir));
        let original = if is_relative { path.with_file_name(target).canonicalize().ok() } else { None };
        let now = SystemTime::now();
        let Some(original) = original.filter(|file| file.starts_with(&self.root) && file.is_file()) else {
            return write_file(path, USUAL_MODE, now, |file| file.write_all(target.as_os_str().as_encoded_bytes()));
        };
        let bytes = original.metadata()?.len();
        self.ensure_room_for(bytes)?;
        self.written.bytes += bytes;
        write_file(path, USUAL_MODE, now, |file| io::copy(&mut File::open(&original)?, file).map(drop))
    }

    /// Counts a link. It may have replaced one that an earlier check followed, so the next name is checked afresh.
    pub fn count_link(&mut self) {
        self.checked = None;
        self.written.files += 1;
        self.written.links += 1;
    }

    pub fn ensure_room_for(&self, bytes: u64) -> io::Result<()> {
        if self.written.bytes.saturating_add(bytes) > self.max_bytes {
            return Err(io::Error::other(PastTheLimit));
        }
        Ok(())
    }

    pub fn count_file(&mut self, bytes: u64, mode: u32) {
        self.written.files += 1;
        self.written.bytes += bytes;
        self.written.executables += u64::from(mode & super::EXECUTE_BITS != 0);
    }
}

/// On Windows, refuses a path with a part that would not be taken as it is written.
fn check_names(path: &Path) -> io::Result<()> {
    if !cfg!(windows) {
        return Ok(());
    }
    for part in path.components() {
        if let Component::Normal(name) = part
            && let Some(fault) = os::windows_names::fault_in(&name.to_string_lossy())
        {
            return Err(io::Error::other(format!("`{}` cannot be written on Windows: {fault}", path.display())));
        }
    }
    Ok(())
}

/// Tries `create`, and again after removing the file or link that is in its way.
fn replacing<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => os::remove_file(path).and_then(|()| create()),
        created => created,
    }
}

/// Creates or replaces a file, whose content `fill` writes. `path` must come from [`Destination::prepare_path`].
pub fn write_file(
    path: &Path,
    mode: u32,
    modified: SystemTime,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let written = replacing(path, || File::create_new(path)).and_then(|mut file| {
        if let Err(error) = fill(&mut file) {
            // A partial file, such as a full disk leaves, must not pass for the whole one.
            let _ = fs::remove_file(path);
            return Err(error);
        }
        file.set_modified(modified)?;
        os::set_file_mode(&file, mode & 0o777)
    });
    written.map_err(about(path))
}
