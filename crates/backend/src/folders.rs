//! A job's folders on this machine.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use pipewright_model::{MachinePath, Os};
use pipewright_worker::tree::{self, about};
use pipewright_worker::{Cancel, Exit, Process, Worker};

use crate::slots::MAX_SLOTS;
use crate::workspace::{Workspace, has_real_parent, snapshot_path};
use crate::{MachineError, Progress, RunPaths, host, locks};

/// The folder, inside the state folder, of the workspaces that pools keep from run to run.
pub const POOL_WORKSPACES: &str = "workspaces";

/// The two parts of a snapshot: the job's folder and the sandbox's layer.
const SNAPSHOT_ROOT: &str = "root";
const SNAPSHOT_LAYER: &str = "layer";

/// How much of the output of `cp` is kept for an error message.
const MAX_ERROR_BYTES: usize = 1024;

pub struct LocalFolders {
    pub root: MachinePath,
    pub tools: MachinePath,
    /// Where a sandbox keeps what steps write outside `root`.
    pub layer: PathBuf,
    /// Whether `root` is as the job's last run left it, in a pool that keeps workspaces.
    pub reused: bool,
    /// Whether these are the folders of an earlier run that is being resumed.
    pub restored: bool,
    /// The lock on a workspace that its pool keeps for the next run.
    pool_lock: Option<File>,
    /// The `pipewright` binary.
    program: PathBuf,
}

/// Identifies a workspace that a pool keeps from run to run.
pub struct PoolWorkspace<'a> {
    pub pool: &'a str,
    pub job_key: &'a str,
}

impl LocalFolders {
    /// Makes the folders for the run's machine `number`. With `keep_as`, the job gets a workspace that its pool keeps.
    /// Runs that overlap get one each.
    pub fn create(
        run_paths: &RunPaths,
        number: u32,
        keep_as: Option<PoolWorkspace<'_>>,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Self, MachineError> {
        let own = run_paths.home.join("work").join(run_paths.run.to_string()).join(number.to_string());
        let layer = own.with_extension("layer");
        let (root, pool_lock) = match keep_as {
            None => (own, None),
            Some(PoolWorkspace { pool, job_key: key }) => {
                let name = locks::name_for(&[&run_paths.project.to_string_lossy(), &run_paths.file, pool, key]);
                let copies = run_paths.home.join(POOL_WORKSPACES).join(name);
                let busy = || MachineError::Failed(format!("all {MAX_SLOTS} workspaces of `{key}` are in use"));
                let free = locks::first_free(&copies, 0..MAX_SLOTS)?.ok_or_else(busy)?;
                (copies.join(free.number.to_string()), Some(free.file))
            }
        };
        // Neither a step nor a checkout can remove another user's files, so every later run would fail on them.
        if pool_lock.is_some() && root.is_dir() && tree::find_unremovable(&root).is_some() {
            clear_path(&root, progress)?;
        }
        let reused = pool_lock.is_some() && root.is_dir();
        Ok(Self { reused, ..Self::open(run_paths, root, layer, pool_lock)? })
    }

    fn open(
        run_paths: &RunPaths,
        root: PathBuf,
        layer: PathBuf,
        pool_lock: Option<File>,
    ) -> Result<Self, MachineError> {
        let root = create_folder(root)?;
        let tools = create_folder(run_paths.tools.clone())?;
        let program = run_paths.program.clone();
        Ok(Self { root, tools, layer, reused: false, restored: false, pool_lock, program })
    }

    /// Takes over an earlier run's folders. If they have a snapshot, it replaces their contents.
    pub fn restore(
        run_paths: &RunPaths,
        workspace: &Workspace,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Self, MachineError> {
        let root = PathBuf::from(workspace.root.as_str());
        let snapshot = snapshot_path(&workspace.layer);
        if !workspace.is_in(&run_paths.home) {
            return Err(MachineError::Failed(format!("{} is not in the state folder", workspace.root)));
        }
        let busy = || MachineError::Failed(format!("another run is using {}", workspace.root));
        let pool_lock = if workspace.is_shared() {
            Some(locks::try_lock_file(&root.with_extension("lock"))?.ok_or_else(busy)?)
        } else {
            None
        };
        for (part, place) in [(snapshot.join(SNAPSHOT_ROOT), &root), (snapshot.join(SNAPSHOT_LAYER), &workspace.layer)]
        {
            if part.exists() {
                clear_path(place, progress)?;
                fs::rename(&part, place).map_err(about(place))?;
            }
        }
        tree::remove(&snapshot)?;
        Ok(Self { restored: true, ..Self::open(run_paths, root, workspace.layer.clone(), pool_lock)? })
    }

    /// Whether no other job can be waiting for these folders, so that they may be removed in the background.
    pub fn is_disposable(&self) -> bool {
        self.pool_lock.is_none() && !self.restored
    }

    pub fn has_snapshot(&self) -> bool {
        snapshot_path(&self.layer).exists()
    }

    pub fn discard_snapshot(&self) -> io::Result<()> {
        tree::remove(&snapshot_path(&self.layer))
    }

    /// Takes a new snapshot in place of the old one. It appears whole or not at all.
    pub fn save_snapshot(&self, cancel: &Cancel) -> Result<(), MachineError> {
        let draft = self.layer.with_extension("saving");
        let snapshot = snapshot_path(&self.layer);
        tree::remove(&snapshot)?;
        let saved = self.copy_to(&draft, cancel).and_then(|()| Ok(fs::rename(&draft, &snapshot)?));
        if saved.is_err() {
            let _ = tree::remove(&draft);
        }
        saved
    }

    fn copy_to(&self, draft: &Path, cancel: &Cancel) -> Result<(), MachineError> {
        tree::remove(draft)?;
        fs::create_dir_all(draft.join(SNAPSHOT_LAYER)).map_err(about(draft))?;
        // An overlay's work folder, which has an extension, is left out: it is the kernel's, and unreadable.
        let layers = fs::read_dir(&self.layer).into_iter().flatten().flatten().map(|entry| entry.path());
        let layers: Vec<_> = layers.filter(|path| path.extension().is_none()).collect();
        let worker = host::start(&self.program, cancel)?;
        copy_exactly(&worker, &[PathBuf::from(self.root.as_str())], &draft.join(SNAPSHOT_ROOT), cancel)?;
        if !layers.is_empty() {
            copy_exactly(&worker, &layers, &draft.join(SNAPSHOT_LAYER), cancel)?;
        }
        Ok(())
    }

    /// Brings `paths`, which lie in the job's folder, up to date in the snapshot. Each is removed there, and copied
    /// again if it is a regular file.
    pub fn sync_paths_to_snapshot(&self, paths: &[String]) -> io::Result<()> {
        let root = Path::new(self.root.as_str());
        let snapshot = snapshot_path(&self.layer).join(SNAPSHOT_ROOT);
        for inside in paths.iter().filter_map(|path| Path::new(path).strip_prefix(root).ok()) {
            let from = root.join(inside);
            let to = snapshot.join(inside);
            if !has_real_parent(&to) {
                continue;
            }
            tree::remove(&to)?;
            if has_real_parent(&from) && from.symlink_metadata().is_ok_and(|found| found.is_file()) {
                fs::copy(&from, &to).map_err(about(&to))?;
            }
        }
        Ok(())
    }

    /// Removes the folders, unless told to `keep` them for a later run. A pool's workspace is never removed.
    pub fn release(&self, keep: bool) -> Result<(), MachineError> {
        if keep {
            // The pool's next run will change the folder itself, so only a snapshot keeps its state.
            let needs_snapshot = self.pool_lock.is_some() && !self.has_snapshot();
            return if needs_snapshot { self.save_snapshot(&Cancel::default()) } else { Ok(()) };
        }
        let root_removed =
            if self.pool_lock.is_some() { Ok(()) } else { tree::remove_abandoned(Path::new(self.root.as_str())) };
        let layer_removed = tree::remove(&self.layer);
        let snapshot_removed = self.discard_snapshot();
        if self.restored {
            remove_run_folder_if_empty(&self.layer);
        }
        let removed = layer_removed.and(snapshot_removed).and(root_removed);
        removed.map_err(|error| MachineError::Failed(format!("cannot remove {error}")))
    }
}

/// Removes the folder of the earlier run that `layer` belongs to, once the last of that run's jobs has left it.
pub fn remove_run_folder_if_empty(layer: &Path) {
    if let Some(run_folder) = layer.parent() {
        let _ = fs::remove_dir(run_folder);
    }
}

/// Copies with `cp -a`, since an overlay's whiteouts, extended attributes, hard links and times all matter.
fn copy_exactly(worker: &Worker, sources: &[PathBuf], to: &Path, cancel: &Cancel) -> Result<(), MachineError> {
    let mut command = Process::new(["cp", "-a"], "/");
    if Os::HERE == Os::Linux {
        command.argv.push("--reflink=auto".into());
    }
    command.argv.extend(sources.iter().map(|path| path.to_string_lossy().into_owned()));
    command.argv.push(to.to_string_lossy().into_owned());

    let mut output = Vec::new();
    let exit = worker.run(command, cancel, &mut |_, bytes| {
        let room = MAX_ERROR_BYTES - output.len();
        output.extend(bytes.iter().take(room));
    })?;
    match exit {
        Exit::Code(0) => Ok(()),
        Exit::Code(_) => Err(MachineError::Failed(String::from_utf8_lossy(&output).lines().take(1).collect())),
        Exit::Stopped(_) => Err(MachineError::Canceled),
    }
}

/// Removes `folder`, or renames it and tells the user if it holds files that this user cannot remove.
fn clear_path(folder: &Path, progress: &mut dyn FnMut(Progress<'_>)) -> io::Result<()> {
    if let Some(set_aside) = tree::remove_or_set_aside(folder)? {
        progress(Progress::Notice(&set_aside.to_string()));
    }
    Ok(())
}

/// Creates a folder, and returns its path as text.
fn create_folder(folder: PathBuf) -> Result<MachinePath, MachineError> {
    fs::create_dir_all(&folder).map_err(about(&folder))?;
    let unusable = |path| MachineError::Failed(format!("{path:?} is not UTF-8; set PIPEWRIGHT_HOME elsewhere"));
    folder.into_os_string().into_string().map(MachinePath::new).map_err(unusable)
}
