//! One leg: its machine, its time limits and its passes.

use std::time::Duration;

use indexmap::IndexMap;
use pipewright_azure_language::HookKind;
use pipewright_engine::{Cancel, Cause, Lease, MachineError, Node};
use pipewright_model::{Needs, Outcome};

use super::state::JobState;
use super::step::Steps;
use super::workspace;
use crate::dispatch::{Dispatcher, Ended, Leg, Pass, Placing};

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
    fn start(outer: &Cancel, leg: &Leg<'_>) -> Self {
        let (job, grace, patience) = (outer.child(leg.timeout), outer.detached(None), leg.cancel_timeout);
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

struct LegRun<'a> {
    dispatcher: &'a Dispatcher<'a>,
    leg: &'a Leg<'a>,
    node: &'a Node,
    cancel: Cancel,
    /// The hooks of a deployment share a machine for as long as they ask for the same.
    machine: Option<(&'a Needs, Lease)>,
}

/// Runs a leg, and says why if it did not succeed.
pub fn run(dispatcher: &Dispatcher<'_>, leg: &Leg<'_>, node: &Node) -> (Ended, Option<String>) {
    if let Some((outcome, reason)) = super::approvals::refusal(leg.job, node) {
        return (Ended::new(outcome), Some(reason));
    }
    let whole = node.run().cancel();
    let cancel = if leg.outlives_cancel { whole.detached(None) } else { whole.clone() };
    let mut this = LegRun { dispatcher, leg, node, cancel, machine: None };
    let (mut outcome, mut reason, mut outputs) = (Outcome::Succeeded, None, IndexMap::new());
    for pass in &leg.passes {
        let is_due = match outcome {
            Outcome::Succeeded | Outcome::Partial => pass.hook != Some(HookKind::Failure),
            other => other == Outcome::Failed && pass.hook == Some(HookKind::Failure),
        };
        if !is_due {
            super::step::skip_all(dispatcher, leg, pass, node, &format!("the deployment's result is {outcome}"));
            continue;
        }
        let (status, why) = this.pass(pass).map_or_else(
            |error| match error {
                MachineError::Unavailable(why) => (Outcome::Unavailable, Some(why)),
                MachineError::Failed(why) => (Outcome::Failed, Some(why)),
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
            return (Ended::new(outcome), reason);
        }
    }
    if let Some((_, lease)) = this.machine {
        lease.release(outcome == Outcome::Failed);
    }
    let outcome = if outcome == Outcome::Failed && leg.continue_on_error { Outcome::Partial } else { outcome };
    (Ended { outputs: Some(outputs), ..Ended::new(outcome) }, reason)
}

impl<'a> LegRun<'a> {
    fn pass(&mut self, pass: &'a Pass<'a>) -> Result<JobState, MachineError> {
        let (placing, mut variables) = (pass.placing.as_ref().unwrap_or(&self.leg.placing), pass.variables(self.leg));
        if !placing.is_server {
            self.lease(placing)?;
        }
        let lease = self.machine.as_ref().map(|(_, lease)| lease).filter(|_| !placing.is_server);
        let services = placing.needs.services.iter().map(|service| &service.alias);
        lease.inspect(|lease| workspace::describe(lease, self.node, services, &mut variables));
        let (stops, mut state) = (Stops::start(&self.cancel, self.leg), JobState::new(variables));
        Steps { dispatcher: self.dispatcher, leg: self.leg, pass, placing, node: self.node, lease, stops: &stops }
            .run(&mut state);
        Ok(state)
    }

    fn lease(&mut self, placing: &'a Placing) -> Result<(), MachineError> {
        if let Some((_, other)) = self.machine.take_if(|(needs, _)| **needs != placing.needs) {
            other.release(false);
        }
        if self.machine.is_none() {
            let (_, lease) =
                self.machine.insert((&placing.needs, self.node.lease(&placing.needs, false, &self.cancel)?));
            workspace::prepare(lease, self.leg.job).map_err(|error| MachineError::Failed(error.to_string()))?;
        }
        Ok(())
    }
}
