//! On a distant machine no engine is there to clear up, so a second process stands over the worker. However the
//! worker ends, this one ends what it left running and removes the job's folder.

use std::convert::Infallible;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::{UNDO, kept, os, tree};

/// `root` is `BASE/work/NAME`. The files kept for later jobs are in `BASE/kept`.
pub fn supervise(root: PathBuf, worker: &[OsString]) -> io::Result<Infallible> {
    let (program, arguments) =
        worker.split_first().ok_or_else(|| io::Error::other("there is no worker to supervise"))?;
    let work = root.parent().unwrap_or(&root);
    fs::create_dir_all(work)?;
    // The folder comes second: one with no held lock is taken for abandoned.
    let lock = File::create(root.with_extension("lock"))?;
    lock.lock()?;
    fs::create_dir_all(&root)?;

    let (ended, end) = crossbeam_channel::unbounded();
    let (children, told_to_stop) = (os::Children::new(), ended.clone());
    os::take_charge(move || _ = told_to_stop.send(()))?;
    children.spawn(os::in_own_group(Command::new(program).args(arguments)), move |_| _ = ended.send(()))?;
    sweep(work);
    kept::evict(&work.with_file_name("kept"));
    let _ = end.recv();
    children.end_all_and_exit(|| remove(&root))
}

fn remove(root: &Path) {
    let undo = root.with_extension(UNDO);
    if undo.exists() {
        let _ = Command::new("sh").arg(&undo).stdin(Stdio::null()).output();
        let _ = fs::remove_file(undo);
    }
    let _ = tree::remove(root).and_then(|()| fs::remove_file(root.with_extension("lock")));
}

/// Removes the folders of jobs whose supervisors were killed too, as a scheduler or a reboot does it.
fn sweep(work: &Path) {
    for folder in fs::read_dir(work).into_iter().flatten().flatten().map(|entry| entry.path()).filter(|it| it.is_dir())
    {
        let lock = File::options().write(true).open(folder.with_extension("lock"));
        if lock.is_ok_and(|lock| lock.try_lock().is_ok()) {
            remove(&folder);
        }
    }
}
