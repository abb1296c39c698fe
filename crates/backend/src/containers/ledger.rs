//! The ledger of jobs that may have containers, so that those of a killed run can be removed later.
//!
//! Each such job holds a lock on a file in the state folder. A file that nobody has locked was left by a killed run.
//! For a job on another machine, its supervisor gets a clean-up script instead.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pipewright_model::{ContainerEngine, now_millis};
use pipewright_worker::tree::about;
use pipewright_worker::{CLEANUP_SCRIPT_EXTENSION, Cancel};

use super::client::Client;
use crate::{MachineError, RunPaths, locks};

const FOLDER: &str = "containers";

pub const OWNER_LABEL: &str = "pipewright.owner";

/// An engine may refuse to remove a container that it is still starting or clearing up after.
const REMOVAL_TRIES: usize = 4;
const REMOVAL_PAUSE: Duration = Duration::from_millis(250);

pub struct LedgerEntry {
    /// The job's unique name. It names the job's network, and is in the label of all that the job creates.
    pub owner: String,
    record: Record,
}

enum Record {
    Local { path: PathBuf, _lock: File },
    Remote { script: String },
}

impl LedgerEntry {
    pub fn create(run_paths: &RunPaths, job_folder: &str, client: &Client) -> Result<Self, MachineError> {
        let unique = locks::name_for(&[job_folder, &now_millis().to_string(), &std::process::id().to_string()]);
        let owner = format!("pipewright-{}-{unique}", run_paths.run);
        if client.is_remote {
            let arguments = shlex::try_join([client.engine.program(), &label_of(&owner), job_folder]);
            let arguments = arguments.map_err(|error| MachineError::Failed(error.to_string()))?;
            let script = format!("{job_folder}.{CLEANUP_SCRIPT_EXTENSION}");
            let text = format!("set -- {arguments}\n{}", include_str!("undo.sh"));
            client.worker.write_file(&script, text.as_bytes(), None)?;
            return Ok(Self { owner, record: Record::Remote { script } });
        }
        let draft = run_paths.home.join(FOLDER).join(&owner);
        // It gets its real name only once it is locked, or another run could take it for abandoned.
        let lock = locks::try_lock_file(&draft)?.ok_or_else(|| MachineError::Failed(format!("{owner} is in use")))?;
        let path = draft.with_extension(client.engine.program());
        fs::rename(&draft, &path).map_err(about(&path))?;
        Ok(Self { owner, record: Record::Local { path, _lock: lock } })
    }

    /// Takes over the ledger file at `path` if nobody holds its lock. The file's extension names the engine.
    fn abandoned(path: &Path) -> Option<(Self, ContainerEngine)> {
        let engines = [ContainerEngine::Docker, ContainerEngine::Podman];
        let engine = engines.into_iter().find(|engine| path.extension().is_some_and(|it| it == engine.program()))?;
        let lock = File::open(path).ok()?;
        lock.try_lock().ok()?;
        let owner = path.file_stem()?.to_str()?.into();
        let record = Record::Local { path: path.into(), _lock: lock };
        Some((Self { owner, record }, engine))
    }

    pub fn label(&self) -> String {
        label_of(&self.owner)
    }

    /// Removes the job's containers and networks, and then this entry. If that fails the entry stays, so that the next
    /// run tries again.
    pub fn clean_up(&self, client: &Client) -> Result<(), MachineError> {
        let mut tries = 1;
        while let Err(error) = self.remove_labelled(client) {
            if tries == REMOVAL_TRIES {
                return Err(error);
            }
            tries += 1;
            std::thread::sleep(REMOVAL_PAUSE);
        }
        match &self.record {
            Record::Local { path, .. } => {
                let _ = fs::remove_file(path);
            }
            Record::Remote { script } => {
                let _ = client.worker.remove(vec![script.clone()]);
            }
        }
        Ok(())
    }

    fn remove_labelled(&self, client: &Client) -> Result<(), MachineError> {
        let filter = format!("label={}", self.label());
        remove_listed(client, &["ps", "--all"], &filter, &["rm", "--force", "--volumes"])?;
        remove_listed(client, &["network", "ls"], &filter, &["network", "rm"])
    }
}

/// Runs the command `list` with `filter`, and passes the ids that it prints to the command `remove`.
fn remove_listed(client: &Client, list: &[&str], filter: &str, remove: &[&str]) -> Result<(), MachineError> {
    // This cannot be canceled: not even a second Ctrl-C may leave a container running.
    let cancel = Cancel::default();
    let listing = client.run(&[list, &["--quiet", "--filter", filter]].concat(), &cancel)?;
    if !listing.is_empty() {
        let ids: Vec<_> = listing.lines().collect();
        client.run(&[remove, &ids].concat(), &cancel)?;
    }
    Ok(())
}

fn label_of(owner: &str) -> String {
    format!("{OWNER_LABEL}={owner}")
}

/// Removes the containers and networks of runs that were killed, and returns what went wrong.
pub fn sweep(run_paths: &RunPaths) -> Vec<MachineError> {
    let Ok(files) = fs::read_dir(run_paths.home.join(FOLDER)) else { return Vec::new() };
    let mut errors = Vec::new();
    for file in files.flatten() {
        let Some((entry, engine)) = LedgerEntry::abandoned(&file.path()) else { continue };
        let client = Client::connect(Some(engine), &run_paths.program, &Cancel::default());
        if let Err(error) = client.and_then(|client| entry.clean_up(&client)) {
            errors.push(error);
        }
    }
    errors
}
