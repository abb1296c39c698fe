//! Named folders of files that outlive the job that made them. They keep modes and links, and follow no link.

use std::io;
use std::path::{Path, PathBuf};

use pipewright_worker::tree::{self, Unpacked};
use pipewright_worker::{Cancel, Entry, WalkOptions, Worker, WorkerError};

pub(crate) const MAX_NAME_BYTES: usize = 255;

#[derive(Debug, thiserror::Error)]
pub enum ArtifactError {
    #[error("`{0}` cannot name an artifact: use up to {MAX_NAME_BYTES} bytes, with no `/`, `\\` or control character")]
    BadName(String),
    #[error("there is no artifact `{0}`")]
    Missing(String),
    #[error("the artifact `{name}` exists already, and cannot be published twice{}", by_job(publisher))]
    Exists { name: String, publisher: Option<String> },
    #[error("`{name}` would be larger than the limit of {limit_mib} MiB; `history.artifact-mib` sets it")]
    TooLarge { name: String, limit_mib: u32 },
    #[error(transparent)]
    Transfer(#[from] WorkerError),
    #[error(transparent)]
    Io(#[from] io::Error),
}

fn by_job(publisher: &Option<String>) -> String {
    publisher.as_ref().map(|job| format!(": the job `{job}` published it")).unwrap_or_default()
}

/// The artifacts of a run, or any other set of named trees, such as stashes. Names ignore case.
#[derive(Clone, Debug)]
pub struct Artifacts {
    folder: PathBuf,
}

impl Artifacts {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder }
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    /// The names in sorted order, or none if they cannot be listed.
    pub fn names(&self) -> Vec<String> {
        self.list().unwrap_or_default()
    }

    /// The names in sorted order.
    pub fn list(&self) -> Result<Vec<String>, ArtifactError> {
        let entries = match std::fs::read_dir(&self.folder) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.map_err(tree::about(&self.folder))?,
        };
        let mut names = Vec::new();
        for entry in entries {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        names.sort();
        Ok(names)
    }

    /// The name as it was first published.
    pub fn find(&self, name: &str) -> Option<String> {
        let names = self.names();
        let exact = names.iter().find(|known| *known == name);
        exact.or_else(|| names.iter().find(|known| known.eq_ignore_ascii_case(name))).cloned()
    }

    /// Where an artifact lies on this machine.
    pub fn path(&self, name: &str) -> Result<PathBuf, ArtifactError> {
        Ok(self.folder.join(self.find(name).ok_or_else(|| ArtifactError::Missing(name.into()))?))
    }

    pub fn entries(&self, name: &str) -> Result<Vec<Entry>, ArtifactError> {
        Ok(tree::walk(&self.path(name)?, WalkOptions::default())?)
    }

    /// Puts `paths` of the artifact, which come from [`Self::entries`], or all of it, into `to` on the worker's machine.
    pub fn fetch(
        &self,
        name: &str,
        paths: Option<&[String]>,
        worker: &Worker,
        to: &str,
        cancel: &Cancel,
    ) -> Result<Unpacked, ArtifactError> {
        Ok(worker.send_tree(&self.path(name)?, paths, to, cancel)?)
    }

    /// Gives `other` all of these. Their files are never changed in place, so links to them will do.
    pub fn link_into(&self, other: &Self) -> Result<(), ArtifactError> {
        if self.folder.exists() {
            tree::link(&self.folder, &other.folder)?;
        }
        Ok(())
    }

    /// Copies each artifact to a folder of its name under `to`.
    pub fn export(&self, to: &Path) -> Result<(), ArtifactError> {
        for name in self.list()? {
            self.export_one(&name, to)?;
        }
        Ok(())
    }

    pub fn export_one(&self, name: &str, to: &Path) -> Result<(), ArtifactError> {
        tree::copy(&self.path(name)?, None, &to.join(name), &Cancel::default())?;
        Ok(())
    }
}
