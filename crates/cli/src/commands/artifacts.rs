//! `pipewright artifacts`

use pipewright_config::{Selection, SettingPath};
use pipewright_engine::{Entry, EntryKind};
use pipewright_model::RunId;
use pipewright_source::{Diagnostic, printable};
use serde_json::{Value, json};

use crate::failure::{Failure, Status};
use crate::flags;
use crate::history::{History, ListedArtifact};
use crate::output::style::{BOLD, DIM, paint};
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
    let mut artifacts = history.artifacts(run)?;
    let names = &arguments.names;
    let matches = |pattern: &String, artifact: &ListedArtifact| Selection::fits(pattern, &[&artifact.name]);
    if let Some(pattern) = names.iter().find(|pattern| !artifacts.iter().any(|artifact| matches(pattern, artifact))) {
        let absent = Diagnostic::error(format!("run {run} has no artifact `{pattern}`"));
        return Err(absent.suggest(pattern, artifacts.iter().map(|artifact| artifact.name.as_str())).into());
    }
    artifacts.retain(|artifact| names.is_empty() || names.iter().any(|pattern| matches(pattern, artifact)));
    for ListedArtifact { name, entries } in &mut artifacts {
        entries.retain(|entry| entry.kind != EntryKind::Folder);
        if let Some(folder) = &arguments.output {
            history.copy_artifact(run, name, folder)?;
        }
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

fn as_json(ListedArtifact { name, entries: files }: &ListedArtifact) -> Value {
    let listed: Value = files.iter().map(|file| json!({"path": file.path, "bytes": file.size})).collect();
    json!({"name": name, "bytes": bytes_of(files), "files": listed})
}

fn as_text(ListedArtifact { name, entries: files }: &ListedArtifact, with_files: bool) -> String {
    let count = counted(files.len(), "file");
    let size = pipewright_views::size(bytes_of(files));
    let mut text = format!("{}  {count}, {size}\n", paint(BOLD, printable(name)));
    if with_files {
        for file in files {
            text += &format!("  {}  {}\n", printable(&file.path), paint(DIM, pipewright_views::size(file.size)));
        }
    }
    text
}
