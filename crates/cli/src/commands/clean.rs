//! `pipewright clean`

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
    /// Show what would be removed, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let mut history = Local::open()?;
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
    let verb = if arguments.dry_run { "Would remove" } else { "Removed" };
    let what = if arguments.workspaces { "the workspaces of " } else { "" };
    terminal::print(&format!("{verb} {what}{}: {}\n", counted(count, "run"), pipewright_views::size(bytes)));
    Ok(status)
}
