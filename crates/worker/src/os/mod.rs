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
pub(crate) use unix::{Children, PROGRAM_ENDINGS, in_own_group, leave_the_terminal, standard_streams, take_charge};
#[cfg(unix)]
pub use unix::{copy_access, identity, is_program, is_socket, mode, owner, set_mode};
#[cfg(windows)]
pub(crate) use windows::{
    Children, Keyboard, PROGRAM_ENDINGS, end_strays, give_terminal, in_own_group, leave_the_terminal, resize,
    standard_streams, take_charge,
};
#[cfg(windows)]
pub use windows::{identity, is_program, mode, set_mode};

/// The variable by which a job's processes are found if their worker is killed.
pub(crate) const MARK: &str = "PIPEWRIGHT_WORKER";
