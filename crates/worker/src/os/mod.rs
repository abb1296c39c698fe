//! All that differs between operating systems.

mod mounts;
#[cfg(unix)]
mod table;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use mounts::{Mount, bound_sockets, has_mount_beneath, mounts};
#[cfg(unix)]
pub(crate) use table::end_strays;
#[cfg(unix)]
pub(crate) use terminal::{Keyboard, give_terminal, resize};
#[cfg(unix)]
pub(crate) use unix::{
    Children, PROGRAM_ENDINGS, as_local_worker, leave_the_terminal, make_link, set_file_mode, standard_streams,
    take_charge, without_a_terminal,
};
#[cfg(unix)]
pub use unix::{
    copy_access, disk_space, identity, in_own_group, is_program, is_socket, may_change_folder, mode, owner, set_mode,
};
#[cfg(windows)]
pub(crate) use windows::{
    Children, Keyboard, PROGRAM_ENDINGS, as_local_worker, end_strays, give_terminal, leave_the_terminal, make_link,
    resize, set_file_mode, standard_streams, take_charge, without_a_terminal,
};
#[cfg(windows)]
pub use windows::{disk_space, identity, in_own_group, is_program, may_change_folder, mode, set_mode};

/// The bytes of a file system.
#[derive(Clone, Copy)]
pub struct DiskSpace {
    /// What a user other than root may still write.
    pub free: u64,
    pub total: u64,
}

/// The variable by which a job's processes are found if their worker is killed.
pub(crate) const MARK: &str = "PIPEWRIGHT_WORKER";
