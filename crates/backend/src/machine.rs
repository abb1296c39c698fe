//! A job's machine, for as long as the job holds it.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pipewright_model::Backend;
use pipewright_worker::{Cancel, Exit, Process, Stream, Worker, WorkerError, tree};

use crate::MachineError;
use crate::slots::Slot;

/// Where a process runs.
#[derive(Clone, Copy, Debug, Default)]
pub enum Target {
    /// In the job's container if it has one, else on the machine.
    #[default]
    Job,
    Machine,
}

pub struct Machine {
    backend: Backend,
    worker: Worker,
    root: String,
    tools: String,
    /// What the user's settings add to the worker's environment.
    added_env: Vec<(String, String)>,
    env: BTreeMap<String, String>,
    slot: Option<Slot>,
}

impl Machine {
    pub(crate) fn new(
        backend: Backend,
        worker: Worker,
        root: PathBuf,
        tools: PathBuf,
        added_env: Vec<(String, String)>,
        slot: Option<Slot>,
    ) -> Result<Self, MachineError> {
        let text = |path: PathBuf| {
            let unusable = |path| MachineError::Failed(format!("{path:?} is not UTF-8; set PIPEWRIGHT_HOME elsewhere"));
            path.into_os_string().into_string().map_err(unusable)
        };
        let (root, tools) = (text(root)?, text(tools)?);
        worker.create_folders(vec![root.clone(), tools.clone()])?;
        let env = worker.facts().env.clone().into_iter().chain(added_env.iter().cloned()).collect();
        Ok(Self { backend, worker, root, tools, added_env, env, slot })
    }

    /// The back end that was chosen, which is never `auto`.
    pub fn backend(&self) -> &Backend {
        &self.backend
    }

    /// The way to the machine's files. Processes go through [`Self::run`].
    pub fn worker(&self) -> &Worker {
        &self.worker
    }

    /// The folder that belongs to this job alone. Its containers see it at the same path.
    pub fn root(&self) -> &str {
        &self.root
    }

    /// The folder for installed tools, which outlives the job.
    pub fn tools(&self) -> &str {
        &self.tools
    }

    /// From zero, and different for the jobs that run at one time.
    pub fn slot(&self) -> usize {
        self.slot.as_ref().map_or(0, |slot| slot.number)
    }

    /// The environment that a process starts from.
    pub fn env(&self, _target: Target) -> &BTreeMap<String, String> {
        &self.env
    }

    /// Runs a process to its end. A cancel signals its whole group: INT, then TERM, then KILL.
    pub fn run(
        &self,
        mut process: Process,
        _target: Target,
        cancel: &Cancel,
        output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, WorkerError> {
        process.env.splice(..0, self.added_env.iter().map(|(name, value)| (name.clone(), Some(value.clone()))));
        self.worker.run(process, cancel, output)
    }

    /// Ends the job's processes, and removes its folder unless told to `keep` it. Dropping a machine keeps it.
    pub fn release(self, keep: bool) -> Result<(), MachineError> {
        drop(self.worker);
        if keep {
            return Ok(());
        }
        tree::remove(self.root.as_ref()).map_err(|error| MachineError::Failed(format!("cannot remove {error}")))
    }
}
