//! Giving a job the same path in every run.
//!
//! Virtual environments, CMake's files and compiler caches all hold absolute paths, so a checkpoint is of use only at the
//! path where it was taken. A job's folder therefore lies under [`FOLDER`] while the job runs. If it is kept, it moves
//! to its *resting place* among its run's folders, and the path is free for the next run.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pipewright_worker::os;
use pipewright_worker::tree::about;

use crate::sandbox::is_real_folder;
use crate::{RunPaths, locks};

/// The folder, inside the state folder, that holds the stable paths and their locks.
const FOLDER: &str = "jobs";

/// A longer name would leave less room in the path of a socket.
const NAME_LENGTH: usize = 10;

/// A hold on one stable path. Its lock file names the resting place, in case this process is killed.
pub struct StablePath {
    root: PathBuf,
    resting_place: PathBuf,
    _lock: File,
}

/// A job's stable paths, in the order in which it tries them. It needs more than one only if runs overlap.
pub fn candidates(run_paths: &RunPaths, job_key: &str) -> impl Iterator<Item = PathBuf> + use<> {
    let mut name = locks::name_for(&[&run_paths.project.to_string_lossy(), &run_paths.file, job_key]);
    name.truncate(NAME_LENGTH);
    let folder = run_paths.home.join(FOLDER);
    (0..).map(move |number| folder.join(format!("{name}-{number}")))
}

pub fn is_stable(root: &Path, state_folder: &Path) -> bool {
    root.parent() == Some(&state_folder.join(FOLDER))
}

/// Whether a job or a shell is working at the path.
pub fn is_taken(root: &Path) -> bool {
    File::open(lock_path(root)).is_ok_and(|lock| lock.try_lock_shared().is_err())
}

fn lock_path(root: &Path) -> PathBuf {
    root.with_extension("lock")
}

impl StablePath {
    /// Returns `None` if the path is taken. Otherwise nothing is at the path afterwards.
    pub fn try_take(root: &Path, resting_place: &Path, state_folder: &Path) -> io::Result<Option<Self>> {
        let Some(mut lock) = locks::try_lock_file(&lock_path(root))? else { return Ok(None) };
        vacate(root, state_folder)?;
        // The path is relative, so that it still holds after the state folder has been moved.
        let relative = resting_place.strip_prefix(state_folder).map_err(io::Error::other)?;
        lock.set_len(0)?;
        lock.write_all(relative.to_string_lossy().as_bytes())?;
        Ok(Some(Self { root: root.into(), resting_place: resting_place.into(), _lock: lock }))
    }

    pub fn put_to_rest(&self) -> io::Result<()> {
        move_folder(&self.root, &self.resting_place)
    }
}

impl Drop for StablePath {
    fn drop(&mut self) {
        // If this fails, the folder is found as that of a killed run.
        if is_real_folder(&self.root) && self.put_to_rest().is_ok() {
            // The link keeps the paths in the job's log working until its next run.
            let _ = os::make_link(&self.resting_place, &self.root);
        }
    }
}

/// Moves the folders that killed runs have left to their resting places. What fails is tried again the next time.
pub fn recover_abandoned(state_folder: &Path) {
    let entries = fs::read_dir(state_folder.join(FOLDER)).into_iter().flatten().flatten();
    for folder in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        if let Ok(Some(_lock)) = locks::try_lock_file(&lock_path(&folder.path())) {
            let _ = vacate(&folder.path(), state_folder);
        }
    }
}

/// Clears a path whose lock is held, without losing what a killed run has left there.
fn vacate(root: &Path, state_folder: &Path) -> io::Result<()> {
    if is_real_folder(root) {
        let resting_place = fs::read_to_string(lock_path(root)).map_err(about(root))?;
        move_folder(root, &state_folder.join(resting_place))
    } else if root.is_symlink() {
        fs::remove_file(root).map_err(about(root))
    } else {
        Ok(())
    }
}

pub fn move_folder(from: &Path, to: &Path) -> io::Result<()> {
    if let Some(parent) = to.parent() {
        fs::create_dir_all(parent).map_err(about(parent))?;
    }
    // A folder must be writable to get another parent, and a step may have made it read-only.
    let mode = os::mode(&from.symlink_metadata().map_err(about(from))?);
    if mode & 0o200 == 0 {
        os::set_mode(from, mode | 0o200).map_err(about(from))?;
    }
    fs::rename(from, to).map_err(about(from))
}
