//! Azure's side of the step layer: running one step or restoring it, and its record in the journal.

use pipewright_azure_tasks as tasks;
use pipewright_engine::Node;
use pipewright_engine::steps::JournalledStep;
use pipewright_model::{Explanation, Outcome};

use super::record::{Before, Record, StepRecord};
use super::resume::{ResumeAction, went_wrong};
use super::step::{BegunStep, Steps, ended};
use crate::dispatch::{DecidedStep, Decision, JobState, tolerated};
use crate::variables::Content;
use crate::why;

pub struct AzureStep<'a> {
    pub steps: &'a Steps<'a>,
    pub decided: &'a DecidedStep<'a>,
    pub begun: BegunStep,
    pub state: &'a mut JobState,
}

pub struct StepEnd {
    ended: tasks::Ended,
    record: StepRecord,
}

impl<'a> JournalledStep for AzureStep<'a> {
    type Record = &'a StepRecord;
    type End = StepEnd;

    fn restore(&mut self, record: &StepRecord, node: &Node) -> StepEnd {
        record.apply(self.decided.position, self.steps.job_node, self.state);
        // A resumed run has the earlier one's number already.
        if !node.run().is_resumed()
            && let Some(number) = record.variables().iter().find(|variable| &*variable.name == "Build.BuildNumber")
            && let Content::Text(number) = &number.content
        {
            super::name_build(number, self.steps.dispatcher, node.run());
        }
        let reason = record.reason.clone().unwrap_or_default();
        StepEnd { ended: ended(record.outcome, reason), record: record.done_by(node) }
    }

    fn run(&mut self, node: &Node) -> StepEnd {
        let DecidedStep { position, step, .. } = self.decided;
        if let Some(condition) = self.begun.condition.take() {
            node.explain(condition);
        }
        if let Some(ResumeAction::Omit(_)) = self.steps.resume_actions.get(*position) {
            node.forbid_reuse("a resumed run left it out");
        }
        let before = Before::of(self.state);
        let mut ended = self.carry_out_decision(node);
        if let Some(post_job) = ended.post_job.take() {
            self.state.post_jobs.push((*position, post_job));
        }
        let mut record = StepRecord::new(step, *position, node, &before, self.state);
        // A step that a cancel has kept from starting is still to be done.
        record.outcome = match self.state.status {
            Outcome::Canceled => Outcome::Canceled,
            _ => tolerated(ended.outcome, step.continue_on_error),
        };
        record.reason.clone_from(&ended.reason);
        if !record.variables().is_empty() {
            let assignments = record.variables().iter().map(why::assignment);
            node.explain(Explanation::Variables(assignments.collect()));
        }
        StepEnd { ended, record }
    }

    fn has_passed(&self, end: &StepEnd) -> bool {
        !went_wrong(end.record.outcome) && !self.steps.failure.has_failed(self.state)
    }

    fn journal(&mut self, end: &StepEnd, _node: &Node) {
        Record::Step(end.record.clone().into()).write(self.steps.job_node);
    }

    fn finish(&mut self, end: &StepEnd, node: &Node) {
        self.steps.finish(self.decided.step, node, &self.decided.treatment.name, &end.ended, self.state);
    }
}

impl AzureStep<'_> {
    fn carry_out_decision(&mut self, node: &Node) -> tasks::Ended {
        let Steps { lease, failure, job_node, stops, .. } = self.steps;
        let decision = &self.decided.decision;
        if let Decision::Depend(_) = decision {
            return ended(Outcome::Unavailable, "it reads an output of a job that could not run here");
        }
        if let Some(outcome) = decision.outcome() {
            return ended(outcome, decision.reason().unwrap_or_default());
        }
        if let Some(lease) = lease {
            failure.save_workspace(self.state, lease, job_node, &stops.grace);
        }
        let cancel = if self.begun.outlives_cancel { &stops.grace } else { &stops.job };
        self.steps.run_debuggable(self.decided, node, cancel, self.state)
    }
}
