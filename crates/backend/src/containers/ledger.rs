//! A locked file for each job that may have containers. One that nobody holds was left by a run that was killed.
//! On another machine, the job's supervisor gets a script instead.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Duration;

use pipewright_model::{ContainerEngine, now_millis};
use pipewright_worker::tree::about;
use pipewright_worker::{CLEANUP_SCRIPT_EXTENSION, Cancel};

use super::client::Client;
use crate::{MachineError, Site, locks};

const FOLDER: &str = "containers";

/// An engine may refuse to remove a container that it is still starting or clearing up after.
const REMOVAL_TRIES: usize = 4;
const REMOVAL_PAUSE: Duration = Duration::from_millis(250);

pub struct Entry {
    /// Starts the name of all that the job creates, and labels it.
    pub owner: String,
    record: Record,
}

enum Record {
    Here { path: PathBuf, _claim: File },
    There { script: String },
}

impl Entry {
    pub fn create(site: &Site, job_folder: &str, client: &Client) -> Result<Self, MachineError> {
        let unique = locks::name_for(&[job_folder, &now_millis().to_string(), &std::process::id().to_string()]);
        let owner = format!("pipewright-{}-{unique}", site.run);
        if client.is_distant {
            let arguments = shlex::try_join([client.engine.program(), &label_of(&owner), job_folder]);
            let arguments = arguments.map_err(|error| MachineError::Failed(error.to_string()))?;
            let (script, text) = (
                format!("{job_folder}.{CLEANUP_SCRIPT_EXTENSION}"),
                format!("set -- {arguments}\n{}", include_str!("undo.sh")),
            );
            client.worker.write_file(&script, text.as_bytes(), None)?;
            return Ok(Self { owner, record: Record::There { script } });
        }
        let draft = site.home.join(FOLDER).join(&owner);
        // It gets its real name only once it is locked, or another run could take it for abandoned.
        let claim = locks::try_claim(&draft)?.ok_or_else(|| MachineError::Failed(format!("{owner} is in use")))?;
        let path = draft.with_extension(client.engine.program());
        fs::rename(&draft, &path).map_err(about(&path))?;
        Ok(Self { owner, record: Record::Here { path, _claim: claim } })
    }

    fn abandoned(path: &Path) -> Option<(Self, ContainerEngine)> {
        let engines = [ContainerEngine::Docker, ContainerEngine::Podman];
        let engine = engines.into_iter().find(|engine| path.extension().is_some_and(|it| it == engine.program()))?;
        let claim = File::open(path).ok().filter(|file| file.try_lock().is_ok())?;
        Some((
            Self {
                owner: path.file_stem()?.to_str()?.into(),
                record: Record::Here { path: path.into(), _claim: claim },
            },
            engine,
        ))
    }

    pub fn label(&self) -> String {
        label_of(&self.owner)
    }

    /// Removes all that bears the label. The entry stays if that fails, so that the next run tries again.
    pub fn settle(&self, client: &Client) -> Result<(), MachineError> {
        (1..REMOVAL_TRIES).fold(self.remove_labelled(client), |outcome, _| {
            outcome.or_else(|_| {
                std::thread::sleep(REMOVAL_PAUSE);
                self.remove_labelled(client)
            })
        })?;
        match &self.record {
            Record::Here { path, .. } => drop(fs::remove_file(path)),
            Record::There { script } => drop(client.worker.remove(vec![script.clone()])),
        }
        Ok(())
    }

    fn remove_labelled(&self, client: &Client) -> Result<(), MachineError> {
        // Not even a second Ctrl-C may leave a container running.
        let (filter, cancel) = (format!("label={}", self.label()), Cancel::default());
        let kinds: [[&[&str]; 2]; 2] =
            [[&["ps", "--all"], &["rm", "--force", "--volumes"]], [&["network", "ls"], &["network", "rm"]]];
        for [list, remove] in kinds {
            let found = client.ask(&[list, &["--quiet", "--filter", &filter]].concat(), &cancel)?;
            if !found.is_empty() {
                client.ask(&[remove, &found.lines().collect::<Vec<_>>()].concat(), &cancel)?;
            }
        }
        Ok(())
    }
}

fn label_of(owner: &str) -> String {
    format!("pipewright.owner={owner}")
}

/// Removes the containers and networks of runs that were killed, and says what went wrong.
pub fn sweep(site: &Site) -> Vec<MachineError> {
    let files = fs::read_dir(site.home.join(FOLDER)).into_iter().flatten().flatten();
    let settle = |(entry, engine): (Entry, _)| {
        Client::connect(Some(engine), &site.program, &Cancel::default()).and_then(|client| entry.settle(&client)).err()
    };
    files.filter_map(|file| Entry::abandoned(&file.path())).filter_map(settle).collect()
}
