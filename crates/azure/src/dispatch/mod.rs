//! The walk through stages, jobs and legs that a run, a plan and a test share. It decides; a [`Performer`] acts.

mod choice;
mod conditions;
pub mod graph;
mod legs;
mod machine;
mod scope;
mod state;
mod step_loop;
mod steps;

use std::collections::HashMap;
use std::sync::OnceLock;

use indexmap::IndexMap;
use parking_lot::Mutex;
use pipewright_azure_language::Stage;
use pipewright_engine::Run;
use pipewright_model::Outcome;

pub use choice::Choice;
pub use conditions::{Decision, StepContext, result_name};
pub use legs::Leg;
pub use machine::Placing;
pub use state::{JobState, tolerated};
pub use step_loop::{DecidedStep, StepPerformer, walk_steps};
pub use steps::{Pass, Treatment, step_names};

use crate::variables::{Variable, Variables};
use crate::{Prepared, predefined};
use scope::Scope;

/// How a stage, job or leg ended, as those after it see it.
#[derive(Clone, Debug)]
pub struct Ended {
    pub outcome: Outcome,
    /// By the names that `dependencies.JOB.outputs` has for them. Nothing if they cannot be known.
    pub outputs: Option<IndexMap<String, Variable>>,
    /// Whether only a run can tell that it starts at all.
    pub uncertain: bool,
    /// Whether it failed before it could start, which `failed()` does not count.
    pub abandoned: bool,
    /// The keys of its legs.
    pub keys: Vec<String>,
    /// A stage's jobs.
    pub jobs: Vec<Ended>,
}

impl Ended {
    pub fn new(outcome: Outcome) -> Self {
        let outputs = (outcome != Outcome::Unavailable).then(IndexMap::new);
        Self { outcome, outputs, uncertain: false, abandoned: false, keys: Vec::new(), jobs: Vec::new() }
    }

    /// The whole that has these parts, each with the prefix of its outputs.
    fn of_parts<'a>(parts: impl Iterator<Item = (Option<&'a str>, &'a Ended)>) -> Self {
        let mut whole = Self::new(Outcome::Omitted);
        for (prefix, part) in parts {
            whole.outcome = whole.outcome.worse(part.outcome);
            whole.uncertain |= part.uncertain;
            whole.abandoned |= part.abandoned;
            whole.keys.extend(part.keys.iter().cloned());
            whole.outputs = whole.outputs.zip(part.outputs.as_ref()).map(|(mut all, own)| {
                let name = |name: &String| prefix.map_or_else(|| name.clone(), |prefix| format!("{prefix}.{name}"));
                all.extend(own.iter().map(|(key, variable)| (name(key), variable.clone())));
                all
            });
        }
        whole
    }
}

/// What is done with each decision.
pub trait Performer: Sync {
    /// What the legs of a stage belong to.
    type Stage: Sync;

    fn begin_stage(&self, stage: &Stage, name: &str) -> Self::Stage;

    fn end_stage(&self, stage: Self::Stage, outcome: Outcome, decision: &Decision);

    /// Called for every leg, whatever its decision.
    fn leg(&self, stage: &Self::Stage, leg: Leg<'_>) -> Ended;

    /// Whether a limit has been passed, so that the remaining jobs are not worth deciding.
    fn is_full(&self) -> bool {
        false
    }
}

pub struct Dispatcher<'a> {
    pub prepared: &'a Prepared<'a>,
    /// Nothing in a plan.
    run: Option<&'a Run>,
    /// What the pipeline's own variables are laid over.
    base: Mutex<Variables>,
    counters: Mutex<HashMap<String, i64>>,
    stages: Vec<OnceLock<Ended>>,
}

impl<'a> Dispatcher<'a> {
    pub fn new(prepared: &'a Prepared<'a>, run: Option<&'a Run>) -> Self {
        let mut base = predefined::at_queue_time(prepared.request, run.map(Run::build));
        let revision = prepared.request.revision;
        let schedule =
            prepared.pipeline.triggers.schedule_for(&revision.reference).filter(|_| revision.reason == "Schedule");
        if let Some(name) = schedule.and_then(|schedule| schedule.display_name.as_ref()) {
            base.predefine_default("Build.CronSchedule.DisplayName", name.value.clone());
        }
        let stages = prepared.pipeline.stages.iter().map(|_| OnceLock::new()).collect();
        Self { prepared, run, base: Mutex::new(base), counters: Mutex::default(), stages }
    }

    /// The variables of the pipeline as a whole.
    pub fn root_variables(&self) -> Variables {
        Scope::of_pipeline(self).variables(&[]).0
    }

    /// Gives the jobs that start from now on another `Build.BuildNumber`.
    pub fn set_build_number(&self, number: &str) {
        self.base.lock().predefine("Build.BuildNumber", number);
    }

    pub fn walk(&self, performer: &impl Performer) -> Outcome {
        let units: Vec<_> = self.prepared.pipeline.stages.iter().map(|stage| &stage.unit).collect();
        graph::in_dependency_order(&units, &self.stages, self.run.is_some(), |index| self.stage(index, performer));
        self.stages.iter().filter_map(OnceLock::get).fold(Outcome::Omitted, |worst, stage| worst.worse(stage.outcome))
    }

    fn stage<P: Performer>(&self, index: usize, performer: &P) -> Ended {
        let stage = &self.prepared.pipeline.stages[index];
        let scope = Scope::of_stage(self, index);
        let (variables, _) = scope.variables(&[]);
        let decision = match self.prepared.choice.omits_stage(index) {
            Some(reason) => Decision::Omit(reason),
            None => scope.decide(&variables),
        };
        let name =
            stage.unit.display_name.as_ref().map_or(stage.unit.name.clone(), |it| variables.expanded().public(it));
        let reasoning = scope.explain(&variables);
        let handle = performer.begin_stage(stage, &name);
        let ended: Vec<_> = stage.jobs.iter().map(|_| OnceLock::new()).collect();
        let units: Vec<_> = stage.jobs.iter().map(|job| &job.unit).collect();
        graph::in_dependency_order(&units, &ended, self.run.is_some(), |job| {
            if performer.is_full() {
                return Ended::new(Outcome::Omitted);
            }
            let scope = Scope::of_job(self, index, job, &ended);
            self.job(&legs::Fan::new(&scope, &stage.jobs[job], &decision, &reasoning), |leg| {
                performer.leg(&handle, leg)
            })
        });
        let jobs: Vec<_> = ended.into_iter().filter_map(OnceLock::into_inner).collect();
        let mut whole = Ended::of_parts(units.iter().map(|unit| Some(unit.name.as_str())).zip(&jobs));
        if jobs.is_empty() {
            whole.outcome = decision.outcome().unwrap_or(Outcome::Succeeded);
        }
        performer.end_stage(handle, whole.outcome, &decision);
        Ended { jobs, ..whole }
    }

    fn job(&self, fan: &legs::Fan<'_>, perform: impl Fn(Leg<'_>) -> Ended + Sync) -> Ended {
        let at_once = if self.run.is_some() { fan.at_once } else { 1 };
        let ended = graph::each_of(fan.count(), at_once, |index| {
            let leg = fan.leg(index);
            let (key, decision) = (leg.key.clone(), leg.decision.clone());
            let (uncertain, abandoned) =
                (matches!(decision, Decision::Depend(_)), matches!(decision, Decision::Fault(_)));
            Ended { keys: vec![key], uncertain, abandoned, ..perform(leg) }
        });
        Ended::of_parts(ended.iter().enumerate().map(|(index, leg)| (fan.name(index), leg)))
    }
}
