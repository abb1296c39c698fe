//! The worker does everything that happens on a job's machine. The engine starts one for each lease and talks to it
//! over its standard input and output, so that a back end is only a way to start it.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod cancel;
mod client;
mod frame;
mod kept;
mod mux;
pub mod os;
mod protocol;
mod server;
mod sizes;
pub mod tree;

pub use cancel::{Cancel, Cause};
pub use client::{Download, Exit, Running, Starter, Upload, Worker, WorkerError};
pub use frame::{Frame, FrameError};
pub use protocol::{CopyOptions, Entry, EntryKind, Facts, Process, ScriptFile, Signal, Stream, WalkOptions};
pub use server::serve;

/// The subcommand under which the `pipewright` binary calls [`serve`].
pub const SUBCOMMAND: &str = "worker";

/// The extension of a script beside a distant job's folder. Its supervisor runs it before the folder is removed, to
/// undo what the job has made elsewhere on the machine.
pub const UNDO: &str = "undo";
