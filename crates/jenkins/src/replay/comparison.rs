//! Finding where a script now differs from the journal of an earlier run.
//!
//! A real replay cannot turn back: once it has carried a step over, it must find that step's work in the workspace. So
//! the script is first followed with no machines, on the journal's answers, until each branch asks for something else.

use std::cell::Cell;
use std::collections::HashMap;

use parking_lot::Mutex;
use pipewright_engine::Run;
use pipewright_engine::reuse::Staleness;
use pipewright_groovy::{Result, Thrown, Value};

use super::entries::{Entry, StepKey, StoredResult};
use super::inputs::{digest_of, inputs_of};
use super::steps::restore_unstable;
use crate::steps::{self, StepCall};

pub struct Comparison {
    pub run: Run,
    machine_facts: HashMap<String, Option<String>>,
    findings: Mutex<Findings>,
}

#[derive(Default)]
pub struct Findings {
    /// By branch, the line of its last entry that matches.
    confirmed: HashMap<String, usize>,
    /// The branches that differ from the journal, each with the line of its last entry that matches.
    pub stops: HashMap<String, Option<usize>>,
    /// Why each of the steps at which a branch has stopped must run.
    pub reasons: HashMap<StepKey, String>,
    /// Whether the script has wanted an answer that the journal does not hold. What it did afterwards proves nothing.
    pub is_unsure: bool,
}

impl Comparison {
    pub fn new(run: &Run, machine_facts: HashMap<String, Option<String>>) -> Self {
        Self { run: run.clone(), machine_facts, findings: Mutex::default() }
    }

    pub fn take_findings(&self) -> Findings {
        std::mem::take(&mut self.findings.lock())
    }

    pub(super) fn confirm(&self, branch: &str, line: usize) {
        let mut findings = self.findings.lock();
        if !findings.stops.contains_key(branch) {
            findings.confirmed.insert(branch.into(), line);
        }
    }

    /// Ends a branch that differs from the journal.
    pub(super) fn stop(&self, branch: &str) -> Thrown {
        let mut findings = self.findings.lock();
        // In doubt, a resumed run repeats nothing. Its real replay still notices if the script differs.
        if !(findings.is_unsure && self.run.is_resumed()) {
            let confirmed = findings.confirmed.get(branch).copied();
            findings.stops.entry(branch.into()).or_insert(confirmed);
        }
        Thrown::halt("the script differs from the journal")
    }

    pub(super) fn machine_fact(&self, key: &str) -> Option<String> {
        let fact = self.machine_facts.get(key);
        self.findings.lock().is_unsure |= fact.is_none();
        fact.cloned().flatten()
    }

    /// Gives a step the result that it had, if it is the same step with the same inputs.
    pub fn step(&self, call: &mut StepCall) -> Result {
        if call.name == "echo" {
            return Ok(Value::Null);
        }
        // This is clean-up after the branch has stopped.
        if self.findings.lock().stops.contains_key(&call.scope.branch_journal.name) {
            return Err(self.stop(&call.scope.branch_journal.name));
        }
        let digest = digest_of(call)?;
        let inputs = inputs_of(call)?;
        let staleness = Cell::new(None);
        let fits = |entry: &Entry| {
            let judged = match entry {
                Entry::Step(step) if step.digest == digest => {
                    let changed = self.run.trace_of(step.node).and_then(|it| self.run.changed_inputs(&it, &inputs));
                    changed.map_or_else(|| Ok((self.usable_result(&step.result)?, step.is_unstable)), Err)
                }
                _ => Err(Staleness::Edited),
            };
            judged.map_err(|why| staleness.set(Some(why))).ok()
        };
        let scope = call.scope.clone();
        let taken = scope.take(call.vm, "", fits);
        if let Some(why) = staleness.take() {
            self.findings.lock().reasons.insert(StepKey { job: scope.job.key.clone(), digest }, why.to_string());
        }
        let Some((result, is_unstable)) = taken? else { return Ok(Value::Null) };
        if is_unstable {
            restore_unstable(call, "");
        }
        let current = match (call.name, &result) {
            ("load", _) => steps::text_in_project(call),
            ("checkout" | "git", StoredResult::Returned(_)) => steps::current_checkout_variables(call),
            _ => None,
        };
        current.map_or_else(|| result.result(), Ok)
    }

    fn usable_result(&self, result: &Option<StoredResult>) -> std::result::Result<StoredResult, Staleness> {
        let why = match result {
            None => "its result holds a secret or is not plain data, and so was not kept",
            Some(StoredResult::Fault(_) | StoredResult::Interrupted { .. }) => "it was cut short",
            Some(result) => return Ok(result.clone()),
        };
        self.findings.lock().is_unsure = true;
        Err(Staleness::Other(why.into()))
    }
}
