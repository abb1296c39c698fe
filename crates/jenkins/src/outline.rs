//! What a dry run writes down.

use std::collections::HashSet;

use indexmap::IndexMap;
use pipewright_model::{Placement, Plan, PlanJob, PlanStep, Prediction, Support};
use pipewright_source::Span;

use crate::jobs::ROOT;
use crate::scope::Scope;

#[derive(Default)]
pub struct Outline {
    /// Each with the index of the job around it. The first is the root.
    pub jobs: Vec<(usize, PlanJob)>,
    /// The first reason why there may be more to the run.
    pub doubt: Option<String>,
}

pub fn new_job(id: &str, name: &str, span: Option<Span>) -> PlanJob {
    PlanJob {
        id: id.into(),
        name: name.into(),
        stage: None,
        depends_on: vec![],
        pool: None,
        placement: Placement::Agentless,
        container: None,
        matrix: IndexMap::new(),
        verdict: Prediction::Run,
        span,
        steps: vec![],
    }
}

impl Outline {
    pub fn add_root(&mut self, span: Span) {
        self.jobs.push((0, new_job(ROOT, ROOT, Some(span))));
    }

    pub fn add_job(
        &mut self,
        around: &Scope,
        id: &str,
        name: &str,
        depends_on: Vec<String>,
        span: Option<Span>,
    ) -> usize {
        let parent = around.job.index;
        let matrix = self.job(parent).matrix.clone();
        self.jobs
            .push((parent, PlanJob { depends_on, matrix, verdict: around.verdict.clone(), ..new_job(id, name, span) }));
        self.place(self.jobs.len() - 1, around);
        self.jobs.len() - 1
    }

    pub fn job(&mut self, index: usize) -> &mut PlanJob {
        &mut self.jobs[index].1
    }

    /// A job is shown on the first machine and in the first container that it uses.
    pub fn place(&mut self, index: usize, scope: &Scope) {
        let job = self.job(index);
        if let (Placement::Agentless, Some(agent)) = (&job.placement, &scope.agent) {
            (job.placement, job.pool) = (agent.placement.clone(), agent.label.clone());
        }
        job.container = job.container.take().or_else(|| scope.image.clone());
    }

    pub fn doubt(&mut self, why: &str, at: Option<&Span>) {
        self.doubt.get_or_insert_with(|| at.map_or_else(|| why.into(), |at| format!("{}: {why}", at.location())));
    }

    /// A partial plan also lists the missing steps that the dry run did not get to.
    pub fn add_unreached(&mut self, missing: Vec<(String, Span)>) {
        let mut listed: HashSet<String> =
            self.jobs.iter().flat_map(|(_, job)| &job.steps).map(|step| step.uses.clone()).collect();
        for (name, span) in missing {
            if self.doubt.is_some() && listed.insert(name.clone()) {
                let verdict = Prediction::Depend("the dry run did not reach it".into());
                let step = PlanStep {
                    name: name.clone(),
                    uses: name,
                    support: Support::Missing,
                    verdict,
                    span: Some(span),
                    inputs: IndexMap::new(),
                };
                self.job(0).steps.push(step);
            }
        }
    }

    pub fn into_plan(self) -> Plan {
        let jobs = self.jobs.into_iter().map(|(_, job)| job).filter(|job| job.id != ROOT || !job.steps.is_empty());
        Plan { partial: self.doubt.is_some(), partial_reason: self.doubt, trigger: None, jobs: jobs.collect() }
    }
}
