//! All that differs between operating systems.

#[cfg(unix)]
mod children;
mod mounts;
#[cfg(unix)]
mod process_table;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(unix)]
pub(crate) use children::Children;
pub use mounts::{Mount, bound_sockets, has_mount_beneath, mounts};
#[cfg(unix)]
pub(crate) use process_table::{kill_orphans, live_children};
#[cfg(unix)]
pub(crate) use terminal::{Keyboard, give_terminal, resize};
#[cfg(unix)]
pub(crate) use unix::{
    PROGRAM_EXTENSIONS, adopt_orphans_and_handle_signals, as_local_worker, leave_the_terminal, set_file_mode,
    standard_streams, without_a_terminal,
};
#[cfg(unix)]
pub use unix::{
    copy_access, disk_space, identity, in_own_group, is_program, is_socket, make_link, may_change_folder, mode,
    owning_group, set_mode, shared_file_id,
};
#[cfg(windows)]
pub(crate) use windows::{
    Children, Keyboard, PROGRAM_EXTENSIONS, adopt_orphans_and_handle_signals, as_local_worker, give_terminal,
    kill_orphans, leave_the_terminal, live_children, resize, set_file_mode, standard_streams, without_a_terminal,
};
#[cfg(windows)]
pub use windows::{
    disk_space, identity, in_own_group, is_program, make_link, may_change_folder, mode, set_mode, shared_file_id,
};

/// This machine's name, and the effective user and group of this process.
pub struct Identity {
    pub host_name: String,
    pub user_id: u32,
    pub group_id: u32,
}

/// The size of a file system, in bytes.
#[derive(Clone, Copy)]
pub struct DiskSpace {
    /// What a user other than root may still write.
    pub free: u64,
    pub total: u64,
}

/// The environment variable by which a job's processes are found if their worker is killed.
pub(crate) const MARKER_VARIABLE: &str = "PIPEWRIGHT_WORKER";
