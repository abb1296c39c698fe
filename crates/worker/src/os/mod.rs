//! All that differs between operating systems.

mod mounts;
#[cfg(unix)]
mod table;
#[cfg(unix)]
mod terminal;
#[cfg(unix)]
mod unix;

pub use mounts::{Mount, bound_sockets, has_mount_beneath, mounts};
#[cfg(unix)]
pub(crate) use table::end_strays;
#[cfg(unix)]
pub(crate) use terminal::{Keyboard, give_terminal, resize};
#[cfg(unix)]
pub(crate) use unix::{Children, in_own_group, leave_the_terminal, standard_streams, take_charge};
#[cfg(unix)]
pub use unix::{copy_access, identity, is_program, is_socket, mode, owner, set_mode};

/// The variable by which a job's processes are found if their worker is killed.
pub(crate) const MARK: &str = "PIPEWRIGHT_WORKER";
