//! Which jobs, legs and steps the user chose, and which those depend on.

use indexmap::IndexMap;
use pipewright_azure_language::{Action, Job, Legs, Pipeline, Stage, Step, Unit};
use pipewright_config::{Replacement, Selection};
use pipewright_engine::steps::{Omission, StepChoice};

use super::graph::ancestors;
use super::step_names;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Want {
    No,
    /// Its stage waits to be started by hand.
    Manual,
    Chosen,
    /// A chosen job depends on it, so all of it runs.
    Needed,
}

pub struct Choice {
    selection: Selection,
    /// For each job of each stage: whether it is wanted, and the names that it goes by.
    jobs: Vec<Vec<(Want, Vec<String>)>>,
}

fn unit_names(unit: &Unit) -> Vec<&str> {
    [Some(unit.name.as_str()), unit.display_name.as_deref()].into_iter().flatten().collect()
}

fn job_names(stage: &Stage, job: &Job) -> Vec<String> {
    unit_names(&job.unit)
        .into_iter()
        .map(String::from)
        .chain([format!("{}.{}", stage.unit.name, job.unit.name)])
        .collect()
}

fn leg_names(job_names: &[String], leg: &str) -> Vec<String> {
    job_names.iter().flat_map(|job| [format!("{job}.{leg}"), format!("{job} {leg}")]).chain([leg.into()]).collect()
}

fn fits(pattern: &str, names: &[String]) -> bool {
    names.iter().any(|name| Selection::fits(pattern, &[name]))
}

/// Whether a pattern names the job or could name one of its legs.
fn reaches(pattern: &str, job: &Job, names: &[String]) -> bool {
    fits(pattern, names)
        || match &job.legs {
            Legs::One => false,
            Legs::Matrix(legs) => legs.iter().any(|(leg, _)| fits(pattern, &leg_names(names, leg))),
            _ => pattern.rsplit_once('.').is_some_and(|(job, _)| fits(job, names)),
        }
}

impl Choice {
    pub fn new(pipeline: &Pipeline, selection: &Selection) -> Self {
        let want = |stage: &Stage, job: &Job| {
            let names = job_names(stage, job);
            // A display name with a macro in it can only be matched later.
            let has_step = |step: &Step| {
                step.display_name.as_ref().is_some_and(|name| name.contains("$("))
                    || selection.chooses_step(&step_names(step, ""))
            };
            let chosen = selection.chooses_stage(&unit_names(&stage.unit))
                && (selection.jobs.is_empty() || selection.jobs.iter().any(|pattern| reaches(pattern, job, &names)))
                && (selection.steps.is_empty() || job.steps().any(has_step));
            let waits = stage.is_manual && selection.stages.is_empty() && selection.jobs.is_empty();
            (
                if waits {
                    Want::Manual
                } else if chosen {
                    Want::Chosen
                } else {
                    Want::No
                },
                names,
            )
        };
        let jobs =
            pipeline.stages.iter().map(|stage| stage.jobs.iter().map(|job| want(stage, job)).collect()).collect();
        let mut choice = Self { selection: selection.clone(), jobs };
        let chooses =
            [&selection.jobs, &selection.stages, &selection.steps].iter().any(|patterns| !patterns.is_empty());
        if chooses && !selection.no_deps {
            choice.add_dependencies(&pipeline.stages);
        }
        choice
    }

    /// The keys of the jobs that `--no-deps` leaves out, though chosen ones depend on them.
    pub fn left_out_dependencies(&self, pipeline: &Pipeline) -> Vec<String> {
        let with = Self::new(pipeline, &Selection { no_deps: false, ..self.selection.clone() });
        let mut keys = Vec::new();
        for (index, stage) in pipeline.stages.iter().enumerate() {
            let prefix = if pipeline.has_stages { format!("{}.", stage.unit.name) } else { String::new() };
            let left_out =
                |job: &usize| self.omits_job((index, *job)).is_some() && with.omits_job((index, *job)).is_none();
            keys.extend(
                (0..stage.jobs.len()).filter(left_out).map(|job| format!("{prefix}{}", stage.jobs[job].unit.name)),
            );
        }
        keys
    }

    fn add_dependencies(&mut self, stages: &[Stage]) {
        for (index, stage) in stages.iter().enumerate() {
            let chosen: Vec<_> = (0..stage.jobs.len()).filter(|job| self.jobs[index][*job].0 == Want::Chosen).collect();
            for job in chosen.iter().flat_map(|job| ancestors(*job, stage.jobs.len(), |at| &stage.jobs[at].unit)) {
                self.jobs[index][job].0 = Want::Needed;
            }
            for earlier in
                ancestors(index, stages.len(), |at| &stages[at].unit).into_iter().filter(|_| !chosen.is_empty())
            {
                self.jobs[earlier].iter_mut().for_each(|(want, _)| *want = Want::Needed);
            }
        }
    }

    pub fn omits_stage(&self, stage: usize) -> Option<String> {
        (0..self.jobs[stage].len()).map(|job| self.omits_job((stage, job))).collect::<Option<Vec<_>>>()?.pop()
    }

    pub fn omits_job(&self, (stage, job): (usize, usize)) -> Option<String> {
        match self.jobs[stage][job].0 {
            Want::No => Some("not chosen".into()),
            Want::Manual => Some("its stage starts only by hand: choose it with --stage".into()),
            Want::Chosen | Want::Needed => None,
        }
    }

    pub fn omits_leg(
        &self,
        (stage, job): (usize, usize),
        leg: Option<&str>,
        matrix: &IndexMap<String, String>,
    ) -> Option<String> {
        let ((want, names), patterns) = (&self.jobs[stage][job], &self.selection.jobs);
        let names_it =
            |leg| patterns.iter().any(|pattern| fits(pattern, names) || fits(pattern, &leg_names(names, leg)));
        if *want == Want::Chosen && !patterns.is_empty() && leg.is_some_and(|leg| !names_it(leg)) {
            return Some("not chosen".into());
        }
        let values = matrix.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        (!self.selection.chooses_leg(values)).then(|| "not chosen by --matrix".into())
    }

    /// Why the user leaves a step out. A checkout stays among chosen steps, since they need their sources.
    pub fn omits_step(
        &self,
        (stage, job): (usize, usize),
        step: &Step,
        names: &[&str],
        replacement: Option<&Replacement>,
    ) -> Option<Omission> {
        let task = match &step.action {
            Action::Task(task) => Some(&**task),
            _ => None,
        };
        let is_prerequisite = self.jobs[stage][job].0 == Want::Needed || matches!(step.action, Action::Checkout);
        StepChoice { names, task, replacement, is_prerequisite }.omission(&self.selection)
    }

    /// Whether a pattern of `--stage` fits any stage.
    pub fn finds_stage(pipeline: &Pipeline, pattern: &str) -> bool {
        pipeline.stages.iter().any(|stage| Selection::fits(pattern, &unit_names(&stage.unit)))
    }

    /// Whether a pattern of `--job` fits any job or leg.
    pub fn finds_job(pipeline: &Pipeline, pattern: &str) -> bool {
        pipeline.stages.iter().any(|stage| stage.jobs.iter().any(|job| reaches(pattern, job, &job_names(stage, job))))
    }
}
