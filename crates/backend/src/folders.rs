//! A job's folders on this machine.

use std::fs::{self, File};
use std::path::PathBuf;

use pipewright_worker::tree::{self, about};

use crate::slots::MAX_SLOTS;
use crate::{MachineError, Site, locks};

pub struct Folders {
    pub root: String,
    pub tools: String,
    /// Where a sandbox keeps what steps write outside `root`.
    pub layer: PathBuf,
    /// Whether `root` is as an earlier run left it.
    pub reused: bool,
    /// Held for a workspace that stays for the next run.
    kept: Option<File>,
}

impl Folders {
    /// `keep_as` is the pool and the job's key, for a workspace that stays. Runs that overlap get one each.
    pub fn create(site: &Site, number: u32, keep_as: Option<[&str; 2]>) -> Result<Self, MachineError> {
        let own = site.home.join("work").join(site.run.to_string()).join(number.to_string());
        let layer = own.with_extension("layer");
        let (root, kept) = match keep_as {
            None => (own, None),
            Some([pool, key]) => {
                let name = locks::name_for(&[&site.project.to_string_lossy(), pool, key]);
                let copies = site.home.join("workspaces").join(name);
                let busy = || MachineError::Failed(format!("all {MAX_SLOTS} workspaces of `{key}` are in use"));
                let (copy, claim) = locks::first_free(&copies, MAX_SLOTS)?.ok_or_else(busy)?;
                (copies.join(copy.to_string()), Some(claim))
            }
        };
        let reused = kept.is_some() && root.is_dir();
        Ok(Self { root: made(root)?, tools: made(site.home.join("tools"))?, layer, reused, kept })
    }

    pub fn remove(&self) -> Result<(), MachineError> {
        let root = if self.kept.is_some() { Ok(()) } else { tree::remove(self.root.as_ref()) };
        tree::remove(&self.layer).and(root).map_err(|error| MachineError::Failed(format!("cannot remove {error}")))
    }
}

fn made(folder: PathBuf) -> Result<String, MachineError> {
    fs::create_dir_all(&folder).map_err(about(&folder))?;
    let unusable = |path| MachineError::Failed(format!("{path:?} is not UTF-8; set PIPEWRIGHT_HOME elsewhere"));
    folder.into_os_string().into_string().map_err(unusable)
}
