//! Deciding what a job takes over from an earlier run, though its steps may have been edited since.

use std::collections::HashSet;

use pipewright_azure_language::{HookKind, Step};
use pipewright_config::Selection;
use pipewright_engine::{Earlier, Run, Workspace};
use pipewright_model::{NoteKind, Outcome};

use super::alignment;
use super::record::{Identity, JOBS, JobRecord, Record, StepRecord};
use crate::dispatch::{Leg, step_names};

/// What becomes of one step.
#[derive(Clone)]
pub enum ResumeAction {
    Run,
    Carry(Box<StepRecord>),
    /// It lies between the failure and the step that `--from` names.
    Omit,
}

impl ResumeAction {
    pub fn runs(&self) -> bool {
        matches!(self, Self::Run)
    }
}

/// A job's last attempt.
#[derive(Default)]
pub struct Attempt {
    ended: Option<JobRecord>,
    /// The records of its steps, up to and including the first that went wrong.
    steps: Vec<StepRecord>,
    workspace: Option<Workspace>,
    disturbed: bool,
}

#[derive(Default)]
pub struct Resumption {
    /// There is one action for each step, through all passes in order. Steps beyond the end of the list run.
    pub resume_actions: Vec<ResumeAction>,
    pub workspace: Option<Workspace>,
    /// Whether the job passed, so that nothing of it runs.
    pub is_whole: bool,
    /// What the user is told about how the job is resumed.
    pub notices: Vec<String>,
}

fn went_wrong(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Failed | Outcome::Canceled | Outcome::Unavailable)
}

fn steps_of<'a>(leg: &'a Leg<'_>) -> Vec<&'a Step> {
    leg.passes.iter().flat_map(|pass| &pass.steps).map(|step| &**step).collect()
}

impl Attempt {
    pub fn of(job: &str, run: &Run) -> Self {
        let mut attempt = Self::default();
        for record in run.recall(&JOBS.about(job)) {
            let has_failed = attempt.steps.last().is_some_and(|step| went_wrong(step.outcome));
            match record.value {
                Record::Began => attempt = Self::default(),
                Record::Machine(workspace) if !has_failed => attempt.workspace = Some(workspace),
                Record::Step(step) if !has_failed => attempt.steps.push(*step),
                Record::Disturbed => attempt.disturbed = true,
                Record::Ended(ended) => attempt.ended = Some(ended),
                Record::Machine(_) | Record::Step(_) => {}
            }
        }
        attempt
    }

    pub fn passed(&self) -> Option<&JobRecord> {
        self.ended.as_ref().filter(|ended| !went_wrong(ended.outcome))
    }

    /// For each step, the position of its record.
    fn align(&self, steps: &[&Step]) -> Vec<Option<usize>> {
        let recorded: Vec<_> = self.steps.iter().map(|record| record.identity.clone()).collect();
        let current: Vec<_> = steps.iter().map(|step| Identity::of(step)).collect();
        alignment::align(&recorded, &current)
    }

    /// Carries over a job that passed. None of its steps runs, not even one that was added since.
    pub fn carried_whole(&self, leg: &Leg<'_>) -> Resumption {
        let carried =
            |at: Option<usize>| at.map_or(ResumeAction::Omit, |at| ResumeAction::Carry(self.steps[at].clone().into()));
        let resume_actions = self.align(&steps_of(leg)).into_iter().map(carried).collect();
        let notice = self.differs_from(leg).then(|| "the job was edited since it passed; --from runs it again".into());
        Resumption { resume_actions, workspace: None, is_whole: true, notices: notice.into_iter().collect() }
    }

    /// Whether the job's steps are not those that ran.
    fn differs_from(&self, leg: &Leg<'_>) -> bool {
        let ran: HashSet<_> = self.steps.iter().map(|record| record.identity.digest).collect();
        let due = leg.passes.iter().filter(|pass| pass.hook != Some(HookKind::Failure));
        due.flat_map(|pass| &pass.steps).any(|step| !ran.contains(&Identity::of(step).digest))
    }

    pub fn resume(self, leg: &Leg<'_>, from: Option<&str>) -> Resumption {
        let steps = steps_of(leg);
        if self.workspace.as_ref().is_some_and(|workspace| !workspace.still_exists()) {
            let notices = vec!["its workspace is gone, so the job starts from its first step".into()];
            return Resumption { notices, ..Resumption::default() };
        }
        let records: Vec<_> = self.align(&steps).into_iter().map(|at| at.map(|at| &self.steps[at])).collect();
        let passed = |record: &Option<&StepRecord>| record.is_some_and(|it| !went_wrong(it.outcome));
        let failure = records.iter().rposition(passed).map_or(0, |last| last + 1);
        let variables = leg.variables.expanded();
        let is_named = |step: &Step, pattern| {
            let shown = variables.public(step.display_name.as_deref().unwrap_or_default());
            Selection::fits(pattern, &step_names(step, shown.trim()))
        };
        let start = from.and_then(|pattern| steps.iter().position(|step| is_named(step, pattern))).unwrap_or(failure);
        let mut notices = Vec::new();
        if start < failure {
            notices.push("files are as they were at the failure: what the steps up to it changed is not undone".into());
        }
        if self.disturbed {
            notices.push("files are as the steps after the failure left them, since no copy could be made".into());
        }
        let resume_action = |(position, record): (usize, Option<&StepRecord>)| match record {
            _ if position >= failure => ResumeAction::Omit,
            Some(record) if record.outcome != Outcome::Skipped && !record.is_undone => {
                if record.identity.digest != Identity::of(steps[position]).digest {
                    let name = &record.identity.name;
                    notices.push(format!("`{name}` was edited since it passed; --from runs it again"));
                }
                ResumeAction::Carry(record.clone().into())
            }
            _ => ResumeAction::Run,
        };
        let resume_actions = records.into_iter().take(start).enumerate().map(resume_action).collect();
        Resumption { resume_actions, workspace: self.workspace, is_whole: false, notices }
    }
}

/// Under `--no-deps`, takes what the jobs in `needed` would have given from the last run in which they all passed.
pub fn borrow(needed: &[String], run: &Run) {
    let passed_in = |earlier: &Earlier, job: &String| {
        let leg_prefix = format!("{job}.");
        let mut legs =
            earlier.journal.subjects(&JOBS).into_iter().filter(|key| key == job || key.starts_with(&leg_prefix));
        legs.any(|leg| {
            let last = earlier.journal.recall(&JOBS.about(leg), run.settings()).pop().map(|last| last.value);
            matches!(last, Some(Record::Ended(ended)) if !went_wrong(ended.outcome))
        })
    };
    // A job that a condition skipped leaves nothing, so a run that has only some of them is the next best.
    let found = run.borrow(|earlier| needed.iter().all(|job| passed_in(earlier, job))).and_then(|found| match found {
        Some(id) => Ok(Some(id)),
        None => run.borrow(|earlier| needed.iter().any(|job| passed_in(earlier, job))),
    });
    let text = match found {
        Ok(Some(id)) => format!("artifacts, outputs and the build id come from run {id}"),
        Ok(None) => format!("no earlier run has the artifacts and outputs of {}", needed.join(", ")),
        Err(error) => return run.note(NoteKind::Warning, &format!("nothing is taken from an earlier run: {error}")),
    };
    run.note(NoteKind::Notice, &text);
}
