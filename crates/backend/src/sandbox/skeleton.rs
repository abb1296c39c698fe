//! Keeping the user's own mirror of the system, which lets `sudo` write there, up to date and shared between runs.
//!
//! It has two parts: the empty folders of the system, which take seconds to make and change with the machine's
//! packages, and a copy of `/etc`, which is quick to make and changes more often. Each lies in the state folder under a
//! digest of what it mirrors.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::{Path, PathBuf};

use pipewright_sandbox::{SKELETON_FORMAT, SandboxError, is_public};
use pipewright_worker::os;
use pipewright_worker::tree::{self, about};
use walkdir::WalkDir;

use super::overlays::{MIRRORED, MountTable};
use crate::{MachineError, Progress, locks};

/// The folder, inside the state folder, that holds the parts.
const FOLDER: &str = "skeletons";

/// One of these changes whenever a package is installed or removed.
const PACKAGE_DATABASES: [&str; 5] = [
    "/var/lib/dpkg/status",
    "/var/lib/rpm/rpmdb.sqlite",
    "/usr/lib/sysimage/rpm",
    "/var/lib/pacman/local",
    "/lib/apk/db/installed",
];

/// Software is put in these folders without a package, so the names of their subfolders are watched, to this depth.
const UNPACKAGED: [(&str, usize); 4] = [("/usr/local", 4), ("/opt", 3), ("/var/lib", 1), ("/var/cache", 1)];

/// These hold many folders in which no step has reason to write.
const LEFT_OUT: [&str; 6] =
    ["/var/tmp", "/var/home", "/var/snap", "/var/lib/snapd", "/var/lib/flatpak", "/var/lib/machines"];

pub struct Skeleton {
    folders: SkeletonPart,
    configuration: SkeletonPart,
    /// The files and folders in `/etc` that this user can read and others cannot. The copy has them empty.
    pub private_configuration: Vec<PathBuf>,
}

struct SkeletonPart {
    path: PathBuf,
    /// This shared lock keeps other runs from removing the part.
    _in_use: File,
}

impl Skeleton {
    pub fn prepare(state_folder: &Path, progress: &mut dyn FnMut(Progress<'_>)) -> Result<Self, MachineError> {
        let store = state_folder.join(FOLDER);
        fs::create_dir_all(&store).map_err(about(&store))?;
        let one_run_at_a_time = File::create(store.join("lock")).map_err(about(&store))?;
        one_run_at_a_time.lock().map_err(about(&store))?;

        let mounts = MountTable::read();
        let is_left_out = |folder: &Path| {
            let is_listed = LEFT_OUT.iter().any(|left_out| folder == Path::new(left_out));
            is_listed || folder == state_folder || !mounts.suits_an_overlay(folder)
        };
        let folders = SkeletonPart::open(&store, &digest_of_folders(&is_left_out), |draft| {
            progress(Progress::Waiting("for the sandbox to be prepared, as it is after the machine's packages change"));
            let roots: Vec<PathBuf> = MIRRORED.iter().map(PathBuf::from).filter(|root| is_real_folder(root)).collect();
            pipewright_sandbox::build_skeleton(&roots, &is_left_out, draft)
        })?;
        let ConfigurationSurvey { digest, private_paths } = survey_configuration();
        let configuration = SkeletonPart::open(&store, &digest, pipewright_sandbox::copy_configuration)?;
        remove_unused(&store)?;
        Ok(Self { folders, configuration, private_configuration: private_paths })
    }

    /// Where a system folder's mirror lies.
    pub fn mirror_of(&self, folder: &Path) -> PathBuf {
        let part = if folder.starts_with("/etc") { &self.configuration } else { &self.folders };
        pipewright_sandbox::under(&part.path, folder)
    }
}

impl SkeletonPart {
    /// If there is no part of this name, `build` makes it. It appears whole or not at all.
    fn open(
        store: &Path,
        name: &str,
        build: impl FnOnce(&Path) -> Result<(), SandboxError>,
    ) -> Result<Self, MachineError> {
        let path = store.join(name);
        if !path.exists() {
            let draft = path.with_extension("draft");
            tree::remove(&draft)?;
            fs::create_dir(&draft).map_err(about(&draft))?;
            if let Err(error) = build(&draft) {
                tree::remove(&draft)?;
                return Err(MachineError::Failed(error.to_string()));
            }
            fs::rename(&draft, &path).map_err(about(&path))?;
        }
        let in_use = File::open(&path).map_err(about(&path))?;
        in_use.lock_shared().map_err(about(&path))?;
        Ok(Self { path, _in_use: in_use })
    }
}

fn remove_unused(store: &Path) -> io::Result<()> {
    for entry in fs::read_dir(store).map_err(about(store))? {
        let path = entry?.path();
        if path.is_dir() && File::open(&path)?.try_lock().is_ok() {
            tree::remove_at_once(&path)?;
        }
    }
    Ok(())
}

/// Returns texts that change when a package is installed or removed.
pub fn package_state() -> Vec<String> {
    let describe_database = |database: &Path| database.metadata().map(|metadata| describe(database, &metadata)).ok();
    PACKAGE_DATABASES.map(Path::new).into_iter().filter_map(describe_database).collect()
}

fn digest_of_folders(is_left_out: &dyn Fn(&Path) -> bool) -> String {
    let mut facts = package_state();
    for (root, depth) in UNPACKAGED {
        let walk = WalkDir::new(root).max_depth(depth).same_file_system(true).sort_by_file_name().into_iter();
        let folders = walk.filter_entry(|entry| entry.file_type().is_dir() && !is_left_out(entry.path()));
        facts.extend(folders.flatten().map(|folder| folder.path().display().to_string()));
    }
    digest("folders", &facts)
}

struct ConfigurationSurvey {
    digest: String,
    private_paths: Vec<PathBuf>,
}

fn survey_configuration() -> ConfigurationSurvey {
    let mut facts = Vec::new();
    let mut private_paths: Vec<PathBuf> = Vec::new();
    for entry in WalkDir::new("/etc").into_iter().flatten() {
        let path = entry.into_path();
        let Ok(metadata) = fs::symlink_metadata(&path) else { continue };
        facts.push(describe(&path, &metadata));
        // The walk goes depth first, so what lies in a private folder comes right after it.
        let is_covered = private_paths.last().is_some_and(|folder| path.starts_with(folder));
        if !is_public(os::mode(&metadata)) && !is_covered && is_accessible(&path, &metadata) {
            private_paths.push(path);
        }
    }
    ConfigurationSurvey { digest: digest("etc", &facts), private_paths }
}

fn is_accessible(path: &Path, metadata: &Metadata) -> bool {
    if metadata.is_dir() { path.join(".").exists() } else { metadata.is_file() && File::open(path).is_ok() }
}

/// Returns a text that changes when the file does.
fn describe(path: &Path, metadata: &Metadata) -> String {
    format!("{path:?} {} {:o} {:?}", metadata.len(), os::mode(metadata), metadata.modified().ok())
}

fn digest(part: &str, facts: &[String]) -> String {
    let facts: Vec<&str> = facts.iter().map(String::as_str).chain([SKELETON_FORMAT]).collect();
    format!("{part}-{}", locks::name_for(&facts))
}

pub fn is_real_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|metadata| metadata.is_dir())
}
