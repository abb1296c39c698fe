//! The worker does everything that happens on a job's machine. The engine starts one for each lease and talks to it
//! over its standard input and output, so that a back end is only a way to start it.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod cancel;
mod chunk_cache;
mod client;
mod frame;
mod mux;
pub mod os;
mod protocol;
mod server;
mod sizes;
pub mod tree;

pub use cancel::{Cancel, Cause};
pub use client::{Download, Exit, PipedChild, Running, Upload, Worker, WorkerError};
pub use frame::{Frame, FrameError};
pub use protocol::{
    CopyOptions, Entry, EntryKind, LiveProcess, MachineInfo, Process, ScriptFile, Signal, Stream, WalkOptions,
};
pub use server::serve;

/// The subcommand under which the `pipewright` binary calls [`serve`].
pub const SUBCOMMAND: &str = "worker";

/// The extension of a clean-up script beside a remote job's folder. The job's supervisor runs it before it removes the
/// folder, to remove what the job has created elsewhere on the machine, such as containers.
pub const CLEANUP_SCRIPT_EXTENSION: &str = "undo";
