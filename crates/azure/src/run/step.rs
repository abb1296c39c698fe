//! Running a pass's steps: their nodes, their results and their records in the journal.

use indexmap::IndexMap;
use pipewright_azure_language::Step;
use pipewright_azure_tasks as tasks;
use pipewright_engine::{Lease, Node};
use pipewright_model::{Explanation, NodeInfo, NodeKind, Outcome};

use super::failure_state::FailureState;
use super::record::{Before, Record, StepRecord};
use super::resume::ResumeAction;
use super::stops::Stops;
use crate::dispatch::{
    DecidedStep, Decision, Dispatcher, JobState, Leg, MachineRequest, Pass, StepContext, StepPerformer, Treatment,
    tolerated, walk_steps,
};
use crate::why;

pub struct Steps<'a> {
    pub dispatcher: &'a Dispatcher<'a>,
    pub leg: &'a Leg<'a>,
    pub pass: &'a Pass<'a>,
    pub machine_request: &'a MachineRequest,
    pub job_node: &'a Node,
    pub lease: Option<&'a Lease>,
    pub stops: &'a Stops,
    /// What becomes of the first steps, in a resumed run.
    pub resume_actions: &'a [ResumeAction],
    pub failure: &'a FailureState,
}

pub struct BegunStep {
    node: Node,
    /// Whether the step goes on after the job is canceled, as one with `condition: always()` does.
    outlives_cancel: bool,
}

/// An empty reason counts as none.
pub fn ended(outcome: Outcome, reason: impl Into<String>) -> tasks::Ended {
    tasks::Ended { outcome, reason: Some(reason.into()).filter(|reason| !reason.is_empty()), post_job: None }
}

/// The value of an input, whose name ignores case.
pub fn input<'a>(inputs: &'a IndexMap<String, String>, name: &str) -> &'a str {
    inputs.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
}

fn node_info(step: &Step, name: &str) -> NodeInfo<String> {
    NodeInfo::new(NodeKind::Step, step.name.as_deref().unwrap_or(name), name).at(step.origin.span.location())
}

pub fn skip_all(dispatcher: &Dispatcher<'_>, leg: &Leg<'_>, pass: &Pass<'_>, job: &Node, reason: &str) {
    for step in &pass.steps {
        let name = Treatment::of(step, leg, &leg.variables.expanded(), dispatcher.prepared).name;
        job.begin(node_info(step, &name)).finish(Outcome::Skipped, Some(reason));
    }
}

impl StepPerformer for Steps<'_> {
    type Begun = BegunStep;

    fn takes_turn(&mut self, position: usize, state: &mut JobState) -> bool {
        self.notice_cancel(state);
        let Some(ResumeAction::Carry(record)) = self.resume_actions.get(position) else { return true };
        self.carry_over(position, record, state);
        false
    }

    fn overrule(&self, position: usize, treatment: &Treatment<'_>, state: &JobState) -> Option<Decision> {
        if treatment.omitted.is_some() {
            treatment.omitted.clone()
        } else if matches!(self.resume_actions.get(position), Some(ResumeAction::Omit)) {
            Some(Decision::Omit("the resumed run starts after it".into()))
        } else if self.stops.grace.is_canceled() {
            Some(Decision::Skip("the job was canceled".into()))
        } else if self.is_machine_lost() && state.status == Outcome::Failed {
            Some(Decision::Skip("its machine is lost".into()))
        } else {
            None
        }
    }

    fn begin(&mut self, decided: &DecidedStep<'_>, context: &StepContext<'_>) -> BegunStep {
        let node = self.job_node.begin(node_info(decided.step, &decided.treatment.name));
        let condition = decided.step.condition.as_ref();
        if condition.is_some() || decided.decision != Decision::Run {
            node.explain(Explanation::Condition(context.explain(condition)));
        }
        let outlives_cancel = context.status == Outcome::Canceled || context.outlives_cancel(condition);
        BegunStep { node, outlives_cancel }
    }

    fn perform(&mut self, decided: &DecidedStep<'_>, begun: BegunStep, state: &mut JobState) {
        let DecidedStep { position, step, treatment, decision } = decided;
        let before = Before::of(state);
        let mut end = match (decision, decision.outcome()) {
            (Decision::Depend(_), _) => {
                ended(Outcome::Unavailable, "it reads an output of a job that could not run here")
            }
            (_, Some(outcome)) => ended(outcome, decision.reason().unwrap_or_default()),
            (_, None) => {
                if let Some(lease) = self.lease {
                    self.failure.save_workspace(state, lease, self.job_node, &self.stops.grace);
                }
                let cancel = if begun.outlives_cancel { &self.stops.grace } else { &self.stops.job };
                self.run_debuggable(decided, &begun.node, cancel, state)
            }
        };
        if let Some(post_job) = end.post_job.take() {
            state.post_jobs.push((*position, post_job));
        }
        let record = StepRecord::new(step, *position, &begun.node, &before, state);
        self.write_record(record, step, &begun.node, &end, state);
        self.finish(step, &begun.node, &treatment.name, end, state);
    }
}

impl Steps<'_> {
    pub fn run(&mut self, state: &mut JobState) {
        let is_carried_over = self.lease.is_none()
            && self.resume_actions.len() >= self.pass.steps.len()
            && !self.resume_actions.iter().any(ResumeAction::runs);
        if !is_carried_over {
            self.run_pre_jobs(state);
        }
        walk_steps(self.dispatcher.prepared, self.leg, self.pass, state, self);
        if !is_carried_over {
            self.run_post_jobs(state);
        }
    }

    pub(super) fn display_name(&self, step: &Step, state: &JobState) -> String {
        Treatment::of(step, self.leg, &state.variables.expanded(), self.dispatcher.prepared).name
    }

    pub(super) fn is_machine_lost(&self) -> bool {
        self.lease.is_some_and(|lease| lease.is_lost())
    }

    pub(super) fn notice_cancel(&self, state: &mut JobState) {
        if self.stops.job.is_canceled() {
            state.worsen(Outcome::Canceled, || self.stops.reason(self.leg));
        }
    }

    /// Gives a step the result, the log and the variables that it had in the run that is resumed.
    fn carry_over(&self, position: usize, record: &StepRecord, state: &mut JobState) {
        let step = &self.pass.steps[position];
        let name = self.display_name(step, state);
        let node = self.job_node.begin(self.job_node.run().carried(node_info(step, &name), record.node));
        node.copy_results_of(record.node);
        record.apply(position, self.job_node, state);
        Record::Step(record.done_by(&node).into()).write(self.job_node);
        self.finish(step, &node, &name, ended(record.outcome, record.reason.clone().unwrap_or_default()), state);
    }

    fn write_record(&self, mut record: StepRecord, step: &Step, node: &Node, end: &tasks::Ended, state: &JobState) {
        if !record.variables().is_empty() {
            let assignments = record.variables().iter().map(why::assignment);
            node.explain(Explanation::Variables(assignments.collect()));
        }
        // A step that a cancel has kept from starting is still to be done.
        record.outcome = match state.status {
            Outcome::Canceled => Outcome::Canceled,
            _ => tolerated(end.outcome, step.continue_on_error),
        };
        record.reason.clone_from(&end.reason);
        Record::Step(record.into()).write(self.job_node);
    }

    /// Ends a step's node, and lets its result count for the job.
    pub(super) fn finish(&self, step: &Step, node: &Node, name: &str, end: tasks::Ended, state: &mut JobState) {
        let is_fault = end.outcome == Outcome::Failed && self.is_machine_lost();
        if is_fault {
            self.failure.machine_lost(state);
        }
        let outcome = tolerated(end.outcome, step.continue_on_error && !is_fault);
        state.worsen(outcome, || match (outcome, &end.reason) {
            (Outcome::Canceled, _) => self.stops.reason(self.leg),
            (_, Some(reason)) => format!("{name}: {reason}"),
            (_, None) => name.into(),
        });
        node.finish(outcome, end.reason.as_deref());
    }
}
