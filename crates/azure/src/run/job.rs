//! One leg: its machine, its time limits and its passes.

use std::cell::Cell;
use std::time::Duration;

use indexmap::IndexMap;
use pipewright_azure_language::HookKind;
use pipewright_engine::{Cancel, Cause, Lease, MachineError, Node, Workspace};
use pipewright_model::{Explanation, Needs, NoteKind, Outcome};

use super::record::{self, Record};
use super::resume::{ResumeAction, Resumption};
use super::state::JobState;
use super::step::Steps;
use super::workspace;
use crate::dispatch::{Dispatcher, Ended, Leg, Pass, Placing};
use crate::variables::Source;
use crate::why;

/// The two ways in which a running job is stopped.
pub struct Stops {
    /// The run's cancel, or the job's timeout.
    pub job: Cancel,
    /// It follows `job` by `cancelTimeoutInMinutes`, and ends the steps that outlive a cancel.
    pub grace: Cancel,
}

/// Lets the thread that watches the stops end, however the steps do.
impl Drop for Stops {
    fn drop(&mut self) {
        self.job.cancel();
        self.grace.cancel();
    }
}

impl Stops {
    fn start(outer: &Cancel, leg: &Leg<'_>, is_debugged: bool) -> Self {
        // Time at a debug prompt is not the job's.
        let limit = leg.timeout.filter(|_| !is_debugged);
        let (job, grace, patience) = (outer.child(limit), outer.detached(None), leg.cancel_timeout);
        let stops = Self { job: job.clone(), grace: grace.clone() };
        let watch = move || {
            while job.sleep(Duration::from_secs(3600)).is_ok() {}
            let _ = grace.sleep(patience);
            grace.cancel();
        };
        if std::thread::Builder::new().spawn(watch).is_err() {
            stops.grace.cancel();
        }
        stops
    }

    pub fn reason(&self, leg: &Leg<'_>) -> String {
        match (self.job.cause(), leg.timeout) {
            (Some(Cause::TimedOut), Some(limit)) => format!("it timed out after {} min", limit.as_secs() / 60),
            _ => "the run was canceled".into(),
        }
    }
}

/// How far a job is past its first failure.
#[derive(Default)]
pub struct Trouble {
    in_earlier_pass: Cell<bool>,
    /// Whether the files have been preserved, or need not be.
    is_settled: Cell<bool>,
    /// Whether the first failure was that of the infrastructure.
    is_fault: Cell<bool>,
}

impl Trouble {
    pub fn has_begun(&self, state: &JobState) -> bool {
        self.in_earlier_pass.get() || matches!(state.status, Outcome::Failed | Outcome::Canceled)
    }

    /// Called when a step has failed, before `state` knows. Says whether that was by the loss of the job's machine.
    pub fn after_a_failure(&self, state: &JobState, lease: Option<&Lease>) -> bool {
        let is_lost = lease.is_some_and(|lease| lease.is_lost());
        if is_lost && !self.has_begun(state) {
            self.is_fault.set(true);
        }
        is_lost
    }

    /// The first step to run after a failure may clean up, so the files are preserved before it.
    pub fn before_a_step(&self, state: &JobState, lease: Option<&Lease>, job: &Node, cancel: &Cancel) {
        let lease = lease.filter(|_| self.has_begun(state) && !self.is_settled.replace(true));
        if lease.is_some_and(|lease| !lease.preserve(cancel)) {
            Record::Disturbed.write(job);
        }
    }
}

struct LegRun<'a> {
    dispatcher: &'a Dispatcher<'a>,
    leg: &'a Leg<'a>,
    node: &'a Node,
    cancel: Cancel,
    /// The hooks of a deployment share a machine for as long as they ask for the same.
    machine: Option<(&'a Needs, Lease)>,
    /// An earlier run's, until a machine is leased in it.
    workspace: Option<Workspace>,
    trouble: Trouble,
    has_begun: bool,
    /// From one.
    attempt: u32,
}

/// Runs a leg, and says why if it did not succeed.
pub fn run(
    dispatcher: &Dispatcher<'_>,
    leg: &Leg<'_>,
    node: &Node,
    mut resumption: Resumption,
) -> (Ended, Option<String>) {
    if !resumption.is_whole
        && let Some((outcome, reason)) = super::approvals::refusal(leg.job, node)
    {
        return (Ended::new(outcome), Some(reason));
    }
    let (run, mut attempt) = (node.run(), 1);
    let retries = u32::from(run.settings().machines.fault_retries);
    loop {
        let (ended, reason, is_fault) = run_once(dispatcher, leg, node, &resumption, attempt);
        let Some(why) = reason.as_deref().filter(|_| is_fault) else { return (ended, reason) };
        if attempt > retries || run.cancel().sleep(Lease::pause_before_retry(attempt)).is_err() {
            node.note(NoteKind::Fault, why);
            return (ended, reason);
        }
        let warning = format!("{why}; the job starts again, retry {attempt} of {retries}");
        node.line(&format!("##[warning]{warning}"));
        node.note(NoteKind::Warning, &warning);
        node.supersede_own_artifacts();
        resumption.workspace.take_if(|gone| !gone.still_exists()).inspect(|_| resumption.resume_actions.clear());
        attempt += 1;
    }
}

/// Also says whether the leg has failed by a fault of the infrastructure.
fn run_once(
    dispatcher: &Dispatcher<'_>,
    leg: &Leg<'_>,
    node: &Node,
    resumption: &Resumption,
    attempt: u32,
) -> (Ended, Option<String>, bool) {
    let whole = node.run().cancel();
    let cancel = if leg.outlives_cancel { whole.detached(None) } else { whole.clone() };
    let trouble = Trouble { is_settled: leg.continue_on_error.into(), ..Trouble::default() };
    let workspace = resumption.workspace.clone();
    let mut this =
        LegRun { dispatcher, leg, node, cancel, machine: None, workspace, trouble, has_begun: false, attempt };
    let mut later = &resumption.resume_actions[..];
    let (mut outcome, mut reason, mut outputs) = (Outcome::Succeeded, None, IndexMap::new());
    for pass in &leg.passes {
        let resume_actions;
        (resume_actions, later) = later.split_at(pass.steps.len().min(later.len()));
        this.trouble.in_earlier_pass.set(matches!(outcome, Outcome::Failed | Outcome::Canceled));
        let is_due = match outcome {
            Outcome::Succeeded | Outcome::Partial => pass.hook != Some(HookKind::Failure),
            other => other == Outcome::Failed && pass.hook == Some(HookKind::Failure),
        };
        if !is_due {
            super::step::skip_all(dispatcher, leg, pass, node, &format!("the deployment's result is {outcome}"));
            continue;
        }
        let passed = this.pass(pass, resume_actions, !later.is_empty() || resumption.is_whole);
        let (status, why) = passed.map_or_else(
            |error| match error {
                MachineError::Unavailable(why) => (Outcome::Unavailable, Some(why)),
                MachineError::Failed(why) => (Outcome::Failed, Some(why)),
                MachineError::Unreachable(why) => {
                    this.trouble.is_fault.set(this.trouble.is_fault.get() || !this.trouble.in_earlier_pass.get());
                    (Outcome::Failed, Some(why))
                }
                MachineError::Canceled => (Outcome::Canceled, Some("the run was canceled".into())),
            },
            |state| {
                let prefix = pass.output_prefix.as_ref().map_or(String::new(), |prefix| format!("{prefix}."));
                outputs.extend(state.outputs.into_iter().map(|(name, variable)| (format!("{prefix}{name}"), variable)));
                (state.status, state.reason)
            },
        );
        if outcome.worse(status) != outcome {
            (outcome, reason) = (status, why);
        }
        if outcome == Outcome::Unavailable {
            return (Ended::new(outcome), reason, false);
        }
    }
    if let Some((_, lease)) = this.machine {
        lease.release(matches!(outcome, Outcome::Failed | Outcome::Canceled));
    }
    let is_fault = outcome == Outcome::Failed && this.trouble.is_fault.get();
    let outcome = if outcome == Outcome::Failed && leg.continue_on_error { Outcome::Partial } else { outcome };
    if this.has_begun {
        record::end(node, outcome, reason.as_deref(), &outputs);
    }
    (Ended { outputs: Some(outputs), ..Ended::new(outcome) }, reason, is_fault)
}

impl<'a> LegRun<'a> {
    /// A pass that `is_past` and has nothing left to run needs no machine.
    fn pass(
        &mut self,
        pass: &'a Pass<'a>,
        resume_actions: &[ResumeAction],
        is_past: bool,
    ) -> Result<JobState, MachineError> {
        let (placing, mut variables) = (pass.placing.as_ref().unwrap_or(&self.leg.placing), pass.variables(self.leg));
        if self.attempt > 1 {
            variables.predefine("System.JobAttempt", self.attempt.to_string());
        }
        let needs_machine = !placing.is_server && (!is_past || resume_actions.iter().any(ResumeAction::runs));
        if needs_machine {
            self.lease(placing)?;
        }
        let lease = self.machine.as_ref().map(|(_, lease)| lease).filter(|_| needs_machine);
        // From here on, the journal tells of this attempt. Until then a cancel or a fault loses nothing of the last.
        if !std::mem::replace(&mut self.has_begun, true) {
            Record::Began.write(self.node);
        }
        lease.inspect(|lease| Record::Machine(lease.workspace()).write(self.node));
        let services = placing.needs.services.iter().map(|service| &service.alias);
        lease.inspect(|lease| workspace::describe(lease, self.node, services, &mut variables));
        let (run, trouble) = (self.node.run(), &self.trouble);
        if lease.is_some() {
            let of_the_machine = variables.set_since(&self.leg.variables).filter(|it| it.source == Source::Predefined);
            let set = of_the_machine.map(why::assignment);
            self.node.explain(Explanation::Variables(set.collect()));
        }
        let (stops, mut state) =
            (Stops::start(&self.cancel, self.leg, run.debugger().is_some()), JobState::new(variables));
        Steps {
            dispatcher: self.dispatcher,
            leg: self.leg,
            pass,
            placing,
            node: self.node,
            lease,
            stops: &stops,
            resume_actions,
            trouble,
        }
        .run(&mut state);
        Ok(state)
    }

    fn lease(&mut self, placing: &'a Placing) -> Result<(), MachineError> {
        if let Some((_, other)) = self.machine.take_if(|(needs, lease)| **needs != placing.needs || lease.is_lost()) {
            // The machine on which the job failed stays as it is.
            other.release(self.trouble.in_earlier_pass.get() && !self.trouble.is_settled.replace(true));
        }
        if self.machine.is_none() {
            let lease = match self.workspace.take() {
                Some(workspace) => self.node.lease_again(&placing.needs, false, &workspace, &self.cancel)?,
                None => self.node.lease(&placing.needs, false, &self.cancel)?,
            };
            let (_, lease) = self.machine.insert((&placing.needs, lease));
            workspace::prepare(lease, self.leg.job).map_err(|error| match lease.is_lost() {
                true => MachineError::Unreachable(error.to_string()),
                false => error.into(),
            })?;
        }
        Ok(())
    }
}
