//! Where a project's downloads and its copy of git's history are kept from run to run.

use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};

use crate::Settings;

/// The folder, inside the state folder, that holds one for each project.
pub const PROJECT_CACHES: &str = "project-caches";

const NAME_BYTES: usize = 8;

/// Its lock is shared by the runs that use it.
#[derive(Clone, Debug)]
pub struct ProjectCache(PathBuf);

impl ProjectCache {
    pub fn of(state_folder: &Path, project_root: &Path) -> Self {
        Self::named(state_folder, &[project_root.as_os_str().as_encoded_bytes()])
    }

    /// A fork's pull request must not put anything where another run would find it.
    pub fn of_run(settings: &Settings, state_folder: &Path, project_root: &Path) -> Self {
        match settings.site.machines.confinement.as_ref().and_then(|it| it.fork_reference.as_ref()) {
            Some(fork) => Self::named(state_folder, &[project_root.as_os_str().as_encoded_bytes(), fork.as_bytes()]),
            None => Self::of(state_folder, project_root),
        }
    }

    fn named(state_folder: &Path, parts: &[&[u8]]) -> Self {
        let digest = Sha256::digest(parts.join(&0));
        Self(state_folder.join(PROJECT_CACHES).join(hex::encode(&digest[..NAME_BYTES])))
    }

    pub fn all(state_folder: &Path) -> Vec<Self> {
        let entries = std::fs::read_dir(state_folder.join(PROJECT_CACHES)).into_iter().flatten().flatten();
        entries.map(|entry| Self(entry.path())).collect()
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Holds git's objects. Jobs can read it, and only pipewright writes it.
    pub fn history(&self) -> PathBuf {
        self.0.join("history")
    }

    /// Holds what sandboxed jobs have downloaded, each file below its path in the sandbox.
    pub fn sandbox_downloads(&self) -> PathBuf {
        self.0.join("sandbox")
    }

    /// Holds a folder for each job that has containers.
    pub fn container_downloads(&self) -> PathBuf {
        self.0.join("containers")
    }

    /// A file whose time is that of the cache's last use.
    pub fn lock(&self) -> PathBuf {
        self.0.join("lock")
    }

    /// A file whose time is that at which the cache's size was last checked.
    pub fn measured(&self) -> PathBuf {
        self.0.join("measured")
    }
}
