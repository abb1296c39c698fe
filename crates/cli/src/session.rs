//! One run at the terminal, from reading its pipeline to its summary: what `run` and `resume` share.

use std::sync::Arc;

use pipewright_config::{Selection, SettingPath};
use pipewright_engine::upkeep::UpkeepError;
use pipewright_engine::{Cancel, Controls, Earlier, Hooks, Observer, Run, RunRequest, run_pipeline};
use pipewright_model::{Plan, PlanJob, RunTree};
use pipewright_source::{Diagnostic, Diagnostics, printable};
use pipewright_store::Store;

use crate::debugger::Prompt;
use crate::failure::{Failure, Status};
use crate::invocation::Invocation;
use crate::output::feed::{self, Sink};
use crate::output::{console::Console, json::JsonLines, summary, terminal};
use crate::project::Project;
use crate::{flags, preflight, restart, signals};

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

impl Options {
    fn is_debugged(&self) -> bool {
        self.debug || !self.breaks.is_empty()
    }
}

impl Session<'_> {
    /// Without a `cancel` of the caller's, Ctrl-C is the way to stop it.
    pub fn run(self, cancel: Option<&Cancel>) -> Result<Status, Failure> {
        let Self { mut project, file, store, invocation, earlier, from, options } = self;
        if options.is_debugged() && !terminal::is_interactive() {
            let help = "run without it, and open the failure afterwards with `pipewright shell`";
            return Err(Diagnostic::error("--debug and --break need a terminal").help(help).into());
        }
        project.revision = project.sources.revision_of_run().map_err(Failure::system)?;
        let request = RunRequest {
            dialect: project.dialect(file)?,
            file,
            settings: &project.settings,
            sources: Arc::clone(&project.sources),
            revision: &project.revision,
            store,
            earlier,
            program: std::env::current_exe().map_err(Failure::system)?,
        };
        let mut hooks = TerminalHooks { project: &project, options, invocation, from, cancel };
        let report = run_pipeline(request, &mut hooks)?;
        if let Some(folder) = &project.settings.inputs.artifacts {
            let copied = report.artifacts.export(folder);
            copied.map_err(|error| Failure::system(format!("cannot copy the artifacts: {error}")))?;
        }
        Ok(report.verdict.result.into())
    }
}

struct TerminalHooks<'a> {
    project: &'a Project,
    options: &'a Options,
    invocation: Invocation,
    from: Option<String>,
    cancel: Option<&'a Cancel>,
}

impl Hooks for TerminalHooks<'_> {
    type Error = Failure;

    fn refuse(&mut self, diagnostics: Diagnostics) -> Failure {
        self.project.show(&self.project.without_silenced(diagnostics));
        Failure::already_shown(Status::Invalid)
    }

    fn warn(&mut self, warnings: Diagnostics) {
        self.project.show(&warnings);
    }

    fn admit(&mut self, plan: &Plan, earlier: Option<&RunTree>) -> Result<Controls, Failure> {
        note_unknown_breakpoints(&self.options.breaks, plan);
        let mut controls = Controls::default();
        if let (Some(earlier), Some(pattern)) = (earlier, self.from.take()) {
            controls.restart = Some(restart::at(pattern, plan, earlier)?);
        }
        preflight::admit(plan, self.project)?;
        controls.cancel = match self.cancel {
            Some(given) => given.clone(),
            None => signals::interrupts()?,
        };
        if terminal::is_interactive() {
            controls.asker = Some(Arc::new(terminal::User));
        }
        if self.options.is_debugged() {
            controls.debugger = Some(Arc::new(Prompt::new(self.options.breaks.clone())));
        }
        Ok(controls)
    }

    fn observer(&mut self, run: &Run) -> Observer {
        let sink: Box<dyn Sink> = if self.options.json {
            Box::new(JsonLines::new(run.info()))
        } else {
            Box::new(Console::new(run.cancel().clone()))
        };
        Box::new(move |run, events| feed::follow(run, events, sink))
    }

    fn started(&mut self, run: &Run) {
        self.invocation.remember(run);
    }

    fn finished(&mut self, run: &Run, tree: &RunTree) {
        let summary = summary::of(tree, &run.folder());
        if self.options.json {
            terminal::say(summary.trim_end());
        } else {
            terminal::print(&summary);
        }
    }

    fn cleanup_failed(&mut self, error: UpkeepError) {
        terminal::say(&format!("note: the clean-up is incomplete: {error}"));
    }
}

fn note_unknown_breakpoints(patterns: &[String], plan: &Plan) {
    // A partial plan does not list every step that the run may have.
    if plan.partial {
        return;
    }
    for pattern in patterns {
        if !plan.jobs.iter().any(|job| can_break_in(job, pattern)) {
            let pattern = printable(pattern);
            terminal::say(&format!("note: no step has the name `{pattern}`; --break stops only if that is one's id"));
        }
    }
}

/// Whether a pattern fits the job's name, or the name or the kind of one of its steps.
fn can_break_in(job: &PlanJob, pattern: &str) -> bool {
    Selection::fits(pattern, &[&job.name])
        || job.steps.iter().any(|step| Selection::fits(pattern, &[&step.name, &step.uses]))
}
