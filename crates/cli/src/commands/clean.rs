//! `pipewright clean`

use pipewright_engine::upkeep::{self, Removal};
use pipewright_model::RunId;

use crate::failure::{Failure, Status};
use crate::history::{History, Local};
use crate::output::{counted, style, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The runs' ids [default: all of this project's]
    runs: Vec<RunId>,
    /// Clean the runs of every project
    #[arg(long, conflicts_with = "runs")]
    all: bool,
    /// Spare the newest N
    #[arg(long, value_name = "N", default_value_t = 0, conflicts_with = "runs")]
    keep: usize,
    /// Remove only the failed jobs' folders, and leave logs and artifacts
    #[arg(long)]
    workspaces: bool,
    /// Say what would go, and remove nothing
    #[arg(long)]
    dry_run: bool,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let mut history = Local::open()?;
    let runs = match &arguments.runs[..] {
        [] => history.runs(arguments.all, u32::MAX)?,
        named => named.iter().map(|id| history.run(Some(*id))).collect::<Result<_, _>>()?,
    };
    let (part, home) =
        (if arguments.workspaces { Removal::Workspaces } else { Removal::Everything }, history.store.home().clone());
    let (mut count, mut bytes, mut status) = (0, 0, Status::Success);
    for run in runs.iter().skip(arguments.keep) {
        let id = run.row.info.id;
        let record = (part == Removal::Everything).then(|| home.run(id).path().to_owned());
        let folders: Vec<_> = record.into_iter().chain(Some(home.work(id)).filter(|it| it.exists())).collect();
        if folders.is_empty() {
            continue;
        }
        let size: u64 = folders.iter().map(|folder| upkeep::size_of(folder)).sum();
        match if arguments.dry_run { Ok(!run.in_progress) } else { upkeep::remove(&mut history.store, id, part) } {
            Ok(true) => (count, bytes) = (count + 1, bytes + size),
            Ok(false) => terminal::say(&format!("Run {id} is in use, and stays.")),
            Err(error) => status = Failure::system(error).report(),
        }
    }
    let verb = if arguments.dry_run { "Would remove" } else { "Removed" };
    let what = if arguments.workspaces { "the workspaces of " } else { "" };
    terminal::print(&format!("{verb} {what}{}: {}\n", counted(count, "run"), style::size(bytes)));
    Ok(status)
}
