//! Saving a job's files between two steps, and telling when they are not all that the steps have left.

use std::io;
use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use pipewright_recording::{JobFiles, SaveOptions, SavedFiles};
use pipewright_worker::{Cancel, LiveProcess};

use crate::containers::engine_was_changed;
use crate::folders::LocalFolders;
use crate::machine::JobLocation;
use crate::{Machine, MachineError};

/// Words in the command lines of daemons that their tools start again when they need one, and that keep no state.
const RESTARTABLE_DAEMONS: [&str; 11] = [
    "GradleDaemon",
    "GradleWorkerMain",
    "KotlinCompileDaemon",
    "/nodemode:",
    "VBCSCompiler",
    "rzc.dll",
    "sccache",
    "gpg-agent",
    "dirmngr",
    "keyboxd",
    "fsmonitor--daemon",
];

/// Starting a job at the path of an earlier workspace.
#[derive(Clone, Copy)]
pub struct Rewind<'a> {
    /// Without one, the job's folder starts empty.
    pub checkpoint: Option<&'a Path>,
}

impl Rewind<'_> {
    pub(crate) fn fill(self, folders: &LocalFolders) -> Result<Option<SavedFiles>, MachineError> {
        let Some(checkpoint) = self.checkpoint else { return Ok(None) };
        let restored = pipewright_recording::restore(checkpoint, folders.files());
        let failed = |error| {
            MachineError::Failed(format!(
                "cannot restore the job's checkpoint: {error}; `pipewright run` starts afresh"
            ))
        };
        restored.map(Some).map_err(failed)
    }
}

/// Why a checkpoint would not hold all that a job's steps have done.
#[derive(Debug, thiserror::Error)]
pub enum CheckpointObstacle {
    #[error("the job is not in a sandbox that keeps its changes")]
    NoSandbox,
    #[error("the job's pool keeps its workspace")]
    PoolWorkspace,
    #[error("a service is running")]
    Service,
    #[error("a process is running in the background")]
    Process,
    #[error("{0} has changed in the container")]
    ContainerFile(String),
    #[error("the container has a volume of its own")]
    ContainerVolume,
    #[error("the container engine's images, containers or volumes have changed")]
    Engine,
    #[error("the writable folder {0} has changed")]
    WritableFolder(String),
    #[error("{0}")]
    Failed(String),
}

impl From<MachineError> for CheckpointObstacle {
    fn from(error: MachineError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<io::Error> for CheckpointObstacle {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl Machine {
    /// Where the job's files are, unless that is on another machine.
    pub fn local_files(&self) -> Option<JobFiles<'_>> {
        match &self.location {
            JobLocation::Local(folders) => Some(folders.files()),
            JobLocation::Remote(_) => None,
        }
    }

    /// Whether a later run can start afresh at this job's path. It cannot at one that version 0.1.0 gave out.
    pub fn can_be_rewound(&self) -> bool {
        !matches!(&self.location, JobLocation::Local(folders) if folders.has_private_path())
    }

    /// The processes that steps have left running outside any container, and that later steps may need.
    pub fn background_processes(&self) -> Vec<LiveProcess> {
        let mut processes = self.worker.processes().unwrap_or_default();
        processes.retain(|process| !is_restartable(&process.command));
        processes
    }

    /// Whether steps have left a process running in one of the job's containers.
    pub fn has_process_in_container(&self, cancel: &Cancel) -> bool {
        self.containers.has_background_process(cancel)
    }

    /// Saves the job's folder and its layer as the new folder `to`. No step may be running.
    pub fn save_checkpoint(&self, to: &Path, options: &SaveOptions<'_>) -> Result<(), CheckpointObstacle> {
        let JobLocation::Local(folders) = &self.location else { return Err(CheckpointObstacle::NoSandbox) };
        if !self.isolation.keeps_changes_in_layer() {
            return Err(CheckpointObstacle::NoSandbox);
        }
        if folders.is_kept_by_pool() {
            return Err(CheckpointObstacle::PoolWorkspace);
        }
        self.containers.check_unchanged(options.cancel)?;
        self.check_shared_state(options.cancel)?;
        let mut saved_files = self.saved_files.lock();
        *saved_files = Some(pipewright_recording::save(folders.files(), saved_files.as_ref(), to, options)?);
        Ok(())
    }

    /// Looks at what the job shares with the rest of the machine. A change there may be another program's, but counts.
    fn check_shared_state(&self, cancel: &Cancel) -> Result<(), CheckpointObstacle> {
        let mut contained_until = self.contained_until.lock();
        let now = SystemTime::now();
        for folder in &self.context.settings.site.machines.sandbox.writable {
            let root = &folder.canonicalize()?;
            let last_change = pipewright_recording::last_change(JobFiles { root, layer: Path::new("") }, &|_| false)?;
            if i128::from(last_change) >= nanos_since_1970(*contained_until) {
                return Err(CheckpointObstacle::WritableFolder(folder.display().to_string()));
            }
        }
        if engine_was_changed(&self.context, *contained_until..now, cancel)? {
            return Err(CheckpointObstacle::Engine);
        }
        *contained_until = now;
        Ok(())
    }
}

pub(crate) fn is_restartable(command: &str) -> bool {
    RESTARTABLE_DAEMONS.iter().any(|word| command.contains(word))
}

fn nanos_since_1970(time: SystemTime) -> i128 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i128)
}
