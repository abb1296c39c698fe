//! Running a pass's steps, and letting their results count for the job.

use indexmap::IndexMap;
use pipewright_azure_language::Step;
use pipewright_azure_tasks as tasks;
use pipewright_engine::reuse::Recording;
use pipewright_engine::steps::{EarlierResult, Turn, run_step};
use pipewright_engine::{Lease, Node};
use pipewright_model::{Explanation, NodeInfo, NodeKind, Outcome};

use super::failure_state::FailureState;
use super::inputs::LegInputs;
use super::journalled_step::AzureStep;
use super::resume::ResumeAction;
use super::stops::Stops;
use crate::dispatch::{
    DecidedStep, Decision, Dispatcher, JobState, Leg, MachineRequest, Pass, StepContext, StepPerformer, Treatment,
    tolerated, walk_steps,
};

pub struct Steps<'a> {
    pub dispatcher: &'a Dispatcher<'a>,
    pub leg: &'a Leg<'a>,
    pub inputs: &'a LegInputs<'a>,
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
    /// What `pipewright why` shows of the step's condition, if there is anything to say.
    pub condition: Option<Explanation>,
    /// Whether the step goes on after the job is canceled, as one with `condition: always()` does.
    pub outlives_cancel: bool,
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

    fn may_start(&mut self, _position: usize, state: &mut JobState) -> bool {
        self.notice_cancel(state);
        true
    }

    fn overrule(&self, position: usize, treatment: &Treatment<'_>, state: &JobState) -> Option<Decision> {
        if treatment.omitted.is_some() {
            treatment.omitted.clone()
        } else if let Some(ResumeAction::Omit(reason)) = self.resume_actions.get(position) {
            Some(Decision::Omit(reason.to_string()))
        } else if self.stops.grace.is_canceled() {
            Some(Decision::Skip("the job was canceled".into()))
        } else if self.is_machine_lost() && state.status == Outcome::Failed {
            Some(Decision::Skip("its machine is lost".into()))
        } else {
            None
        }
    }

    fn begin(&mut self, decided: &DecidedStep<'_>, context: &StepContext<'_>) -> BegunStep {
        let condition = decided.step.condition.as_ref();
        let needs_explaining = condition.is_some() || decided.decision != Decision::Run;
        BegunStep {
            condition: needs_explaining.then(|| Explanation::Condition(context.explain(condition))),
            outlives_cancel: context.status == Outcome::Canceled || context.outlives_cancel(condition),
        }
    }

    fn perform(&mut self, decided: &DecidedStep<'_>, begun: BegunStep, state: &mut JobState) {
        let turn = match self.resume_actions.get(decided.position) {
            Some(ResumeAction::Carry(record)) => {
                Turn::CarryOver(EarlierResult { node: record.node, record: &**record })
            }
            Some(ResumeAction::Repeat(why)) => {
                Turn::Run { recording: self.recording(decided), why_again: Some(why.clone()) }
            }
            _ => Turn::Run { recording: self.recording(decided), why_again: None },
        };
        let info = node_info(decided.step, &decided.treatment.name);
        run_step(&mut AzureStep { steps: self, decided, begun, state }, self.job_node, info, turn);
    }
}

impl<'a> Steps<'a> {
    fn recording(&self, decided: &DecidedStep<'_>) -> Option<Recording<'a>> {
        self.job_node.run().settings().records_steps().then(|| Recording {
            lease: self.lease,
            inputs: self.inputs.of_step(&self.pass.steps[decided.position]),
            is_deployment: self.pass.hook.is_some(),
        })
    }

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

    /// Ends a step's node, and lets its result count for the job.
    pub(super) fn finish(&self, step: &Step, node: &Node, name: &str, end: &tasks::Ended, state: &mut JobState) {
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
