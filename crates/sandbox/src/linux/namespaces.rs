//! Moving a process into namespaces of its own.

use std::{fs, io};

use rustix::process::{self, Pid, Signal, WaitOptions};
use rustix::thread::UnshareFlags;

use super::{Result, loopback};
use crate::error::Context;

/// A user and a group.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Ids {
    pub user: u32,
    pub group: u32,
}

impl Ids {
    pub fn current() -> Self {
        Self { user: process::geteuid().as_raw(), group: process::getegid().as_raw() }
    }
}

/// Makes the sandbox's namespaces, and returns as the first process in them. When that process ends, the kernel ends
/// all the others.
pub fn enter(offline: bool) -> Result {
    let ids = Ids::current();
    if ids.user != 0 {
        enter_user_namespace(ids)?;
    }
    let mut kinds = UnshareFlags::NEWNS | UnshareFlags::NEWPID | UnshareFlags::NEWIPC;
    kinds.set(UnshareFlags::NEWNET, offline);
    unshare(kinds).context(|| "make namespaces")?;
    if offline {
        loopback::bring_up().context(|| "bring up the loopback interface")?;
    }
    // Only the children of this process are in the new namespace for process ids.
    continue_in_child().context(|| "start the sandbox's first process")
}

/// Makes a user namespace in which this process has the ids `inside`, and every capability. An ordinary user may map
/// only their own ids, so all other users' files appear there as nobody's.
pub fn enter_user_namespace(inside: Ids) -> Result {
    let outside = Ids::current();
    unshare(UnshareFlags::NEWUSER).context(|| "make a user namespace")?;
    // The kernel takes a group map only from a process that has given up changing its groups.
    let settings = [
        ("/proc/self/setgroups", "deny".to_string()),
        ("/proc/self/uid_map", format!("{} {} 1", inside.user, outside.user)),
        ("/proc/self/gid_map", format!("{} {} 1", inside.group, outside.group)),
    ];
    for (file, text) in settings {
        fs::write(file, text).context(|| "map the user into a user namespace")?;
    }
    Ok(())
}

pub fn enter_mount_namespace() -> Result {
    unshare(UnshareFlags::NEWNS).context(|| "make a mount namespace")
}

#[allow(unsafe_code)]
fn unshare(kinds: UnshareFlags) -> rustix::io::Result<()> {
    // SAFETY: the call is unsafe only with the flag for the table of file descriptors, which no caller passes.
    unsafe { rustix::thread::unshare_unsafe(kinds) }
}

/// Forks, and returns only in the child. The parent waits for the child, and exits as it does.
#[allow(unsafe_code)]
fn continue_in_child() -> io::Result<()> {
    // SAFETY: a helper has one thread, so no lock can be held by a thread that the child lacks.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(io::Error::last_os_error());
    }
    let Some(child) = Pid::from_raw(child) else {
        return Ok(process::set_parent_process_death_signal(Some(Signal::KILL))?);
    };
    let ended = rustix::io::retry_on_intr(|| process::waitpid(Some(child), WaitOptions::empty()))?;
    let code = ended.and_then(|(_, status)| status.exit_status());
    std::process::exit(code.unwrap_or(1))
}
