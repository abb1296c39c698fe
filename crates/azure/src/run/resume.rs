//! A job's earlier attempt, and what is taken over from it where it is not known what its steps read.

use std::collections::HashSet;

use pipewright_azure_language::{HookKind, Step};
use pipewright_config::Selection;
use pipewright_engine::reuse::{StartingPoint, Trace};
use pipewright_engine::{Earlier, Recalled, Run, Workspace};
use pipewright_model::{NoteKind, Outcome};

use super::alignment;
use super::record::{Identity, JOBS, JobRecord, Record, StepRecord};
use super::withdrawal::belongs_to;
use crate::dispatch::{Leg, step_names};

const STARTS_AFTER_IT: &str = "the resumed run starts after it";

/// What becomes of one step.
#[derive(Clone)]
pub enum ResumeAction {
    Run,
    /// It runs, although it has run before. This holds the reason.
    Repeat(String),
    Carry(Box<StepRecord>),
    Omit(&'static str),
}

impl ResumeAction {
    pub fn runs(&self) -> bool {
        matches!(self, Self::Run | Self::Repeat(_))
    }

    /// A skipped step is decided again, and a login runs again because the job's end has undone it.
    pub fn carrying(record: &StepRecord) -> Self {
        if record.outcome == Outcome::Skipped || record.is_undone {
            Self::Run
        } else {
            Self::Carry(record.clone().into())
        }
    }
}

/// A job's last attempt.
#[derive(Default)]
pub struct Attempt {
    ended: Option<JobRecord>,
    /// The records of its steps, up to and including the first that went wrong.
    pub steps: Vec<StepRecord>,
    pub workspace: Option<Workspace>,
    disturbed: bool,
}

#[derive(Default)]
pub struct Resumption {
    /// There is one action for each step, through all passes in order. Steps beyond the end of the list run.
    pub resume_actions: Vec<ResumeAction>,
    pub starting_point: Option<StartingPoint>,
    /// The earlier end of a job that passed and of which nothing runs.
    pub whole: Option<JobRecord>,
    /// Why the job must not start.
    pub refusal: Option<String>,
    /// What the user is told about how the job is resumed.
    pub notices: Vec<String>,
}

impl Resumption {
    /// How many steps there are up to and including the last that is carried over.
    pub fn carried_count(&self) -> usize {
        self.resume_actions
            .iter()
            .rposition(|action| matches!(action, ResumeAction::Carry(_)))
            .map_or(0, |last| last + 1)
    }
}

pub fn went_wrong(outcome: Outcome) -> bool {
    matches!(outcome, Outcome::Failed | Outcome::Canceled | Outcome::Unavailable)
}

pub fn steps_of<'a>(leg: &'a Leg<'_>) -> Vec<&'a Step> {
    leg.passes.iter().flat_map(|pass| &pass.steps).map(|step| &**step).collect()
}

/// The steps that run if none fails. A deployment's hook for a failure is its last.
pub fn due_steps<'a>(leg: &'a Leg<'_>) -> Vec<&'a Step> {
    let passes = leg.passes.iter().filter(|pass| pass.hook != Some(HookKind::Failure));
    passes.flat_map(|pass| &pass.steps).map(|step| &**step).collect()
}

impl Attempt {
    /// The attempt in the run that `run` goes on from.
    pub fn of(job: &str, run: &Run) -> Self {
        Self::from_records(run.recall(&JOBS.about(job)))
    }

    pub fn in_run(earlier: &Earlier, job: &str, run: &Run) -> Self {
        Self::from_records(run.recall_in(earlier, &JOBS.about(job)))
    }

    fn from_records(records: Vec<Recalled<Record>>) -> Self {
        let mut attempt = Self::default();
        for record in records {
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

    /// The trace of each step, if all have one.
    pub fn traces(&self, run: &Run) -> Option<Vec<Trace>> {
        self.steps.iter().map(|record| run.trace_of(record.node)).collect()
    }

    /// For each step, the position of its record.
    pub fn align(&self, steps: &[&Step]) -> Vec<Option<usize>> {
        let recorded: Vec<_> = self.steps.iter().map(|record| record.identity.clone()).collect();
        let current: Vec<_> = steps.iter().map(|step| Identity::of(step)).collect();
        alignment::align(&recorded, &current)
    }

    /// Carries over a job that passed. None of its steps runs, not even one that was added since.
    pub fn carried_whole(&self, leg: &Leg<'_>) -> Resumption {
        let carried = |at: Option<usize>| {
            at.map_or(ResumeAction::Omit(STARTS_AFTER_IT), |at| ResumeAction::Carry(self.steps[at].clone().into()))
        };
        let resume_actions = self.align(&steps_of(leg)).into_iter().map(carried).collect();
        let notice = self.differs_from(leg).then(|| "the job was edited since it passed; --from runs it again".into());
        Resumption {
            resume_actions,
            whole: self.ended.clone(),
            notices: Vec::from_iter(notice),
            ..Resumption::default()
        }
    }

    /// Whether the job's steps are not those that ran.
    fn differs_from(&self, leg: &Leg<'_>) -> bool {
        let ran: HashSet<_> = self.steps.iter().map(|record| record.identity.digest).collect();
        due_steps(leg).into_iter().any(|step| !ran.contains(&Identity::of(step).digest))
    }

    pub fn resume(&self, leg: &Leg<'_>, from: Option<&str>) -> Resumption {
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
            _ if position >= failure => ResumeAction::Omit(STARTS_AFTER_IT),
            Some(record) => {
                let action = ResumeAction::carrying(record);
                if !action.runs() && record.identity.digest != Identity::of(steps[position]).digest {
                    let name = &record.identity.name;
                    notices.push(format!("`{name}` was edited since it passed; --from runs it again"));
                }
                action
            }
            None => ResumeAction::Run,
        };
        let resume_actions = records.into_iter().take(start).enumerate().map(resume_action).collect();
        let starting_point = self.workspace.clone().map(StartingPoint::as_left);
        Resumption { resume_actions, starting_point, notices, ..Resumption::default() }
    }
}

/// Under `--no-deps`, takes what the jobs in `needed` would have given from the last run in which they all passed.
pub fn borrow(needed: &[String], run: &Run) {
    let passed_in = |earlier: &Earlier, job: &String| {
        let mut legs = earlier.journal.subjects(&JOBS).into_iter().filter(|key| belongs_to(key, job));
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
