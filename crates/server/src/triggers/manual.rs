//! Runs that somebody asks for.

use indexmap::IndexMap;
use pipewright_model::{NoteKind, Parameter, ParameterKind, RefEvent, RunId};
use schemars::JsonSchema;
use serde::Deserialize;

use super::repository::{Repository, request_for};
use crate::accounts::User;
use crate::error::invalid;
use crate::projects::Pipeline;
use crate::runs::{Request, RunRecord};
use crate::server::Server;
use crate::{Error, Result};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Start {
    /// A branch or tag; the default branch if absent.
    pub branch: Option<String>,
    #[schemars(with = "crate::api::TextMap")]
    pub parameters: IndexMap<String, String>,
    /// The parameters whose values are secret, though the pipeline may not declare them so.
    #[serde(skip)]
    pub secret_parameters: Vec<String>,
}

/// How much of a run is done again.
#[derive(Clone, Copy, PartialEq)]
pub enum Repetition {
    Everything,
    /// The jobs that went wrong, each from its first step, and those that depend on them.
    FailedJobs,
    /// The same jobs, each from the step that went wrong.
    FailedSteps,
}

/// The parameter that takes this value. One that is not declared is refused, since Jenkins would make it a variable.
pub fn declared<'a>(parameters: &'a [Parameter], name: &str, value: &String) -> Result<&'a Parameter> {
    match parameters.iter().find(|parameter| parameter.name.eq_ignore_ascii_case(name)) {
        None => invalid(format!("there is no parameter `{name}` here")),
        Some(Parameter { kind: ParameterKind::Choice(choices), .. }) if !choices.contains(value) => {
            invalid(format!("`{name}` is one of: {}", choices.join(", ")))
        }
        Some(Parameter { kind: ParameterKind::Number, .. }) if !is_number(value) => {
            invalid(format!("`{name}` must be a number"))
        }
        Some(parameter) => Ok(parameter),
    }
}

/// Azure allows commas between the thousands.
fn is_number(text: &str) -> bool {
    text.trim().replace(',', "").parse().is_ok_and(f64::is_finite)
}

impl Repository<'_> {
    /// What the pipeline takes on a branch, as its file says or else as its last run there did.
    pub fn parameters(&self, pipeline: &Pipeline, branch: Option<&str>) -> Result<Vec<Parameter>> {
        let (reference, commit) = self.resolve(branch)?;
        let decision = self.evaluate_triggers(pipeline, reference, commit, RefEvent::Discovery)?;
        let decision = decision.ok_or_else(|| Error::NotFound(format!("`{}` on `{reference}`", pipeline.file)))?;
        let declared = || self.server.database.read(|tables| tables.rules(pipeline.id, reference));
        Ok(decision.rules.map_or_else(declared, Ok)?.parameters)
    }

    pub fn start(&self, pipeline: &Pipeline, start: Start, user: &User) -> Result<RunId> {
        let mut request = self.request(pipeline, start, "Manual")?;
        request.provenance.user = Some(user.name.clone());
        self.server.accept(pipeline.id, &request)
    }

    pub(super) fn request(&self, pipeline: &Pipeline, start: Start, reason: &str) -> Result<Request> {
        let (reference, commit) = self.resolve(start.branch.as_deref())?;
        let mut request = request_for(&self.mirror, reference, commit, reason)?;
        let parameters = self.parameters(pipeline, start.branch.as_deref())?;
        for (name, value) in start.parameters {
            let has_secret_value = start.secret_parameters.contains(&name);
            let Parameter { name, kind, .. } = declared(&parameters, &name, &value)?;
            if *kind == ParameterKind::Secret && value.is_empty() {
                // A form cannot show a secret's default, so an empty field stands for it.
                continue;
            }
            if *kind == ParameterKind::Secret || has_secret_value {
                let sealed = self.server.vault.seal(self.project.id, name, &value)?;
                request.sealed_parameters.push((name.clone(), sealed));
            } else {
                request.parameters.push((name.clone(), value));
            }
        }
        Ok(request)
    }
}

impl Server {
    pub fn start_by_hand(&self, pipeline: &str, start: Start, user: &User) -> Result<RunId> {
        let (project, pipeline) = self.database.read(|tables| tables.pipeline(pipeline))?;
        Repository::fetched(self, project)?.start(&pipeline, start, user)
    }

    /// A new run of the same commit and parameters.
    pub fn run_again(&self, run: RunRecord, repetition: Repetition, user: &User) -> Result<RunId> {
        if run.finished.is_none() {
            return Err(Error::Conflict(format!("run {} has not ended", run.id)));
        }
        run.ensure_whole()?;
        let only_failed = repetition != Repetition::Everything;
        if only_failed && run.request.is_from_fork() {
            return invalid("a fork's run keeps no tools to go on with; run all of it again");
        }
        let mut request = Request {
            repeats: Some(run.id),
            resumes: only_failed.then_some(run.id),
            redoes_whole_jobs: repetition == Repetition::FailedJobs,
            ..run.request
        };
        request.provenance.user = Some(user.name.clone());
        request.quiet_seconds = 0;
        if repetition == Repetition::Everything {
            request.started_stages.clear();
        }
        self.accept(run.pipeline_id, &request)
    }

    /// Starts a stage with `trigger: manual`, in a new attempt that carries the run's other jobs over.
    pub fn start_stage(&self, mut run: RunRecord, stage: &str, user: &User) -> Result<RunId> {
        let tree = self.tree(&run)?;
        if !run.can_start_stages() {
            return Err(Error::Conflict("a stage can be started once the rest of its run has passed".into()));
        }
        if !tree.iter().flat_map(|tree| tree.notes_of(NoteKind::Manual)).any(|(_, name)| name == stage) {
            return Err(Error::NotFound(format!("stage `{stage}` that waits to be started")));
        }
        // A resumed run goes on from the latest attempt, which may have failed jobs that nobody has asked to repeat.
        if let Some(later) = self.files_of(&run).successor() {
            return Err(Error::Conflict(format!("this run has gone on as run {later}; start the stage there")));
        }
        let action = format!("started the stage {stage} of run {} of {}", run.id, run.pipeline);
        self.database.change(|tables| tables.audit(&user.name, &action))?;
        run.request.started_stages.push(stage.into());
        self.run_again(run, Repetition::FailedJobs, user)
    }

    pub(super) fn accept(&self, pipeline: i64, request: &Request) -> Result<RunId> {
        let id = self.database.change(|tables| tables.enqueue(pipeline, request, None))?;
        self.queue_wakeup.notify();
        Ok(id)
    }

    /// Lets a fork's pull request run, at the commit that was held.
    pub fn release(&self, id: RunId, user: &User) -> Result<()> {
        let update = "UPDATE runs SET state = 'queued', detail = ? WHERE id = ? AND state = 'held'";
        self.database.change(|tables| {
            if tables.execute(update, rusqlite::params![format!("approved by {}", user.name), id])? == 0 {
                return Err(Error::Conflict(format!("run {id} is not waiting for approval")));
            }
            tables.audit(&user.name, &format!("let run {id}, from a fork, start"))
        })?;
        self.queue_wakeup.notify();
        Ok(())
    }

    /// Cancels a run, unless it is being canceled already. A second request would end its clean-up.
    pub fn cancel_gently(&self, id: RunId, user: &User) -> Result<()> {
        let reason = format!("canceled by {}", user.name);
        self.database.change(|tables| if tables.run(id)?.stops == 0 { tables.stop(id, &reason) } else { Ok(()) })?;
        self.queue_wakeup.notify();
        Ok(())
    }

    pub fn cancel(&self, id: RunId, user: &User) -> Result<()> {
        self.database.change(|tables| tables.stop(id, &format!("canceled by {}", user.name)))?;
        self.queue_wakeup.notify();
        Ok(())
    }
}
