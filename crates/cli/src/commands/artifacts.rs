//! `pipewright artifacts`

use pipewright_config::{Selection, SettingPath};
use pipewright_engine::{Entry, EntryKind};
use pipewright_model::RunId;
use pipewright_source::{Diagnostic, printable};
use serde_json::{Value, json};

use crate::failure::{Failure, Status};
use crate::flags;
use crate::history::History;
use crate::output::style::{self, BOLD, DIM, paint};
use crate::output::{counted, terminal};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run's id [default: this project's latest]
    run: Option<RunId>,
    /// Only these artifacts
    #[arg(long = "name", value_name = "GLOB")]
    names: Vec<String>,
    /// List their files too
    #[arg(long)]
    files: bool,
    /// Copy them to DIR/NAME/…
    #[arg(short, long, value_name = "DIR", value_parser = flags::path)]
    output: Option<SettingPath>,
    /// Print a JSON array
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: crate::history::Source,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    show(&*arguments.source.open()?, &arguments)
}

fn show(history: &dyn History, arguments: &Arguments) -> Result<Status, Failure> {
    let run = history.run(arguments.run)?.row.info.id;
    let (mut artifacts, names) = (history.artifacts(run)?, &arguments.names);
    if let Some(pattern) = names.iter().find(|it| !artifacts.iter().any(|(name, _)| Selection::fits(it, &[name]))) {
        let absent = Diagnostic::error(format!("run {run} has no artifact `{pattern}`"));
        return Err(absent.suggest(pattern, artifacts.iter().map(|(name, _)| name.as_str())).into());
    }
    artifacts.retain(|(name, _)| names.is_empty() || names.iter().any(|pattern| Selection::fits(pattern, &[name])));
    for (name, entries) in &mut artifacts {
        entries.retain(|entry| entry.kind != EntryKind::Folder);
        arguments.output.iter().try_for_each(|folder| history.copy_artifact(run, name, folder))?;
    }
    if arguments.json {
        terminal::print_json(&artifacts.iter().map(as_json).collect());
    } else if artifacts.is_empty() {
        terminal::say(&format!("Run {run} has no artifacts."));
    } else {
        terminal::print(&artifacts.iter().map(|it| as_text(it, arguments.files)).collect::<String>());
    }
    Ok(Status::Success)
}

fn bytes_of(files: &[Entry]) -> u64 {
    files.iter().map(|file| file.size).sum()
}

fn as_json((name, files): &(String, Vec<Entry>)) -> Value {
    let listed: Value = files.iter().map(|file| json!({"path": file.path, "bytes": file.size})).collect();
    json!({"name": name, "bytes": bytes_of(files), "files": listed})
}

fn as_text((name, files): &(String, Vec<Entry>), with_files: bool) -> String {
    let (count, size) = (counted(files.len(), "file"), style::size(bytes_of(files)));
    let line = |file: &Entry| format!("  {}  {}\n", printable(&file.path), paint(DIM, style::size(file.size)));
    let lines: String = files.iter().filter(|_| with_files).map(line).collect();
    format!("{}  {count}, {size}\n{lines}", paint(BOLD, printable(name)))
}
