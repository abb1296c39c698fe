//! What every job of a run refers to.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use pipewright_config::Settings;

use crate::RunPaths;
use crate::cleanup::BackgroundCleanup;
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
    registry_files: OnceLock<Vec<RegistryFile>>,
    installed_tools: OnceLock<InstalledTools>,
}

impl RunContext {
    pub fn new(settings: Settings, run_paths: RunPaths) -> Self {
        Self {
            settings,
            run_paths,
            host_workers: WorkerPool::default(),
            cleanup: BackgroundCleanup::default(),
            local_jobs: Arc::default(),
            reserved_roots: Mutex::default(),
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

    pub fn registry_files(&self) -> &[RegistryFile] {
        self.registry_files.get_or_init(|| sandbox::registry_files(&self.settings.site.machines.sandbox))
    }

    pub fn installed_tools(&self) -> &InstalledTools {
        self.installed_tools.get_or_init(InstalledTools::find)
    }
}
