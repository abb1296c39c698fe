//! Back ends: each is a way to start the same worker.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod clearing;
mod containers;
mod environment;
mod folders;
pub mod guard;
mod host;
mod locks;
mod machine;
mod machines;
mod remote;
mod sandbox;
mod slots;
pub mod survey;
mod turns;

use std::path::PathBuf;

use pipewright_config::Settings;
use pipewright_model::{Needs, RunId};

pub use containers::{Container, ContainerId, Port, Purpose};
pub use folders::{KEPT as POOL_WORKSPACES, Workspace};
pub use machine::{Machine, Target};
pub use machines::Machines;
pub use pipewright_model::MachineError;

/// What the machines of one run have in common.
#[derive(Clone, Debug)]
pub struct Site {
    /// The state folder. Of it, a job may see only its own folder, the tools and what is `shared`.
    pub home: PathBuf,
    /// The root of the user's working tree, which no job may change.
    pub project: PathBuf,
    /// The pipeline's path in the project.
    pub file: String,
    /// Folders that jobs on this machine must be able to read.
    pub shared: Vec<PathBuf>,
    /// The tool cache, in which every job may write.
    pub tools: PathBuf,
    pub run: RunId,
    /// The `pipewright` binary, which is also the worker.
    pub program: PathBuf,
}

pub struct JobRequest<'a> {
    /// The job's key, which stays the same from run to run.
    pub key: &'a str,
    pub needs: &'a Needs,
    /// Whether whoever asks already holds a machine. It then waits for no slot, which it might be holding itself.
    pub nested: bool,
    /// What an earlier run has left, to go on in.
    pub workspace: Option<&'a Workspace>,
    /// Whether a text has a secret in it, and so must not be shown to a scheduler.
    pub holds_secret: &'a dyn Fn(&str) -> bool,
}

/// What happens while a machine is got ready.
pub enum Progress<'a> {
    Waiting(&'a str),
    /// Output for the log, such as that of pulling an image.
    Output(&'a [u8]),
    /// Something for the user to read once.
    Notice(&'a str),
}

/// What every job of a run refers to.
struct Common {
    settings: Settings,
    site: Site,
    hosts: host::Workers,
    clearing: clearing::Clearing,
}
