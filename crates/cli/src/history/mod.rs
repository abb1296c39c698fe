//! Where `runs`, `logs` and `artifacts` get what they show.

mod server;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::Path;

use pipewright_engine::{Artifacts, Entry};
use pipewright_model::{Event, NodeId, RunId};
use pipewright_source::Diagnostic;
use pipewright_store::{RunRow, Store};

use crate::failure::Failure;
use crate::project;
pub use server::Source;

pub struct Listed {
    pub row: RunRow,
    pub in_progress: bool,
    /// Whether it has yet to start, which only a server's run can.
    pub queued: bool,
}

impl Listed {
    pub fn state(&self) -> &'static str {
        match self.row.result {
            Some(result) => result.word(),
            None if self.in_progress && self.queued => "queued",
            None if self.in_progress => "running",
            None => "interrupted",
        }
    }
}

pub trait History {
    /// Newest first, of this project unless `everywhere`.
    fn runs(&self, everywhere: bool, limit: u32) -> Result<Vec<Listed>, Failure>;

    /// With no id, this project's latest.
    fn run(&self, id: Option<RunId>) -> Result<Listed, Failure>;

    /// All but the first `skipped`.
    fn events(&self, run: RunId, skipped: usize) -> Result<Vec<Event>, Failure>;

    /// What a node has printed so far, from `offset` on.
    fn log(&self, run: RunId, node: NodeId, offset: u64) -> io::Result<Box<dyn Read>>;

    /// Each artifact's name and content.
    fn artifacts(&self, run: RunId) -> Result<Vec<(String, Vec<Entry>)>, Failure>;

    /// Copies an artifact to a folder of its name under `to`.
    fn copy_artifact(&self, run: RunId, name: &str, to: &Path) -> Result<(), Failure>;
}

/// The state folder's.
pub struct Local {
    pub store: Store,
    project: String,
}

impl Local {
    pub fn open() -> Result<Self, Failure> {
        let project = project::locate(None)?.0.root().to_string_lossy().into_owned();
        Ok(Self { store: Store::open(&project::state_folder()?)?, project })
    }

    fn listed(&self, row: RunRow) -> Result<Listed, Failure> {
        let in_progress = row.result.is_none() && self.store.home().run(row.info.id).is_in_progress();
        // It may have ended in good order since its row was read.
        let again = if row.result.is_none() && !in_progress { self.store.run(row.info.id)? } else { None };
        Ok(Listed { row: again.unwrap_or(row), in_progress, queued: false })
    }

    fn artifacts_of(&self, run: RunId) -> Artifacts {
        Artifacts::at(self.store.home().run(run).artifacts())
    }
}

impl History for Local {
    fn runs(&self, everywhere: bool, limit: u32) -> Result<Vec<Listed>, Failure> {
        let rows = self.store.latest_runs((!everywhere).then_some(&self.project), limit)?;
        rows.into_iter().map(|row| self.listed(row)).collect()
    }

    fn run(&self, id: Option<RunId>) -> Result<Listed, Failure> {
        let (row, absent) = match id {
            Some(id) => (self.store.run(id)?, format!("there is no run {id}")),
            None => (self.store.latest_runs(Some(&self.project), 1)?.pop(), format!("{} has no runs", self.project)),
        };
        self.listed(row.ok_or_else(|| Diagnostic::error(absent).help("`pipewright runs --all` lists those there are"))?)
    }

    fn events(&self, run: RunId, skipped: usize) -> Result<Vec<Event>, Failure> {
        Ok(self.store.events_after(run, skipped, u32::MAX)?)
    }

    fn log(&self, run: RunId, node: NodeId, offset: u64) -> io::Result<Box<dyn Read>> {
        match File::open(self.store.home().run(run).log(node)) {
            Ok(mut file) => file.seek(SeekFrom::Start(offset)).map(|_| Box::new(file) as _),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Box::new(io::empty())),
            Err(error) => Err(error),
        }
    }

    fn artifacts(&self, run: RunId) -> Result<Vec<(String, Vec<Entry>)>, Failure> {
        let artifacts = self.artifacts_of(run);
        let listed = |name: String| artifacts.entries(&name).map(|entries| (name, entries)).map_err(Failure::system);
        artifacts.list().map_err(Failure::system)?.into_iter().map(listed).collect()
    }

    fn copy_artifact(&self, run: RunId, name: &str, to: &Path) -> Result<(), Failure> {
        let copied = self.artifacts_of(run).export_one(name, to);
        copied.map_err(|error| Failure::system(format!("cannot copy the artifact `{name}`: {error}")))
    }
}
