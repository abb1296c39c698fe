//! The kept downloads of sandboxed jobs.

use std::io;
use std::path::{Path, PathBuf};
use std::{env, fs};

use pipewright_config::ProjectCache;
use pipewright_sandbox::under;
use pipewright_worker::{Worker, os};

use super::locations::{self, CONDA_PACKAGES, Location};
use super::merging::Merge;
use super::pnpm::{self, SettingsFile};
use crate::sandbox::is_real_folder;
use crate::workspace::has_real_parent;

/// What the sandboxes of one run have in common.
pub struct SandboxDownloads {
    kept: PathBuf,
    /// The links in their paths are resolved.
    locations: Vec<Location>,
    /// The paths of those that had kept files when the run began.
    warm: Vec<PathBuf>,
    pnpm_settings: Vec<SettingsFile>,
}

/// Where a job's additions to the caches will be.
#[derive(Default)]
pub struct Harvest {
    kept: PathBuf,
    /// Each cache, with the folder in the job's layer that gets what is written there.
    caches: Vec<(Location, PathBuf)>,
}

impl SandboxDownloads {
    pub fn of(cache: &ProjectCache, variable: &dyn Fn(&str) -> Option<String>) -> Self {
        let mut locations = locations::all(variable);
        // ccache prefers its old folder if there is one.
        let old_ccache = dirs::home_dir().map(|home| home.join(".ccache")).filter(|folder| folder.is_dir());
        for location in &mut locations {
            if location.name == "ccache"
                && variable("CCACHE_DIR").is_none()
                && let Some(folder) = &old_ccache
            {
                location.path.clone_from(folder);
            }
            location.path = resolved(&location.path);
        }
        let kept = cache.sandbox_downloads();
        let paths = locations.iter().map(|location| location.path.clone());
        let warm = paths.filter(|path| under(&kept, path).exists()).collect();
        Self { kept, locations, warm, pnpm_settings: pnpm::settings_files(variable) }
    }

    /// Gives a new sandbox the settings files that it lacks. Where its home is read-only, pnpm only starts cold.
    pub fn add_settings(&self, worker: &Worker) {
        for SettingsFile { path, text } in &self.pnpm_settings {
            let path = path.to_string_lossy();
            if matches!(worker.stat(&path, false), Ok(None)) {
                let _ = worker.write_file(&path, text.as_bytes(), None);
            }
        }
    }

    /// The paths at which there is something to show.
    pub fn warm_paths(&self) -> impl Iterator<Item = &Path> {
        self.warm.iter().map(PathBuf::as_path)
    }

    /// The kept files that belong below a folder of the sandbox.
    pub fn kept_below(&self, folder: &Path) -> PathBuf {
        under(&self.kept, folder)
    }

    /// `changes_at` says where in the layer the changes to a path go, if they go there.
    pub fn harvest(&self, changes_at: impl Fn(&Path) -> Option<PathBuf>) -> Harvest {
        let with_changes = |location: &Location| Some((location.clone(), changes_at(&location.path)?));
        Harvest { kept: self.kept.clone(), caches: self.locations.iter().filter_map(with_changes).collect() }
    }

    /// Conda keeps its packages inside its installation, which a job may make itself. This sends them to one place, and
    /// leaves those of the user's own installation readable.
    pub fn conda_variable(&self) -> Option<(String, String)> {
        if env::var_os("CONDA_PKGS_DIRS").is_some() {
            return None;
        }
        let own_roots = [
            env::var_os("CONDA_EXE").and_then(|program| Some(Path::new(&program).ancestors().nth(2)?.to_owned())),
            env::var_os("MAMBA_ROOT_PREFIX").map(PathBuf::from),
        ];
        let own = own_roots.into_iter().flatten().map(|root| root.join("pkgs")).filter(|folder| folder.is_dir());
        let folders = [dirs::home_dir()?.join(CONDA_PACKAGES)].into_iter().chain(own);
        let folders: Vec<String> = folders.map(|folder| folder.display().to_string()).collect();
        Some(("CONDA_PKGS_DIRS".into(), folders.join(",")))
    }
}

/// Resolves the links in as much of a path as exists.
fn resolved(path: &Path) -> PathBuf {
    let resolve = |start: &Path| Some(start.canonicalize().ok()?.join(path.strip_prefix(start).ok()?));
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.into()).components().collect()
}

impl Harvest {
    /// Keeps the job's downloads. With `copies`, its layer may be used again. A cache that cannot be added to, as on a
    /// full disk, only makes the next run slower, so that is not reported.
    pub fn gather(&self, copies: bool) {
        for (location, changes) in &self.caches {
            // A link that the job has made could lead to any of the user's folders.
            if is_real_folder(changes) && has_real_parent(changes) {
                let _ = self.gather_one(location, changes, copies);
            }
        }
    }

    fn gather_one(&self, location: &Location, changes: &Path, copies: bool) -> io::Result<()> {
        self.make_folders(&location.path)?;
        let staging = tempfile::tempdir_in(self.kept.parent().unwrap_or(&self.kept))?;
        Merge { filter: location.filter, copies, staging: staging.path() }
            .add(changes, &under(&self.kept, &location.path))
    }

    /// A sandbox shows the modes of these folders in place of the machine's, so they get the same.
    fn make_folders(&self, path: &Path) -> io::Result<()> {
        for folder in path.ancestors().collect::<Vec<_>>().into_iter().rev() {
            let kept = under(&self.kept, folder);
            match (fs::create_dir(&kept), folder.metadata()) {
                (Ok(()), Ok(original)) => {
                    os::copy_access(&original, &kept)?;
                    os::set_mode(&kept, os::mode(&original) | 0o700)?;
                }
                (Err(error), _) if !is_real_folder(&kept) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }
}
