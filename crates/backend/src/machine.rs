//! A job's machine, for as long as the job holds it.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::Arc;

use pipewright_model::{Backend, ContainerSpec};
use pipewright_worker::{Cancel, Exit, Process, Stream, Worker, WorkerError};

use crate::containers::{Container, ContainerId, Containers, Purpose};
use crate::folders::{Folders, Workspace};
use crate::remote::Elsewhere;
use crate::sandbox::{Advice, Tail};
use crate::slots::Slot;
use crate::{Common, MachineError};

/// Where a process runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Target {
    /// In the job's container if it has one, else on the machine.
    #[default]
    Job,
    Machine,
    Container(ContainerId),
}

/// Where a job's files are.
pub(crate) enum Place {
    Here(Folders),
    There(Elsewhere),
}

/// The fields are dropped in this order, so that all has ended before another job gets the folder or the slot.
pub struct Machine {
    pub(crate) common: Arc<Common>,
    pub(crate) backend: Backend,
    pub(crate) worker: Arc<Worker>,
    /// Present if the worker is in a sandbox.
    pub(crate) advice: Option<Advice>,
    pub(crate) containers: Box<dyn Containers>,
    pub(crate) job_container: Option<ContainerId>,
    /// What the user's settings add to the worker's environment.
    pub(crate) added_env: Vec<(String, String)>,
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) place: Place,
    pub(crate) slot: Slot,
}

impl Place {
    pub fn root(&self) -> &str {
        match self {
            Self::Here(folders) => &folders.root,
            Self::There(there) => &there.root,
        }
    }

    pub fn tools(&self) -> &str {
        match self {
            Self::Here(folders) => &folders.tools,
            Self::There(there) => &there.tools,
        }
    }
}

impl Machine {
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
        self.place.root()
    }

    /// Whether the job's folder is as an earlier run left it, which only a pool that keeps workspaces allows.
    pub fn is_reused(&self) -> bool {
        matches!(&self.place, Place::Here(folders) if folders.reused)
    }

    /// Whether the connection to the machine, or to a container of its pod, has ended by itself.
    pub fn is_lost(&self) -> bool {
        self.worker.is_lost() || self.containers.is_lost()
    }

    /// The folder for installed tools, which outlives the job.
    pub fn tools(&self) -> &str {
        self.place.tools()
    }

    /// What a later run needs to go on in this job's folder.
    pub fn workspace(&self) -> Workspace {
        let layer = match &self.place {
            Place::Here(folders) => &folders.layer,
            Place::There(there) => &there.layer,
        };
        Workspace { root: self.root().into(), layer: layer.clone(), backend: self.backend.clone() }
    }

    /// Copies the job's folder and the sandbox's changes, so that a later run finds them as they are now. The copy is
    /// on this machine, wherever the job is.
    pub fn preserve(&self, cancel: &Cancel) -> Result<(), MachineError> {
        match &self.place {
            Place::Here(folders) => folders.preserve(cancel),
            Place::There(there) => there.copy_back(&self.worker, cancel),
        }
    }

    /// Takes `paths`, which lie in the job's folder, as they are now in the copy too, if there is one.
    pub fn amend_preserved(&self, paths: &[String]) -> Result<(), MachineError> {
        match &self.place {
            Place::Here(folders) => Ok(folders.amend(paths)?),
            Place::There(there) => there.amend(&self.worker, paths),
        }
    }

    pub fn discard_preserved(&self) -> Result<(), MachineError> {
        Ok(match &self.place {
            Place::Here(folders) => folders.discard_preserved(),
            Place::There(there) => there.discard_copy(),
        }?)
    }

    pub fn is_preserved(&self) -> bool {
        match &self.place {
            Place::Here(folders) => folders.is_preserved(),
            Place::There(there) => there.has_copy(),
        }
    }

    /// From zero, and different for the jobs that run at one time in a pool that has slots, or else in the run.
    pub fn slot(&self) -> usize {
        self.slot.number()
    }

    /// The environment that a process starts from.
    pub fn env(&self, target: Target) -> &BTreeMap<String, String> {
        self.container_of(target).and_then(|id| self.container(id)).map_or(&self.env, |container| &container.env)
    }

    /// The container that `target` leads into, if any.
    pub fn container_of(&self, target: Target) -> Option<ContainerId> {
        match target {
            Target::Job => self.job_container,
            Target::Machine => None,
            Target::Container(id) => Some(id),
        }
    }

    /// The running container or service with this alias.
    pub fn find_container(&self, alias: &str) -> Option<ContainerId> {
        self.containers.find(alias)
    }

    /// Its id in the engine and its published ports.
    pub fn container(&self, id: ContainerId) -> Option<&Container> {
        self.containers.get(id)
    }

    /// The network that the job's containers share, if it has services.
    pub fn network(&self) -> Option<&str> {
        self.containers.network()
    }

    /// Starts a container beside the job, pulling its image if need be. It ends with the job at the latest.
    ///
    /// The caller has already applied `--container` to `spec`. With no engine here, the error is `Unavailable`.
    pub fn start_container(
        &self,
        spec: &ContainerSpec,
        purpose: Purpose<'_>,
        cancel: &Cancel,
        output: &mut dyn FnMut(&[u8]),
    ) -> Result<ContainerId, MachineError> {
        self.containers.start(spec, purpose, cancel, output)
    }

    /// Whether the machine is a pod with a container of this name, which [`Self::start_container`] then enters.
    pub fn pod_has(&self, name: &str) -> bool {
        self.containers.pod_has(name)
    }

    /// Ends and removes it, even after a cancel.
    pub fn stop_container(&self, id: ContainerId) -> Result<(), MachineError> {
        self.containers.stop(id)
    }

    /// Runs a process to its end. A cancel signals its whole group: INT, then TERM, then KILL.
    pub fn run(
        &self,
        mut process: Process,
        target: Target,
        cancel: &Cancel,
        output: &mut dyn FnMut(Stream, &[u8]),
    ) -> Result<Exit, WorkerError> {
        if let Some(id) = self.container_of(target) {
            // In a container a shell starts the process, and its error would not say what is too large.
            if let Some(why) = process.size_error() {
                return Err(WorkerError::Refused(format!("cannot start the step: {why}")));
            }
            self.write_files(&mut process)?;
            return self.containers.run(id, process, cancel, output);
        }
        self.add_env(&mut process);
        let Some(advice) = &self.advice else { return self.worker.run(process, cancel, output) };
        let (mut tail, complaints) =
            (Tail::default(), if process.split_stderr { Stream::Stderr } else { Stream::Stdout });
        let exit = self.worker.run(process, cancel, &mut |stream, bytes| {
            if stream == complaints {
                tail.push(bytes);
            }
            output(stream, bytes);
        })?;
        if let Exit::Code(1..) = exit
            && let Some(lines) = advice.after(&tail)
        {
            output(complaints, lines.as_bytes());
        }
        Ok(exit)
    }

    /// Runs a process on a terminal of its own, joined to the user's keyboard and to `screen`.
    pub fn interact(
        &self,
        mut process: Process,
        target: Target,
        cancel: &Cancel,
        screen: &mut dyn Write,
    ) -> Result<Exit, WorkerError> {
        if let Some(id) = self.container_of(target) {
            self.write_files(&mut process)?;
            return self.containers.interact(id, process, &self.worker, cancel, screen);
        }
        self.add_env(&mut process);
        self.worker.interact(process, cancel, screen)
    }

    /// The job's own worker writes a container's files, since a link in the folder must not lead out of the sandbox.
    fn write_files(&self, process: &mut Process) -> Result<(), WorkerError> {
        let mut files = std::mem::take(&mut process.files).into_iter();
        files.try_for_each(|file| self.worker.write_file(&file.path, file.text.as_bytes(), Some(file.mode)))
    }

    fn add_env(&self, process: &mut Process) {
        process.env.splice(..0, self.added_env.iter().map(|(name, value)| (name.clone(), Some(value.clone()))));
    }

    /// Ends the job's processes and containers, and removes its folder unless told to `keep` it. From another machine
    /// that means copying it back, which `cancel` stops. Dropping a machine keeps what is on this one.
    pub fn release(mut self, keep: bool, cancel: &Cancel) -> Result<(), MachineError> {
        let folders = match self.place {
            Place::Here(folders) => folders,
            Place::There(there) => {
                let released = self.containers.remove_all().and(there.release(&self.worker, keep, cancel));
                // The worker ends before its allocation does.
                drop((self.containers, self.worker, there));
                return released;
            }
        };
        let mut idle = Arc::into_inner(self.worker).filter(|worker| worker.end_processes().is_ok());
        idle.take_if(|_| self.advice.is_none()).into_iter().for_each(|worker| self.common.hosts.give_back(worker));
        let containers = self.containers.remove_all();
        if keep || !folders.is_disposable() {
            return containers.and(folders.release(keep));
        }
        containers.and(self.common.clearing.start(move || {
            // Unmounting an overlay flushes the disk, so a sandbox stays until there is nothing of the job's to flush.
            let _sandbox = idle;
            folders.release(false)
        }))
    }
}
