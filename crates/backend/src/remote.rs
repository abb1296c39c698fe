//! A job's folder on another machine. Nothing stays there: the folder of a job that has failed is copied back into the
//! state folder, and sent out again, to the same path, for a shell or a resumed run.

use std::fs;
use std::io;
use std::mem::discriminant;
use std::path::{Path, PathBuf};

use pipewright_config::Pool;
use pipewright_model::Backend;
use pipewright_remote::{Allocation, Pod, Remote, Request, unique_name};
use pipewright_worker::tree::{self, about};
use pipewright_worker::{Cancel, EntryKind, WalkOptions, Worker};

use crate::folders::{Workspace, copy_beside};
use crate::{Common, JobRequest, MachineError, Progress};

pub struct Elsewhere {
    pub root: String,
    pub tools: String,
    /// Where a job on this machine would have its sandbox's changes. The copy lies beside it, as that job's would.
    pub layer: PathBuf,
    is_restored: bool,
    limit_mib: u32,
    _allocation: Option<Allocation>,
}

/// An earlier run's workspace, unless it is gone and `backend` could not have its path anyway.
pub fn usable<'a>(earlier: Option<&'a Workspace>, backend: &Backend) -> Result<Option<&'a Workspace>, MachineError> {
    let kind = |backend: &Backend| backend.is_remote().then(|| discriminant(backend));
    match earlier.filter(|earlier| kind(&earlier.backend) != kind(backend)) {
        Some(other) if other.still_exists() => Err(cannot_move(other, backend)),
        Some(_) => Ok(None),
        None => Ok(earlier),
    }
}

fn cannot_move(Workspace { root, backend: from, .. }: &Workspace, to: &Backend) -> MachineError {
    let fix = format!("go on with `{from}`, or start a new run");
    MachineError::Failed(format!("the job's folder was {root} on `{from}`, and cannot be the same on `{to}`; {fix}"))
}

/// The host that the workspace was on, if the pool still has a slot on it.
pub fn earlier_host<'a>(pool: &'a Pool, workspace: &Workspace) -> Option<&'a str> {
    let Backend::Ssh(earlier) = &workspace.backend else { return None };
    // The first slots go round the hosts once.
    pool.hosts.keys().take(pool.slots()?).find(|host| *host == earlier).map(String::as_str)
}

impl Elsewhere {
    /// `number` counts the run's machines.
    pub fn start(
        backend: &Backend,
        Common { settings, site, .. }: &Common,
        number: u32,
        job: &JobRequest<'_>,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<(Worker, Self, Option<Pod>), MachineError> {
        let layer = match job.workspace {
            Some(earlier) if earlier.layer.starts_with(&site.home) => earlier.layer.clone(),
            _ => site.home.join("work").join(site.run.to_string()).join(format!("{number}.layer")),
        };
        let earlier_name = job.workspace.and_then(|earlier| Path::new(&earlier.root).file_name()?.to_str());
        let request = Request {
            settings: &settings.machines,
            needs: job.needs,
            folder: &earlier_name.map_or_else(unique_name, String::from),
            program: &site.program,
            holds_secret: job.holds_secret,
            cancel,
        };
        let started = pipewright_remote::start(backend, &request, &mut |reason| progress(Progress::Waiting(reason)));
        let Remote { worker, root, tools, pod, allocation } =
            started.map_err(|error| error.reworded(|why| format!("cannot get a machine from `{backend}`: {why}")))?;
        let (is_restored, limit_mib) = (job.workspace.is_some(), settings.machines.copy_back_mib());
        let there = Self { root, tools, layer, is_restored, limit_mib, _allocation: allocation };
        match job.workspace {
            Some(earlier) if earlier.root == there.root => there.send_copy(&worker, cancel)?,
            Some(earlier) if there.has_copy() => return Err(cannot_move(earlier, backend)),
            _ => {}
        }
        Ok((worker, there, pod))
    }

    fn copy(&self) -> PathBuf {
        copy_beside(&self.layer)
    }

    pub fn has_copy(&self) -> bool {
        self.copy().exists()
    }

    pub fn discard_copy(&self) -> io::Result<()> {
        tree::remove(&self.copy())
    }

    fn send_copy(&self, worker: &Worker, cancel: &Cancel) -> Result<(), MachineError> {
        // A supervisor that was killed has left the folder as it was.
        worker.remove(vec![self.root.clone()])?;
        worker.create_folders(vec![self.root.clone()])?;
        if self.has_copy() {
            // `send_tree` would have the machine keep the files for later jobs.
            let mut upload = worker.unpack(&self.root, cancel)?;
            let packed = tree::pack(&self.copy(), None, &mut upload);
            upload.finish(packed)?;
        }
        Ok(())
    }

    /// Replaces the copy. The new one appears whole or not at all.
    pub fn copy_back(&self, worker: &Worker, cancel: &Cancel) -> Result<(), MachineError> {
        let bytes: u64 = worker.walk(&self.root, WalkOptions::default())?.iter().map(|entry| entry.size).sum();
        let (mib, limit) = (bytes.div_ceil(1 << 20), self.limit_mib);
        if mib > limit.into() || limit == 0 {
            return Err(MachineError::Failed(format!("it has {mib} MiB, and `machines.copy-back-mib` is {limit}")));
        }
        let draft = self.layer.with_extension("saving");
        let fetch = || {
            tree::remove(&draft)?;
            worker.fetch_tree(&self.root, None, &draft, cancel)?;
            self.discard_copy()?;
            Ok(fs::rename(&draft, self.copy()).map_err(about(&draft))?)
        };
        fetch().inspect_err(|_| drop(tree::remove(&draft)))
    }

    /// `paths` lie in the job's folder. In the copy, each is removed, or replaced if it is a file now.
    pub fn amend(&self, worker: &Worker, paths: &[String]) -> Result<(), MachineError> {
        let copy = self.copy();
        // No link of the job's may lead the way on this machine.
        let is_direct = |path: &Path| path.parent().is_some_and(|at| at.canonicalize().is_ok_and(|real| real == at));
        let inside = paths.iter().filter_map(|path| path.strip_prefix(&self.root)?.strip_prefix('/'));
        let mut files = Vec::new();
        for path in inside.filter(|path| copy.join(path).starts_with(&copy) && is_direct(&copy.join(path))) {
            tree::remove(&copy.join(path))?;
            if worker.stat(&format!("{}/{path}", self.root), false)?.is_some_and(|it| it.kind == EntryKind::File) {
                files.push(path.to_string());
            }
        }
        if !files.is_empty() {
            worker.fetch_tree(&self.root, Some(files), &copy, &Cancel::default())?;
        }
        Ok(())
    }

    /// With `keep`, there is a copy afterwards, unless the machine is lost or the run is canceled.
    pub fn release(&self, worker: &Worker, keep: bool, cancel: &Cancel) -> Result<(), MachineError> {
        if !keep {
            self.discard_copy()?;
            // The earlier run's folder goes with the last of its jobs'.
            let _ = self.layer.parent().filter(|_| self.is_restored).map(fs::remove_dir);
        } else if !self.has_copy() && !worker.is_lost() && !cancel.is_canceled() && self.limit_mib > 0 {
            let copied = worker.end_processes().map_err(Into::into).and_then(|()| self.copy_back(worker, cancel));
            copied.map_err(|error| error.reworded(|why| format!("the workspace is not kept: {why}")))?;
        }
        Ok(())
    }
}
