//! Linux and macOS.

use std::collections::HashMap;
use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use parking_lot::{Condvar, Mutex};
use rustix::fs::Access;
use rustix::io::Errno;
use rustix::process::{self, Pid, WaitId, WaitIdOptions, WaitOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::DiskSpace;
use super::table::own_children;
use crate::Signal;

/// What a program's name may lack.
pub const PROGRAM_ENDINGS: &[&str] = &[""];

pub fn mode(metadata: &Metadata) -> u32 {
    metadata.permissions().mode() & 0o7777
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(mode))
}

pub fn set_file_mode(file: &File, mode: u32) -> io::Result<()> {
    file.set_permissions(Permissions::from_mode(mode))
}

pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn is_program(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.is_file() && mode(&metadata) & 0o111 != 0)
}

/// The host's name, and the user's and group's ids.
pub fn identity() -> (String, u32, u32) {
    let name = rustix::system::uname().nodename().to_string_lossy().into_owned();
    (name, process::geteuid().as_raw(), process::getegid().as_raw())
}

/// The ids of a file's user and group.
pub fn owner(metadata: &Metadata) -> (u32, u32) {
    (metadata.uid(), metadata.gid())
}

/// Whether this user can add and remove a folder's entries, if need be after changing its mode.
pub fn may_change_folder(folder: &Path) -> bool {
    let is_own = fs::metadata(folder).is_ok_and(|metadata| metadata.uid() == process::geteuid().as_raw());
    is_own || rustix::fs::access(folder, Access::READ_OK | Access::WRITE_OK | Access::EXEC_OK).is_ok()
}

pub fn disk_space(path: &Path) -> io::Result<DiskSpace> {
    let disk = rustix::fs::statvfs(path)?;
    let bytes = |blocks: u64| blocks.saturating_mul(disk.f_frsize);
    Ok(DiskSpace { free: bytes(disk.f_bavail), total: bytes(disk.f_blocks) })
}

pub fn is_socket(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_socket())
}

/// Gives `to` the mode of `from`, and its owner too if this user may.
pub fn copy_access(from: &Metadata, to: &Path) -> io::Result<()> {
    let _ = std::os::unix::fs::chown(to, Some(from.uid()), Some(from.gid()));
    set_mode(to, mode(from))
}

/// Standard input and output without std's line buffering.
pub fn standard_streams() -> io::Result<(File, File)> {
    let (input, output) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    let streams = [input, output].map(File::from);
    streams.iter().for_each(widen);
    Ok(streams.into())
}

/// Gives this process a session of its own. Ctrl-C then reaches it only through the engine, and it cannot prompt.
pub fn leave_the_terminal() {
    // It fails for a group's leader, whose starter has seen to this.
    let _ = process::setsid();
}

/// A worker leaves the terminal by itself, which spares the engine a `fork`.
pub fn as_local_worker(_: &mut Command) {}

/// A frame and its header do not fit in a pipe of the usual size, so each would wait for the reader.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
fn widen(pipe: &File) {
    #[cfg(target_os = "linux")]
    let _ = rustix::pipe::fcntl_setpipe_size(pipe, 4 * crate::frame::MAX_DATA_BYTES);
}

/// As [`leave_the_terminal`], for a program that will not do it by itself.
#[allow(unsafe_code)]
pub fn without_a_terminal(command: &mut Command) {
    // SAFETY: setsid is one system call, which neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| Ok(process::setsid().map(drop)?)) };
}

pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.process_group(0)
}

/// Makes this process the one that answers for a job, and calls `on_stop` if it is told to end.
pub fn take_charge(on_stop: impl FnOnce() + Send + 'static) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    // A handler also undoes an inherited "ignore", which steps would otherwise keep.
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])?;
    std::thread::spawn(move || {
        signals.forever().next();
        on_stop();
    });
    Ok(())
}

type OnExit = Box<dyn FnOnce(i32) + Send>;

/// Waits for all children, adopted orphans too, so that none stays a zombie.
#[derive(Default)]
pub struct Children {
    state: Mutex<State>,
    spawned: Condvar,
}

#[derive(Default)]
struct State {
    waiting: HashMap<Pid, OnExit>,
    groups: Vec<Pid>,
}

impl Children {
    pub fn new() -> Arc<Self> {
        let children = Arc::new(Self::default());
        let reaper = Arc::clone(&children);
        std::thread::spawn(move || reaper.reap());
        children
    }

    /// Starts a process that will lead a group. `on_exit` gets its exit code, or 128 plus the signal that ended it.
    pub fn spawn(&self, command: &mut Command, on_exit: impl FnOnce(i32) + Send + 'static) -> io::Result<u32> {
        // Held throughout: std waits by itself for a child that fails to start, and must find it.
        let mut state = self.state.lock();
        let child = command.spawn()?;
        state.waiting.insert(Pid::from_child(&child), Box::new(on_exit));
        if cfg!(not(target_os = "linux")) {
            state.groups.push(Pid::from_child(&child));
        }
        self.spawned.notify_one();
        Ok(child.id())
    }

    fn reap(&self) -> ! {
        loop {
            let _ = process::waitid(WaitId::All, WaitIdOptions::EXITED | WaitIdOptions::NOWAIT);
            let mut state = self.state.lock();
            match process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) => {
                    let on_exit = state.waiting.remove(&pid);
                    drop(state);
                    let code = status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal));
                    on_exit.into_iter().for_each(|on_exit| on_exit(code.unwrap_or(-1)));
                }
                Err(Errno::CHILD) => self.spawned.wait(&mut state),
                _ => {}
            }
        }
    }

    pub fn signal(&self, leader: u32, signal: Signal) {
        let signal = match signal {
            Signal::Interrupt => process::Signal::INT,
            Signal::Terminate => process::Signal::TERM,
            Signal::Kill => process::Signal::KILL,
        };
        // The group may have ended by itself.
        let _ = Pid::from_raw(leader as i32).map(|leader| process::kill_process_group(leader, signal));
    }

    /// Kills every descendant, and then ends this process.
    pub fn end_all_and_exit(&self, last_act: impl FnOnce()) -> ! {
        // Never released, so that nothing new starts and no id is freed behind our back.
        let mut state = self.state.lock();
        state.end_all();
        last_act();
        std::process::exit(0)
    }

    pub fn end_all(&self) {
        self.state.lock().end_all();
    }
}

impl State {
    fn end_all(&mut self) {
        self.waiting.clear();
        for group in self.groups.drain(..) {
            let _ = process::kill_process_group(group, process::Signal::KILL);
        }
        // Each child that dies hands its own children to us.
        while !matches!(process::wait(WaitOptions::NOHANG), Err(Errno::CHILD)) {
            let mut killed = own_children();
            killed.retain(|child| {
                let _ = process::kill_process_group(*child, process::Signal::KILL);
                process::kill_process(*child, process::Signal::KILL).is_ok()
            });
            // What is left, such as a process under sudo, is not ours to kill.
            if killed.is_empty() {
                break;
            }
            killed.into_iter().for_each(|child| _ = process::waitpid(Some(child), WaitOptions::empty()));
        }
    }
}
