//! Removing what earlier runs have left. Nothing here touches a run that is in progress, or that a resumed run or a
//! shell is using.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use pipewright_config::HistorySettings;
use pipewright_model::{RunId, RunInfo, now_millis};
use pipewright_store::{Store, StoreError};
use pipewright_worker::tree;

const DAY_MILLIS: i64 = 24 * 3600 * 1000;

#[derive(Debug, thiserror::Error)]
pub enum UpkeepError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error("cannot remove {0}")]
    Removal(#[from] io::Error),
    #[error(transparent)]
    LastJob(pipewright_backend::MachineError),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Workspaces,
    Everything,
}

/// The bytes of all files below `folder`. What cannot be read counts for nothing.
pub fn size_of(folder: &Path) -> u64 {
    let entries = walkdir::WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).filter(|found| found.is_file()).map(|file| file.len()).sum()
}

/// Says whether the run was free to be removed.
pub fn remove(store: &mut Store, run: RunId, part: Part) -> Result<bool, UpkeepError> {
    let folder = store.home().run(run);
    if folder.is_in_progress() {
        return Ok(false);
    }
    let Some(_held) = folder.hold()? else { return Ok(false) };
    tree::remove(&store.home().work(run))?;
    if part == Part::Everything {
        // The row goes last, so that a removal that is cut short is taken up again.
        tree::remove(folder.path())?;
        store.forget(run)?;
    }
    Ok(true)
}

/// Applies the limits after `latest` has ended, which itself stays.
pub(crate) fn limit_runs(store: &mut Store, latest: &RunInfo, limits: &HistorySettings) -> Result<(), UpkeepError> {
    for run in store.unmeasured_runs()? {
        let folder = store.home().run(run);
        if run == latest.id || !folder.is_in_progress() {
            store.set_size(run, size_of(folder.path()))?;
        }
    }
    let mut runs = store.runs_beyond(latest.into(), limits.keep_runs.get())?;
    runs.extend(store.runs_over(u64::from(limits.max_mib) << 20)?);
    remove_each(store, runs, Part::Everything)
}

pub(crate) fn limit_workspaces(store: &mut Store, latest: RunId, limits: &HistorySettings) -> Result<(), UpkeepError> {
    let runs = surplus_workspaces(store, latest, limits)?;
    remove_each(store, runs, Part::Workspaces)
}

/// One run that cannot be removed stops no other.
fn remove_each(store: &mut Store, runs: Vec<RunId>, part: Part) -> Result<(), UpkeepError> {
    runs.into_iter().map(|run| remove(store, run, part).map(drop)).fold(Ok(()), Result::and)
}

fn surplus_workspaces(store: &Store, latest: RunId, limits: &HistorySettings) -> Result<Vec<RunId>, StoreError> {
    let mut runs = store.home().runs_with_workspaces();
    runs.retain(|run| *run == latest || !store.home().run(*run).is_in_progress());
    runs.sort_unstable_by(|a, b| b.cmp(a));
    let oldest = now_millis() - i64::from(limits.workspace_days) * DAY_MILLIS;
    let (mut kept, mut surplus) = (HashMap::<_, u32>::new(), Vec::new());
    for row in runs.into_iter().filter_map(|run| store.run(run).transpose()) {
        let row = row?;
        let count = kept.entry((row.info.project, row.info.file)).or_default();
        *count += 1;
        if *count > limits.keep_workspaces || row.finished.unwrap_or(row.info.started) < oldest {
            surplus.push(row.info.id);
        }
    }
    Ok(surplus)
}
