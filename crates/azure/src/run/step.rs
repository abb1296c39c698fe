//! The course of a job's steps: conditions, time limits, retries and results. [`Steps::perform`] alone does their work.

use std::time::Duration;

use indexmap::IndexMap;
use pipewright_azure_language::{Action, Step};
use pipewright_azure_tasks::{self as tasks, TaskCall};
use pipewright_backend::Purpose;
use pipewright_engine::{Cancel, Lease, Node, Target};
use pipewright_model::{Explanation, NodeInfo, NodeKind, NoteKind, Outcome};

use super::job::{Stops, Trouble};
use super::record::{Before, Record, StepRecord};
use super::resume::ResumeAction;
use super::state::JobState;
use super::task::StepRun;
use super::{agentless, checkout};
use crate::dispatch::{Decision, Dispatcher, Leg, Pass, Placing, StepContext, Treatment};
use crate::why;

pub struct Steps<'a> {
    pub dispatcher: &'a Dispatcher<'a>,
    pub leg: &'a Leg<'a>,
    pub pass: &'a Pass<'a>,
    pub placing: &'a Placing,
    /// The job's.
    pub node: &'a Node,
    pub lease: Option<&'a Lease>,
    pub stops: &'a Stops,
    /// What becomes of the first steps, in a resumed run.
    pub resume_actions: &'a [ResumeAction],
    pub trouble: &'a Trouble,
}

pub fn ended(outcome: Outcome, reason: impl Into<String>) -> tasks::Ended {
    tasks::Ended { outcome, reason: Some(reason.into()).filter(|reason| !reason.is_empty()), post_job: None }
}

fn info(step: &Step, name: &str) -> NodeInfo<String> {
    NodeInfo::new(NodeKind::Step, step.name.as_deref().unwrap_or(name), name).at(step.origin.span.location())
}

fn tolerated(step: &Step, outcome: Outcome) -> Outcome {
    if outcome == Outcome::Failed && step.continue_on_error { Outcome::Partial } else { outcome }
}

pub fn skip_all(dispatcher: &Dispatcher<'_>, leg: &Leg<'_>, pass: &Pass<'_>, job: &Node, reason: &str) {
    for step in &pass.steps {
        let name = Treatment::of(step, leg, &leg.variables.expanded(), dispatcher.prepared).name;
        job.begin(info(step, &name)).finish(Outcome::Skipped, Some(reason));
    }
}

impl Steps<'_> {
    pub fn run(&self, state: &mut JobState) {
        let is_all_done =
            self.resume_actions.len() >= self.pass.steps.len() && !self.resume_actions.iter().any(ResumeAction::runs);
        (0..self.pass.steps.len())
            .filter(|_| self.lease.is_some() || !is_all_done)
            .for_each(|position| self.pre_job(position, state));
        for (position, step) in self.pass.steps.iter().enumerate() {
            self.notice_cancel(state);
            match self.resume_actions.get(position) {
                Some(ResumeAction::Carry(record)) => self.carry(position, step, record, state),
                _ => self.step(position, step, state),
            }
        }
        match self.lease {
            Some(lease) if !state.post_jobs.is_empty() => lease.also_in_preserved(|| self.post_jobs(state)),
            None if !is_all_done => self.post_jobs(state),
            _ => {}
        }
    }

    fn carry(&self, position: usize, step: &Step, record: &StepRecord, state: &mut JobState) {
        let name = Treatment::of(step, self.leg, &state.variables.expanded(), self.dispatcher.prepared).name;
        let node = self.node.begin(self.node.run().carried(info(step, &name), record.node));
        node.copy_results_of(record.node);
        record.apply(position, self.node, state);
        Record::Step(record.done_by(&node).into()).write(self.node);
        self.finish(step, &node, &name, ended(record.outcome, record.reason.clone().unwrap_or_default()), state);
    }

    fn post_jobs(&self, state: &mut JobState) {
        while let Some((position, post_job)) = state.post_jobs.pop() {
            self.notice_cancel(state);
            let step = &self.pass.steps[position];
            let name = Treatment::of(step, self.leg, &state.variables.expanded(), self.dispatcher.prepared).name;
            let (node, name) = self.begin_part("Post-job", step, &name);
            let end = if post_job.always || matches!(state.status, Outcome::Succeeded | Outcome::Partial) {
                let cancel = if post_job.always { &self.stops.grace } else { &self.stops.job };
                self.attempt(position, &node, cancel, state, |run| tasks::run_post_job(&post_job, run))
            } else {
                ended(Outcome::Skipped, "the job did not succeed")
            };
            // The parts that always run are those that sign out and remove secret files.
            if let Some(lease) = self.lease
                && post_job.always
                && matches!(end.outcome, Outcome::Failed | Outcome::Canceled)
            {
                lease.warn_of_credentials(&format!("`{name}` did not succeed"));
            }
            self.finish(step, &node, &name, end, state);
        }
    }

    fn begin_part(&self, part: &str, step: &Step, name: &str) -> (Node, String) {
        let name = format!("{part}: {name}");
        (self.node.begin(NodeInfo::new(NodeKind::Step, &name, &name).at(step.origin.span.location())), name)
    }

    /// Only a task's package can have a part that runs before the job's first step.
    fn pre_job(&self, position: usize, state: &mut JobState) {
        let (step, settings) = (&self.pass.steps[position], self.node.run().settings());
        if !step.enabled || settings.tasks.is_empty() && settings.steps.is_empty() {
            return;
        }
        let treatment = Treatment::of(step, self.leg, &state.variables.expanded(), self.dispatcher.prepared);
        let Treatment { uses, replacement, .. } = treatment;
        let Some(package) = tasks::pre_job_package(uses, replacement).filter(|_| treatment.omitted.is_none()) else {
            return;
        };
        let (node, name) = self.begin_part("Pre-job", step, &treatment.name);
        let mut end = self.attempt(position, &node, &self.stops.job, state, |run| match run.inputs(&treatment) {
            Ok(inputs) => tasks::run_pre_job(&TaskCall { uses, inputs: &inputs, replacement }, package, run),
            Err(fault) => ended(Outcome::Failed, fault),
        });
        state.post_jobs.extend(end.post_job.take().map(|post_job| (position, post_job)));
        self.finish(step, &node, &name, end, state);
    }

    fn is_lost(&self) -> bool {
        self.lease.is_some_and(|lease| lease.is_lost())
    }

    fn notice_cancel(&self, state: &mut JobState) {
        if self.stops.job.is_canceled() {
            state.worsen(Outcome::Canceled, || self.stops.reason(self.leg));
        }
    }

    fn step(&self, position: usize, step: &Step, state: &mut JobState) {
        let variables = state.variables.expanded();
        let treatment = Treatment::of(step, self.leg, &variables, self.dispatcher.prepared);
        let (node, before) = (self.node.begin(info(step, &treatment.name)), Before::of(state));
        let context = StepContext { variables: &variables, status: state.status, may_be_set: false };
        let decision = match &treatment.omitted {
            _ if !step.enabled => Decision::Skip("it is not enabled".into()),
            Some(reason) => Decision::Omit(reason.clone()),
            None if matches!(self.resume_actions.get(position), Some(ResumeAction::Omit)) => {
                Decision::Omit("the resumed run starts after it".into())
            }
            None if self.stops.grace.is_canceled() => Decision::Skip("the job was canceled".into()),
            None if self.is_lost() && state.status == Outcome::Failed => Decision::Skip("its machine is lost".into()),
            None => match context.decide(step.condition.as_ref()) {
                Decision::Depend(_) => {
                    Decision::Unavailable("it reads an output of a job that could not run here".into())
                }
                decision => decision,
            },
        };
        if step.condition.is_some() || decision != Decision::Run {
            node.explain(Explanation::Condition(context.explain(step.condition.as_ref())));
        }
        let outlives = state.status == Outcome::Canceled || context.outlives_cancel(step.condition.as_ref());
        let mut end = match decision.outcome() {
            Some(outcome) => ended(outcome, decision.reason().unwrap_or_default()),
            None => {
                self.trouble.before_a_step(state, self.lease, self.node, &self.stops.grace);
                let cancel = if outlives { &self.stops.grace } else { &self.stops.job };
                self.attended(position, &treatment, &node, state, |state| {
                    self.with_retries(position, &treatment, &node, cancel, state)
                })
            }
        };
        state.post_jobs.extend(end.post_job.take().map(|post_job| (position, post_job)));
        let mut record = StepRecord::new(step, position, &node, &before, state);
        if !record.variables().is_empty() {
            let set = record.variables().iter().map(why::assignment);
            node.explain(Explanation::Variables(set.collect()));
        }
        // A step that a cancel has kept from starting is still to be done.
        let outcome = if state.status == Outcome::Canceled { state.status } else { tolerated(step, end.outcome) };
        (record.outcome, record.reason) = (outcome, end.reason.clone());
        Record::Step(record.into()).write(self.node);
        self.finish(step, &node, &treatment.name, end, state);
    }

    fn finish(&self, step: &Step, node: &Node, name: &str, end: tasks::Ended, state: &mut JobState) {
        let is_lost = end.outcome == Outcome::Failed && self.trouble.after_a_failure(state, self.lease);
        let outcome = if is_lost { end.outcome } else { tolerated(step, end.outcome) };
        state.worsen(outcome, || match (outcome, &end.reason) {
            (Outcome::Canceled, _) => self.stops.reason(self.leg),
            (_, Some(reason)) => format!("{name}: {reason}"),
            (_, None) => name.into(),
        });
        node.finish(outcome, end.reason.as_deref());
    }

    fn with_retries(
        &self,
        position: usize,
        treatment: &Treatment<'_>,
        node: &Node,
        outer: &Cancel,
        state: &mut JobState,
    ) -> tasks::Ended {
        let step = &self.pass.steps[position];
        let limit = (step.timeout_minutes > 0).then(|| Duration::from_secs(60 * u64::from(step.timeout_minutes)));
        let cancel = outer.child(limit);
        // Every attempt has the inputs as they were first expanded.
        let mut inputs = None;
        let mut once = |state: &mut JobState| {
            self.attempt(position, node, &cancel, state, |run| {
                match inputs.get_or_insert_with(|| run.inputs(treatment)) {
                    Ok(inputs) => self
                        .perform(&TaskCall { uses: treatment.uses, inputs, replacement: treatment.replacement }, run),
                    Err(fault) => ended(Outcome::Failed, fault.clone()),
                }
            })
        };
        let mut end = once(state);
        for retry in 1..=u64::from(step.retries) {
            let Some(reason) = end.reason.as_ref().filter(|_| end.outcome == Outcome::Failed && !self.is_lost()) else {
                break;
            };
            let warning = format!("{reason}; retry {retry} of {} in {} s", step.retries, retry * retry);
            node.line(&format!("##[warning]{warning}"));
            node.note(NoteKind::Warning, &warning);
            end = if cancel.sleep(Duration::from_secs(retry * retry)).is_ok() {
                once(state)
            } else {
                ended(Outcome::Canceled, "")
            };
        }
        match end.outcome {
            Outcome::Canceled if outer.is_canceled() => ended(Outcome::Canceled, self.stops.reason(self.leg)),
            Outcome::Canceled => ended(Outcome::Failed, format!("it timed out after {} min", step.timeout_minutes)),
            _ => end,
        }
    }

    /// Does `work` once, and merges in the result that logging commands ask for.
    pub(super) fn attempt(
        &self,
        position: usize,
        node: &Node,
        cancel: &Cancel,
        state: &mut JobState,
        work: impl FnOnce(&mut StepRun<'_>) -> tasks::Ended,
    ) -> tasks::Ended {
        let step = &self.pass.steps[position];
        let target = match self.target(step, node, cancel) {
            Ok(target) => target,
            Err(_) if cancel.is_canceled() => return ended(Outcome::Canceled, ""),
            Err(fault) => return ended(Outcome::Failed, fault),
        };
        let (dispatcher, lease) = (self.dispatcher, self.lease);
        let mut run =
            StepRun { dispatcher, step, position, node, lease, target, cancel, state, commanded: None, done: None };
        let end = work(&mut run);
        match run.commanded {
            Some((outcome, reason))
                if end.outcome != Outcome::Canceled && end.outcome.worse(outcome) != end.outcome =>
            {
                tasks::Ended { outcome, reason: Some(reason), ..end }
            }
            _ => end,
        }
    }

    fn perform(&self, call: &TaskCall<'_>, run: &mut StepRun<'_>) -> tasks::Ended {
        let agentless = tasks::find(call.uses).filter(|task| task.is_agentless() && self.lease.is_none());
        match (&run.step.action, agentless) {
            _ if call.replacement.is_some() => tasks::run(call, run),
            (Action::Checkout, _) => checkout::run(call.inputs, self.pass.checkouts() > 1, run),
            (_, Some(task)) => agentless::run(task.name, call.inputs, run),
            _ => tasks::run(call, run),
        }
    }

    /// A container that only steps name is started by the first of them.
    fn target(&self, step: &Step, node: &Node, cancel: &Cancel) -> Result<Target, String> {
        let (Some(alias), Some(lease)) = (&step.target.container, self.lease) else { return Ok(Target::Job) };
        let Some((_, Some(spec))) = self.placing.targets.iter().find(|(known, _)| known == &**alias) else {
            return Ok(Target::Machine);
        };
        let mut log = node.log();
        let start = || lease.start_container(spec, Purpose::Steps, cancel, &mut |bytes| log.push(bytes));
        lease
            .find_container(&spec.alias)
            .map(Ok)
            .unwrap_or_else(start)
            .map(Target::Container)
            .map_err(|error| error.to_string())
    }
}

/// The value of an input, whose name ignores case.
pub fn input<'a>(inputs: &'a IndexMap<String, String>, name: &str) -> &'a str {
    inputs.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map_or("", |(_, value)| value)
}
