//! Back ends: each is a way to start the same worker.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod checkpoints;
mod cleanup;
mod containers;
mod context;
mod downloads;
mod environment;
mod folders;
pub mod guard;
mod hints;
mod host;
mod hosted;
mod local;
mod locks;
mod machine;
mod machines;
mod pool_queue;
pub mod preflight;
mod remote;
mod sandbox;
mod slots;
mod stable_path;
pub mod survey;
mod workspace;

use std::path::PathBuf;

use pipewright_model::{Needs, RunId};

pub use checkpoints::{CheckpointObstacle, Rewind};
pub use containers::{Container, ContainerId, ContainerRole, Port};
use context::RunContext;
pub use folders::POOL_WORKSPACES;
pub use machine::{Machine, Target};
pub use machines::Machines;
pub use pipewright_model::MachineError;
pub use stable_path::recover_abandoned;
pub use workspace::Workspace;

/// What the machines of one run have in common.
#[derive(Clone, Debug)]
pub struct RunPaths {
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
    /// Whether the caller already holds a machine. The job then waits for no slot, which the caller might hold.
    pub nested: bool,
    /// The workspace of an earlier run that the job resumes in.
    pub workspace: Option<&'a Workspace>,
    /// With this, the job gets only the path of `workspace`, and not the files that were kept there.
    pub rewind: Option<Rewind<'a>>,
    /// Whether a text has a secret in it, and so must not be shown to a scheduler.
    pub holds_secret: &'a dyn Fn(&str) -> bool,
}

impl JobRequest<'_> {
    /// Whether the job starts with files that exist nowhere else.
    fn has_kept_files(&self) -> bool {
        self.workspace.is_some() && self.rewind.is_none()
    }
}

/// What happens while a machine is being prepared.
pub enum Progress<'a> {
    /// What the job is waiting for, as words that follow "waiting".
    Waiting(&'a str),
    /// Output for the log, such as that of pulling an image.
    Output(&'a [u8]),
    /// Something for the user to read once.
    Notice(&'a str),
}

/// The flag that moves a pool's jobs into a container. For a hosted image, it names the same release of Ubuntu.
fn container_flag(pool: Option<&str>, hosted_image: Option<&str>) -> String {
    let image = format!("ubuntu:{}", pipewright_model::ubuntu_release(hosted_image.unwrap_or_default()));
    match pool {
        Some(pool) => format!("-P {}=docker:{image}", quoted(pool)),
        None => format!("--backend docker:{image}"),
    }
}

/// Quotes a word as a shell needs it.
fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.into(), Into::into)
}
