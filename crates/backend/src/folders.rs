//! A job's folders on this machine.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use pipewright_model::{Backend, Os};
use pipewright_worker::tree::{self, about};
use pipewright_worker::{Cancel, Exit, Process};
use serde::{Deserialize, Serialize};

use crate::slots::MAX_SLOTS;
use crate::{MachineError, Progress, Site, host, locks};

/// The folder of those that stay from run to run, in the state folder.
pub const KEPT: &str = "workspaces";

/// The two parts of a preserved copy.
const ROOT_COPY: &str = "root";
const LAYER_COPY: &str = "layer";

pub struct Folders {
    pub root: String,
    pub tools: String,
    /// Where a sandbox keeps what steps write outside `root`.
    pub layer: PathBuf,
    /// Whether `root` is as the job's last run left it, in a pool that keeps workspaces.
    pub reused: bool,
    /// Whether they are those of a run that is being resumed.
    pub restored: bool,
    /// Held for a workspace that stays for the next run.
    kept: Option<File>,
    program: PathBuf,
}

/// Where a job worked, as a later run finds it again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Workspace {
    pub root: String,
    pub(crate) layer: PathBuf,
    pub backend: Backend,
}

pub fn copy_beside(layer: &Path) -> PathBuf {
    layer.with_extension("saved")
}

impl Workspace {
    /// Whether other runs use its folder too.
    fn is_shared(&self) -> bool {
        Path::new(&self.root).parent() != self.layer.parent()
    }

    pub(crate) fn is_in(&self, state_folder: &Path) -> bool {
        Path::new(&self.root).starts_with(state_folder) && self.layer.starts_with(state_folder)
    }

    pub fn still_exists(&self) -> bool {
        copy_beside(&self.layer).exists() || !self.is_shared() && Path::new(&self.root).exists()
    }
}

impl Folders {
    /// `keep_as` is the pool and the job's key, for a workspace that stays. Runs that overlap get one each.
    pub fn create(
        site: &Site,
        number: u32,
        keep_as: Option<[&str; 2]>,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Self, MachineError> {
        let own = site.home.join("work").join(site.run.to_string()).join(number.to_string());
        let layer = own.with_extension("layer");
        let (root, kept) = match keep_as {
            None => (own, None),
            Some([pool, key]) => {
                let name = locks::name_for(&[&site.project.to_string_lossy(), &site.file, pool, key]);
                let copies = site.home.join(KEPT).join(name);
                let busy = || MachineError::Failed(format!("all {MAX_SLOTS} workspaces of `{key}` are in use"));
                let (copy, claim) = locks::first_free(&copies, 0..MAX_SLOTS)?.ok_or_else(busy)?;
                (copies.join(copy.to_string()), Some(claim))
            }
        };
        // Neither a step nor a checkout could clean such a workspace, so every later run would fail in it.
        if kept.is_some() && root.is_dir() && tree::find_unremovable(&root).is_some() {
            make_way(&root, progress)?;
        }
        let reused = kept.is_some() && root.is_dir();
        Ok(Self { reused, ..Self::at(site, root, layer, kept)? })
    }

    fn at(site: &Site, root: PathBuf, layer: PathBuf, kept: Option<File>) -> Result<Self, MachineError> {
        let (root, tools, program) = (made(root)?, made(site.tools.clone())?, site.program.clone());
        Ok(Self { root, tools, layer, reused: false, restored: false, kept, program })
    }

    /// Takes an earlier run's folders, with a preserved copy put in the place of what came after it.
    pub fn restore(
        site: &Site,
        workspace: &Workspace,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Self, MachineError> {
        let (root, copy) = (PathBuf::from(&workspace.root), copy_beside(&workspace.layer));
        if !workspace.is_in(&site.home) {
            return Err(MachineError::Failed(format!("{} is not in the state folder", workspace.root)));
        }
        let busy = || MachineError::Failed(format!("another run is using {}", workspace.root));
        let claim = || locks::try_claim(&root.with_extension("lock"))?.ok_or_else(busy);
        let kept = workspace.is_shared().then(claim).transpose()?;
        for (part, place) in [(copy.join(ROOT_COPY), &root), (copy.join(LAYER_COPY), &workspace.layer)] {
            if part.exists() {
                make_way(place, progress)?;
                fs::rename(&part, place).map_err(about(place))?;
            }
        }
        tree::remove(&copy)?;
        Ok(Self { restored: true, ..Self::at(site, root, workspace.layer.clone(), kept)? })
    }

    /// Whether no other job can be waiting for them.
    pub fn is_disposable(&self) -> bool {
        self.kept.is_none() && !self.restored
    }

    pub fn is_preserved(&self) -> bool {
        copy_beside(&self.layer).exists()
    }

    pub fn discard_preserved(&self) -> io::Result<()> {
        tree::remove(&copy_beside(&self.layer))
    }

    /// Replaces the preserved copy. It appears whole or not at all.
    pub fn preserve(&self, cancel: &Cancel) -> Result<(), MachineError> {
        let (draft, copy) = (self.layer.with_extension("saving"), copy_beside(&self.layer));
        tree::remove(&copy)?;
        let copied = self.copy_to(&draft, cancel).and_then(|()| Ok(fs::rename(&draft, &copy)?));
        copied.inspect_err(|_| drop(tree::remove(&draft)))
    }

    fn copy_to(&self, draft: &Path, cancel: &Cancel) -> Result<(), MachineError> {
        tree::remove(draft)?;
        fs::create_dir_all(draft.join(LAYER_COPY)).map_err(about(draft))?;
        // An overlay's work folder is the kernel's own, and closed to all.
        let layers = fs::read_dir(&self.layer).into_iter().flatten().flatten().map(|entry| entry.path());
        let layers: Vec<_> = layers.filter(|path| path.extension().is_none()).collect();
        let worker = host::start(&self.program, cancel)?;
        for (from, to) in [(vec![PathBuf::from(&self.root)], ROOT_COPY), (layers, LAYER_COPY)] {
            if from.is_empty() {
                continue;
            }
            // Whiteouts, attributes, hard links and times all matter.
            let options = ["cp", "-a"].into_iter().chain((Os::HERE == Os::Linux).then_some("--reflink=auto"));
            let paths = from.into_iter().chain([draft.join(to)]).map(|path| path.to_string_lossy().into_owned());
            let (command, mut said) = (Process::new(options.map(String::from).chain(paths), "/"), Vec::new());
            let exit =
                worker.run(command, cancel, &mut |_, bytes| said.extend(bytes.iter().take(1024 - said.len())))?;
            match exit {
                Exit::Code(0) => {}
                Exit::Code(_) => {
                    return Err(MachineError::Failed(String::from_utf8_lossy(&said).lines().take(1).collect()));
                }
                Exit::Stopped(_) => return Err(MachineError::Canceled),
            }
        }
        Ok(())
    }

    /// `paths` lie in the job's folder. In the preserved copy, each is removed, or replaced if it is a file now.
    pub fn amend(&self, paths: &[String]) -> io::Result<()> {
        let (root, copy) = (Path::new(&self.root), copy_beside(&self.layer).join(ROOT_COPY));
        // This runs outside the sandbox, so no link of the job's may lead the way.
        let is_direct = |path: &Path| path.parent().is_some_and(|at| at.canonicalize().is_ok_and(|real| real == at));
        for inside in paths.iter().filter_map(|path| Path::new(path).strip_prefix(root).ok()) {
            let (from, to) = (root.join(inside), copy.join(inside));
            if is_direct(&to) {
                tree::remove(&to)?;
                if is_direct(&from) && from.symlink_metadata().is_ok_and(|found| found.is_file()) {
                    fs::copy(&from, &to).map_err(about(&to))?;
                }
            }
        }
        Ok(())
    }

    /// Removes them, unless told to `keep` them for a later run.
    pub fn release(&self, keep: bool) -> Result<(), MachineError> {
        if keep {
            // The pool's next run will change the folder itself.
            let needs_copy = self.kept.is_some() && !self.is_preserved();
            return if needs_copy { self.preserve(&Cancel::default()) } else { Ok(()) };
        }
        let root = if self.kept.is_some() { Ok(()) } else { tree::remove_abandoned(self.root.as_ref()) };
        let removed = tree::remove(&self.layer).and(self.discard_preserved()).and(root);
        // The earlier run's folder goes with the last of its jobs'.
        let _ = self.layer.parent().filter(|_| self.restored).map(fs::remove_dir);
        removed.map_err(|error| MachineError::Failed(format!("cannot remove {error}")))
    }
}

fn make_way(folder: &Path, progress: &mut dyn FnMut(Progress<'_>)) -> io::Result<()> {
    if let Some(set_aside) = tree::remove_or_set_aside(folder)? {
        progress(Progress::Notice(&set_aside.to_string()));
    }
    Ok(())
}

fn made(folder: PathBuf) -> Result<String, MachineError> {
    fs::create_dir_all(&folder).map_err(about(&folder))?;
    let unusable = |path| MachineError::Failed(format!("{path:?} is not UTF-8; set PIPEWRIGHT_HOME elsewhere"));
    folder.into_os_string().into_string().map_err(unusable)
}
