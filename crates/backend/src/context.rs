//! What every job of a run refers to.

use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pipewright_config::{ProjectCache, Settings};

use crate::RunPaths;
use crate::cleanup::BackgroundCleanup;
use crate::downloads::{self, CompilerCaches, SandboxDownloads};
use crate::host::WorkerPool;
use crate::hosted::InstalledTools;
use crate::sandbox::{self, RegistryFile};

pub struct RunContext {
    pub settings: Settings,
    pub run_paths: RunPaths,
    pub host_workers: WorkerPool,
    pub cleanup: BackgroundCleanup,
    /// Each job on this machine holds a clone, so the count of clones tells how many there are.
    pub local_jobs: Arc<()>,
    reserved_roots: Mutex<HashSet<PathBuf>>,
    /// This is `None` if the cache's folder cannot be made.
    cache: Option<(ProjectCache, File)>,
    sandbox_downloads: OnceLock<SandboxDownloads>,
    compiler_caches: OnceLock<CompilerCaches>,
    registry_files: OnceLock<Vec<RegistryFile>>,
    installed_tools: OnceLock<InstalledTools>,
}

impl RunContext {
    pub fn new(settings: Settings, mut run_paths: RunPaths) -> Self {
        let cache = ProjectCache::of_run(&settings, &run_paths.home, &run_paths.project);
        // Even a cold run must show it, since a workspace that it resumes may have borrowed from it.
        run_paths.shared.push(cache.history());
        let hold = downloads::hold(&cache).ok();
        Self {
            settings,
            run_paths,
            host_workers: WorkerPool::default(),
            cleanup: BackgroundCleanup::default(),
            local_jobs: Arc::default(),
            reserved_roots: Mutex::default(),
            cache: hold.map(|hold| (cache, hold)),
            sandbox_downloads: OnceLock::new(),
            compiler_caches: OnceLock::new(),
            registry_files: OnceLock::new(),
            installed_tools: OnceLock::new(),
        }
    }

    pub fn has_several_local_jobs(&self) -> bool {
        // The context's own reference is not a job's.
        Arc::strong_count(&self.local_jobs) > 2
    }

    /// Keeps new jobs of this run from a path, since the journal tells workspaces apart by their paths. Returns false if
    /// it was reserved already.
    pub fn reserve_root(&self, root: &Path) -> bool {
        self.reserved_roots.lock().insert(root.into())
    }

    /// There is none in a cold run.
    pub fn cache(&self) -> Option<&ProjectCache> {
        if self.settings.site.machines.cold { None } else { self.cache.as_ref().map(|(cache, _)| cache) }
    }

    /// Lets the cache be removed. If this fails, that waits until the run's process has ended.
    pub fn release_cache(&self) {
        if let Some((_, hold)) = &self.cache {
            let _ = hold.unlock();
        }
    }

    pub fn sandbox_downloads(&self) -> Option<&SandboxDownloads> {
        let cache = self.cache()?;
        let given = &self.settings.inputs.env;
        let variable = |name: &str| given.get(name).map(|value| value.to_string()).or_else(|| std::env::var(name).ok());
        Some(self.sandbox_downloads.get_or_init(|| SandboxDownloads::of(cache, &variable)))
    }

    pub fn compiler_caches(&self) -> Option<&CompilerCaches> {
        self.cache().map(|_| self.compiler_caches.get_or_init(CompilerCaches::find))
    }

    pub fn registry_files(&self) -> &[RegistryFile] {
        self.registry_files.get_or_init(|| sandbox::registry_files(&self.settings.site.machines.sandbox))
    }

    pub fn installed_tools(&self) -> &InstalledTools {
        self.installed_tools.get_or_init(InstalledTools::find)
    }
}
