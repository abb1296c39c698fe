//! One run at the terminal, from reading its pipeline to its summary: what `run` and `resume` share.

use std::collections::BTreeSet;
use std::sync::Arc;

use pipewright_config::{Selection, SettingPath};
use pipewright_engine::{Asker, Cancel, Earlier, Restart, Run, RunSetup};
use pipewright_model::{NodeKind, NoteKind, Outcome, Plan, RunResult, RunTree};
use pipewright_source::{Diagnostic, printable};
use pipewright_store::Store;

use crate::commands::is_named;
use crate::debugger::Prompt;
use crate::failure::{Failure, Status};
use crate::invocation::Invocation;
use crate::output::feed::{self, Sink};
use crate::output::{console::Console, json::JsonLines, summary, terminal};
use crate::project::Project;
use crate::{flags, preflight, signals};

#[derive(clap::Args)]
pub struct Options {
    /// Copy the run's artifacts to DIR/NAME/…
    #[arg(long, value_name = "DIR", value_parser = flags::path)]
    pub artifacts: Option<SettingPath>,
    /// Print one event a line on stdout, and everything else on stderr
    #[arg(long)]
    json: bool,
    /// Open a shell where a step fails; then retry it, skip it or abort
    #[arg(long)]
    debug: bool,
    /// Like --debug, and stop before this step too
    #[arg(long = "break", value_name = "STEP")]
    breaks: Vec<String>,
}

pub struct Session<'a> {
    pub project: Project,
    pub file: &'a str,
    pub store: Store,
    pub invocation: Invocation,
    pub earlier: Option<Earlier>,
    /// The step from which `earlier` goes on.
    pub from: Option<String>,
    pub options: &'a Options,
}

impl Session<'_> {
    /// Without a `cancel` of the caller's, Ctrl-C is the way to stop it.
    pub fn run(self, cancel: Option<&Cancel>) -> Result<Status, Failure> {
        let Self { mut project, file, store, invocation, mut earlier, from, options } = self;
        let is_debugged = options.debug || !options.breaks.is_empty();
        if is_debugged && !terminal::is_attended() {
            let help = "run without it, and open the failure afterwards with `pipewright shell`";
            return Err(Diagnostic::error("--debug and --break need a terminal").help(help).into());
        }
        project.revision = project.sources.revision_of_run().map_err(Failure::system)?;
        let (pipeline, warned) = project.prepare(file)?;
        let plan = pipeline.plan(None);
        for pattern in options.breaks.iter().filter(|it| !plan.partial && !has_place(&plan, it)) {
            terminal::say(&format!(
                "note: no step has the name `{}`; --break stops only if that is one's id",
                printable(pattern)
            ));
        }
        if let Some((earlier, pattern)) = earlier.as_mut().zip(from) {
            earlier.restart = Some(restart(pattern, &plan, &earlier.tree)?);
        }
        preflight::admit(&plan, &project)?;

        let cancel = cancel.map_or_else(signals::interrupts, |given| Ok(given.clone()))?;
        let run = Run::start(RunSetup {
            store,
            settings: &project.settings,
            sources: Arc::clone(&project.sources),
            file,
            revision: &project.revision,
            asker: terminal::is_attended().then(|| Arc::new(terminal::User) as Arc<dyn Asker>),
            program: std::env::current_exe().map_err(Failure::system)?,
            mask_text: project.dialect(file)?.mask_text(),
            cancel: cancel.clone(),
        })?;
        if is_debugged {
            run.debug_with(Arc::new(Prompt::new(options.breaks.clone())));
        }

        let sink: Box<dyn Sink> =
            if options.json { Box::new(JsonLines::new(run.info())) } else { Box::new(Console::new(cancel)) };
        let (events, watched) = (run.subscribe(), run.clone());
        let reader = std::thread::spawn(move || feed::follow(&watched, &events, sink));
        run.check_secrets();
        let resumed = earlier.map_or(Ok(()), |earlier| run.resume(earlier));
        invocation.remember(&run);
        let kept = run.finish(if resumed.is_ok() { pipeline.run(&run) } else { RunResult::Failed });
        let tree = reader.join().map_err(|_| Failure::system("showing the run failed"))?;

        let summary = summary::of(&tree, &run.folder());
        if options.json {
            terminal::say(summary.trim_end())
        } else {
            terminal::print(&summary)
        }
        if let Err(error) = run.tidy() {
            terminal::say(&format!("note: not everything could be cleared away: {error}"));
        }
        resumed.map_err(Failure::system)?;
        kept.map_err(Failure::system)?;
        if let Some(folder) = &project.settings.artifacts {
            let copied = run.artifacts().export(folder);
            copied.map_err(|error| Failure::system(format!("cannot copy the artifacts: {error}")))?;
        }
        Ok(status_of(&tree, project.settings.strict, warned))
    }
}

fn jobs_with_step(plan: &Plan, pattern: &str) -> BTreeSet<String> {
    let fits = |step: &pipewright_model::PlanStep| Selection::fits(pattern, &[&step.name]);
    plan.jobs.iter().filter(|job| job.steps.iter().any(fits)).map(|job| job.id.clone()).collect()
}

/// Whether a pattern fits a step's name, its kind, or a stage.
fn has_place(plan: &Plan, pattern: &str) -> bool {
    plan.jobs.iter().any(|job| {
        let steps = job.steps.iter().flat_map(|step| [step.name.as_str(), &step.uses]);
        Selection::fits(pattern, &steps.chain([job.name.as_str()]).collect::<Vec<_>>())
    })
}

fn no_step(plan: &Plan, pattern: &str) -> Failure {
    let names = plan.jobs.iter().flat_map(|job| &job.steps).map(|step| step.name.as_str());
    Diagnostic::error(format!("there is no step `{pattern}`")).suggest(pattern, names).into()
}

/// `--from` is about the jobs that did not pass, unless only others have such a step.
fn restart(pattern: String, plan: &Plan, earlier: &RunTree) -> Result<Restart, Failure> {
    let named = earlier.nodes().iter().filter(|node| is_named(node, &pattern));
    let mut jobs = jobs_with_step(plan, &pattern);
    jobs.extend(named.filter_map(|node| earlier.job_of(node.id)).map(|job| job.info.key.to_string()));
    let failed = earlier.of_kind(NodeKind::Job).filter(|job| job.went_wrong() && jobs.contains(job.info.key.as_str()));
    let failed: BTreeSet<_> = failed.map(|job| job.info.key.to_string()).collect();
    match (jobs.is_empty(), failed.is_empty()) {
        (true, _) => Err(no_step(plan, &pattern)),
        (_, true) => Ok(Restart { pattern, jobs }),
        (_, false) => Ok(Restart { pattern, jobs: failed }),
    }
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
