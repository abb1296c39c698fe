//! The supervisor of a remote worker. A remote machine has no engine to clean up after a job, so the worker runs as
//! the child of a supervisor. However the worker ends, the supervisor kills what is still running and removes the job's
//! folder.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{CLEANUP_SCRIPT_EXTENSION, chunk_cache, os, tree};

/// Runs the command line `worker`, and cleans up when it ends. The job's folder `root` is `BASE/work/NAME`, and the
/// chunk cache is in `BASE/kept`.
pub fn supervise(root: PathBuf, worker: &[OsString]) -> io::Result<Infallible> {
    let (program, arguments) =
        worker.split_first().ok_or_else(|| io::Error::other("there is no worker to supervise"))?;
    let work = root.parent().unwrap_or(&root);
    fs::create_dir_all(work)?;
    // The lock is taken before the folder is made, or another supervisor could take the folder for abandoned.
    let lock = File::create(root.with_extension("lock"))?;
    lock.lock()?;
    fs::create_dir_all(&root)?;

    let (stop_on_exit, stop_requests) = crossbeam_channel::unbounded();
    let stop_on_signal = stop_on_exit.clone();
    let children = os::Children::new();
    os::adopt_orphans_and_handle_signals(move || {
        let _ = stop_on_signal.send(());
    })?;
    children.spawn(os::in_own_group(Command::new(program).args(arguments)), move |_| {
        let _ = stop_on_exit.send(());
    })?;
    remove_abandoned_jobs(work);
    chunk_cache::evict(&work.with_file_name("kept"));
    let _ = stop_requests.recv();
    children.kill_all_and_exit(|| clean_up_job(&root))
}

/// Runs the job's clean-up script if it has one, and removes its folder and lock file.
fn clean_up_job(root: &Path) {
    let script = root.with_extension(CLEANUP_SCRIPT_EXTENSION);
    if script.exists() {
        let _ = Command::new("sh").arg(&script).stdin(Stdio::null()).output();
        let _ = fs::remove_file(script);
    }
    if tree::remove(root).is_ok() {
        let _ = fs::remove_file(root.with_extension("lock"));
    }
}

/// Cleans up after jobs whose supervisors were killed too, for example by a scheduler or a reboot.
fn remove_abandoned_jobs(work: &Path) {
    let Ok(entries) = fs::read_dir(work) else { return };
    for entry in entries.flatten() {
        let folder = entry.path();
        if folder.is_dir() && is_abandoned(&folder) {
            clean_up_job(&folder);
        }
    }
}

/// Whether a job's folder has a lock file that no supervisor holds.
fn is_abandoned(folder: &Path) -> bool {
    let lock = File::options().write(true).open(folder.with_extension("lock"));
    lock.is_ok_and(|lock| lock.try_lock().is_ok())
}
