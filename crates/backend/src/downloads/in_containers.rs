//! The kept downloads of a job's containers.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use pipewright_config::ProjectCache;
use pipewright_worker::tree;

use super::locations::{self, Filter, Location};
use super::merging::not_downloaded;
use super::pnpm::{self, SettingsFile};
use crate::locks;
use crate::slots::MAX_SLOTS;

/// A folder that one job has to itself while it runs, since several of the tools cannot share a cache between containers.
pub struct ContainerDownloads {
    pub folder: PathBuf,
    _lock: File,
}

impl ContainerDownloads {
    /// Takes the folder that the job had last time, and removes from it what that run installed.
    pub fn take(cache: &ProjectCache, pipeline: &str, job_key: &str) -> io::Result<Self> {
        let copies = cache.container_downloads().join(locks::name_for(&[pipeline, job_key]));
        let free = locks::first_free(&copies, 0..MAX_SLOTS)?.ok_or(io::ErrorKind::ResourceBusy)?;
        let downloads = Self { folder: copies.join(free.number.to_string()), _lock: free.file };
        fs::create_dir_all(&downloads.folder)?;
        for path in downloads.installed() {
            tree::remove(&path)?;
        }
        Ok(downloads)
    }

    /// What the job has put in the caches without downloading it.
    fn installed(&self) -> Vec<PathBuf> {
        let mut caches = locations::all(&|name| (name == "HOME").then(|| "/".into()));
        caches.retain(|cache| matches!(cache.filter, Filter::Maven | Filter::NuGet));
        caches.iter().flat_map(|cache| not_downloaded(&self.folder.join(cache.name), cache.filter)).collect()
    }

    /// The name of a package that the job has installed, and that later steps may therefore need.
    pub fn installed_package(&self) -> Option<String> {
        let is_package = |path: &PathBuf| path.is_dir() || path.extension().is_some_and(|ending| ending == "pom");
        let package = self.installed().into_iter().find(is_package)?;
        Some(package.strip_prefix(&self.folder).unwrap_or(&package).display().to_string())
    }

    /// The arguments of [`Self::SCRIPT`] for a container with this environment. A cache that lies in one of its `mounts`
    /// is the pipeline's own business.
    pub fn arguments(&self, owner: &str, env: &BTreeMap<String, String>, mounts: &[&str]) -> Vec<String> {
        let mut arguments = vec![self.folder.display().to_string(), owner.into()];
        let variable = |name: &str| env.get(name).cloned();
        let is_mounted = |path: &Path| mounts.iter().any(|mount| path.starts_with(mount));
        for Location { name, programs, path, .. } in locations::all(&variable) {
            if !is_mounted(&path) {
                arguments.extend([name.into(), programs.into(), path.display().to_string()]);
            }
        }
        arguments.push("--".into());
        for SettingsFile { path, text } in pnpm::settings_files(&variable) {
            if !is_mounted(&path) {
                arguments.extend([path.display().to_string(), text]);
            }
        }
        arguments
    }

    /// Run as root in a new container, it makes the tools' caches lead into the folder.
    pub const SCRIPT: &str = include_str!("link_caches.sh");
}
