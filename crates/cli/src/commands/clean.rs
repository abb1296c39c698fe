//! `pipewright clean`

use std::path::Path;

use pipewright_config::ProjectCache;
use pipewright_engine::upkeep::{self, DiskUsage, Removal};
use pipewright_model::RunId;

use crate::failure::{Failure, Status};
use crate::history::{History, Local};
use crate::output::{counted, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The runs' ids [default: all of this project's]
    runs: Vec<RunId>,
    /// Clean the runs of every project
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    /// Keep the newest N runs
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "runs")]
    keep: usize,
    /// Remove only the failed jobs' folders and the checkpoints, and leave logs and artifacts
    #[arg(long)]
    workspaces: bool,
    /// Remove only the kept downloads and the shared copy of git's history, and with them the checkpoints
    #[arg(long, conflicts_with_all = ["runs", "keep", "workspaces"])]
    caches: bool,
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let history = Local::open()?;
    if arguments.caches { clean_caches(&history, &arguments) } else { clean_runs(history, &arguments) }
}

fn clean_caches(history: &Local, arguments: &Arguments) -> Result<Status, Failure> {
    let home = history.store.home().path();
    let caches =
        if arguments.all { ProjectCache::all(home) } else { vec![ProjectCache::of(home, Path::new(&history.project))] };
    let mut bytes = 0;
    for cache in caches {
        let size = upkeep::size_of(cache.folder());
        if arguments.dry_run || upkeep::remove_cache(&history.store, &cache).map_err(Failure::system)? {
            bytes += size;
        } else {
            terminal::say("A run is using a project's caches, so they stay.");
        }
    }
    terminal::print(&format!("{} caches: {}\n", verb(arguments), pipewright_views::size(bytes)));
    Ok(Status::Success)
}

fn verb(arguments: &Arguments) -> &'static str {
    if arguments.dry_run { "Would remove" } else { "Removed" }
}

fn clean_runs(mut history: Local, arguments: &Arguments) -> Result<Status, Failure> {
    let runs = match &arguments.runs[..] {
        [] => history.runs(arguments.all, u32::MAX)?,
        named => named.iter().map(|id| history.run(Some(*id))).collect::<Result<_, _>>()?,
    };
    let removal = if arguments.workspaces { Removal::Workspaces } else { Removal::Everything };
    let home = history.store.home().clone();
    pipewright_backend::recover_abandoned(home.path());
    let mut usage = DiskUsage::default();
    let mut count = 0;
    let mut bytes = 0;
    let mut status = Status::Success;
    for run in runs.iter().skip(arguments.keep) {
        let id = run.row.info.id;
        let mut folders = Vec::new();
        if removal == Removal::Everything {
            folders.push(home.run(id).path().to_owned());
        }
        folders.extend([home.work(id), home.checkpoints(id)].into_iter().filter(|folder| folder.exists()));
        if folders.is_empty() {
            continue;
        }
        let size: u64 = folders.iter().map(|folder| usage.add(folder)).sum();
        let removed =
            if arguments.dry_run { Ok(!run.in_progress) } else { upkeep::remove(&mut history.store, id, removal) };
        match removed {
            Ok(true) => {
                count += 1;
                bytes += size;
            }
            Ok(false) => terminal::say(&format!("Run {id} is in use, and stays.")),
            Err(error) => status = Failure::system(error).report(),
        }
    }
    let verb = verb(arguments);
    let what = if arguments.workspaces { "the workspaces of " } else { "" };
    terminal::print(&format!("{verb} {what}{}: {}\n", counted(count, "run"), pipewright_views::size(bytes)));
    Ok(status)
}
