//! `pipewright report`

use std::path::PathBuf;

use pipewright_model::RunId;

use crate::failure::{Failure, Status};
use crate::history::{History, Local};
use crate::output::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id [default: this project's latest]
    run: Option<RunId>,
    /// Where to write the page, or `-` for stdout [default: report.html in the run's folder]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let history = Local::open()?;
    let row = history.run(arguments.run)?.row;
    let store = &history.store;
    let folder = store.home().run(row.info.id);
    let page = pipewright_views::report(&store.tree(row.info)?, &folder)
        .map_err(|error| Failure::system(format!("cannot read the run's logs: {error}")))?;
    let path = arguments.output.unwrap_or_else(|| folder.path().join("report.html"));
    if path.as_os_str() == "-" {
        terminal::print(&page);
    } else {
        std::fs::write(&path, page)
            .map_err(|error| Failure::system(format!("cannot write {}: {error}", path.display())))?;
        terminal::print(&format!("{}\n", path.display()));
    }
    Ok(Status::Success)
}
