//! `pipewright run`

use std::path::PathBuf;
use std::sync::Arc;

use pipewright_config::SettingPath;
use pipewright_engine::{Asker, Cancel, Run, RunSetup};
use pipewright_model::{NoteKind, Outcome, RunResult, RunTree};
use pipewright_store::Store;

use crate::failure::{Failure, Status};
use crate::flags::{self, Flags};
use crate::output::feed::{self, Sink};
use crate::output::{console::Console, json::JsonLines, summary, terminal};
use crate::project::Project;
use crate::{preflight, signals};

#[derive(clap::Args)]
pub struct Arguments {
    /// The pipeline [default: the one with a usual name in the repository's root]
    file: Option<PathBuf>,
    /// Copy the run's artifacts to DIR/NAME/…
    #[arg(long, value_name = "DIR", value_parser = flags::path)]
    artifacts: Option<SettingPath>,
    /// Print one event a line on stdout, and everything else on stderr
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

pub fn execute(arguments: Arguments) -> Result<Status, Failure> {
    let (mut project, file) = Project::with_pipeline(arguments.file.as_deref(), arguments.flags, |settings| {
        settings.fetch = true;
        settings.artifacts = arguments.artifacts.or(settings.artifacts.take());
    })?;
    let store = Store::open(&project.home)?;
    project.revision = project.sources.snapshot(None).map_err(Failure::trouble)?.revision.clone();
    let (pipeline, warned) = project.prepare(&file)?;
    preflight::admit(&pipeline.plan(None), &project)?;

    let cancel = Cancel::default();
    signals::cancel_on_interrupt(&cancel).map_err(Failure::trouble)?;
    let run = Run::start(RunSetup {
        store,
        settings: &project.settings,
        sources: Arc::clone(&project.sources),
        file: &file,
        revision: &project.revision,
        asker: terminal::is_attended().then(|| Arc::new(terminal::User) as Arc<dyn Asker>),
        program: std::env::current_exe().map_err(Failure::trouble)?,
        stars: project.dialect(&file)?.stars(),
        cancel: cancel.clone(),
    })?;

    let sink: Box<dyn Sink> =
        if arguments.json { Box::new(JsonLines::new(run.info())) } else { Box::new(Console::new(cancel)) };
    let (events, watched) = (run.subscribe(), run.clone());
    let reader = std::thread::spawn(move || feed::follow(&watched, &events, sink));
    let kept = run.finish(pipeline.run(&run));
    let tree = reader.join().map_err(|_| Failure::trouble("showing the run failed"))?;

    let summary = summary::of(&tree, &run.folder());
    if arguments.json {
        terminal::say(summary.trim_end())
    } else {
        terminal::print(&summary)
    }
    if let Err(error) = run.tidy() {
        terminal::say(&format!("note: earlier runs could not be cleared away: {error}"));
    }
    kept.map_err(Failure::trouble)?;
    if let Some(folder) = &project.settings.artifacts {
        run.artifacts()
            .export(folder)
            .map_err(|error| Failure::trouble(format!("cannot copy the artifacts: {error}")))?;
    }
    Ok(status_of(&tree, project.settings.strict, warned))
}

fn status_of(tree: &RunTree, strict: bool, warned: bool) -> Status {
    let blemished = || {
        warned
            || tree.result == Some(RunResult::Partial)
            || tree.notes_of(NoteKind::Warning).chain(tree.notes_of(NoteKind::Gap)).next().is_some()
            || tree.nodes().iter().any(|node| node.outcome == Some(Outcome::Recorded))
    };
    match tree.result {
        Some(RunResult::Failed | RunResult::Canceled) | None => Status::Failed,
        _ if strict && blemished() => Status::Failed,
        Some(RunResult::Incomplete) => Status::Incomplete,
        Some(RunResult::Succeeded | RunResult::Partial) => Status::Success,
    }
}
