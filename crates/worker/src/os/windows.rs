//! Windows. This is compiled, but has never been run.

use std::fs::{self, File, Metadata};
use std::io;
use std::os::windows::io::AsHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::Signal;
use crate::protocol::TerminalSize;

const CREATE_NEW_PROCESS_GROUP: u32 = 0x200;

/// The extensions to try when a program is looked up by name.
pub const PROGRAM_EXTENSIONS: &[&str] = &[".exe", ".cmd", ".bat", ""];

pub fn mode(metadata: &Metadata) -> u32 {
    let all = if metadata.is_dir() { 0o755 } else { 0o644 };
    if metadata.permissions().readonly() { all & !0o222 } else { all }
}

pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    let mut permissions = fs::metadata(path)?.permissions();
    permissions.set_readonly(mode & 0o200 == 0);
    fs::set_permissions(path, permissions)
}

pub fn set_file_mode(_: &File, _: u32) -> io::Result<()> {
    Ok(())
}

pub fn make_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, link)
}

pub fn is_program(path: &Path) -> bool {
    path.is_file()
}

pub fn may_change_folder(_: &Path) -> bool {
    true
}

pub fn disk_space(_: &Path) -> io::Result<super::DiskSpace> {
    Err(io::ErrorKind::Unsupported.into())
}

/// Windows has no numeric ids. The placeholders make sure that nobody counts as root.
pub fn identity() -> super::Identity {
    let host_name = std::env::var("COMPUTERNAME").unwrap_or_default();
    super::Identity { host_name, user_id: u32::MAX, group_id: u32::MAX }
}

pub fn standard_streams() -> io::Result<(File, File)> {
    let input = io::stdin().as_handle().try_clone_to_owned()?;
    let output = io::stdout().as_handle().try_clone_to_owned()?;
    Ok((input.into(), output.into()))
}

/// Ctrl-C does not reach a new group.
pub fn in_own_group(command: &mut Command) -> &mut Command {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP)
}

/// Does nothing here: on Windows only the parent can detach a process, with [`without_a_terminal`].
pub fn leave_the_terminal() {}

pub fn without_a_terminal(command: &mut Command) {
    in_own_group(command);
}

pub use without_a_terminal as as_local_worker;

/// Windows sends no request to stop, and has no orphans to adopt.
pub fn adopt_orphans_and_handle_signals(_on_stop: impl FnOnce() + Send + 'static) -> io::Result<()> {
    Ok(())
}

fn kill_tree(id: u32) {
    // It may have ended by itself.
    let _ = Command::new("taskkill").args(["/T", "/F", "/PID", &id.to_string()]).output();
}

pub fn kill_orphans(worker: &Child, _marker: &str) {
    kill_tree(worker.id());
}

#[derive(Default)]
pub struct Children {
    /// An open handle keeps a process's id from being given to another.
    started: Mutex<Vec<(u32, std::os::windows::io::OwnedHandle)>>,
}

impl Children {
    pub fn new() -> Arc<Self> {
        Arc::default()
    }

    pub fn spawn(&self, command: &mut Command, on_exit: impl FnOnce(i32) + Send + 'static) -> io::Result<u32> {
        let mut child = command.spawn()?;
        let id = child.id();
        self.started.lock().push((id, child.as_handle().try_clone_to_owned()?));
        std::thread::spawn(move || {
            let code = child.wait().ok().and_then(|status| status.code());
            on_exit(code.unwrap_or(-1));
        });
        Ok(id)
    }

    /// Kills the process tree whatever the signal: Windows has no gentler way to reach a whole tree.
    pub fn signal(&self, leader: u32, _signal: Signal) {
        kill_tree(leader);
    }

    pub fn kill_all(&self) {
        for (id, _handle) in self.started.lock().drain(..) {
            kill_tree(id);
        }
    }

    pub fn kill_all_and_exit(&self, before_exit: impl FnOnce()) -> ! {
        self.kill_all();
        before_exit();
        std::process::exit(0)
    }
}

fn no_terminals<T>() -> io::Result<T> {
    Err(io::Error::new(io::ErrorKind::Unsupported, "an interactive shell is not supported on Windows"))
}

pub fn give_terminal(_: &mut Command, _: TerminalSize) -> io::Result<File> {
    no_terminals()
}

pub fn resize(_: &File, _: TerminalSize) -> io::Result<()> {
    no_terminals()
}

pub enum Keyboard {}

impl Keyboard {
    pub fn take() -> io::Result<Self> {
        no_terminals()
    }

    pub fn size(&self) -> TerminalSize {
        match *self {}
    }

    pub fn read<'a>(&self, _: &'a mut [u8]) -> Option<&'a [u8]> {
        match *self {}
    }
}

pub fn live_children() -> Vec<crate::LiveProcess> {
    Vec::new()
}

pub fn shared_file_id(_: &std::fs::Metadata) -> Option<u64> {
    None
}
