//! Telling the failure that a build resumes from apart from those that its script recovered from.

use std::sync::Arc;

use pipewright_groovy::Thrown;

use super::BranchJournal;
use super::entries::Line;
use crate::results::Status;
use crate::scope::Scope;

#[derive(Default)]
pub struct Failures {
    /// The exceptions that are being handled, oldest first.
    open: Vec<OpenFailure>,
    pub possible_failure: Option<PossibleFailure>,
    last_fork: Option<Fork>,
}

struct OpenFailure {
    thrown: Thrown,
    /// How many of the branch's entries came before its cause.
    after: usize,
}

/// The branch's last step, if it threw or returned an exit code other than zero. The next exception is put down to it.
pub struct PossibleFailure {
    /// How many of the branch's entries came before it.
    pub after: usize,
    pub thrown: Option<Thrown>,
}

/// A `parallel` step.
struct Fork {
    /// How many of the branch's entries there are up to and with it.
    after: usize,
    branches: Vec<String>,
}

fn is_same(first: &Thrown, second: &Thrown) -> bool {
    Arc::ptr_eq(&first.0, &second.0)
}

impl Failures {
    pub fn forked(&mut self, after: usize, branches: &[Arc<BranchJournal>]) {
        self.possible_failure = None;
        self.last_fork = Some(Fork { after, branches: branches.iter().map(|branch| branch.name.clone()).collect() });
    }

    fn position_of(&self, thrown: &Thrown) -> Option<usize> {
        self.open.iter().position(|open| is_same(&open.thrown, thrown))
    }
}

impl BranchJournal {
    /// This branch, and those that wait for it.
    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |branch| branch.parent.as_deref())
    }

    pub(super) fn has_open_failure(&self) -> bool {
        self.lineage().any(|branch| !branch.state.lock().failures.open.is_empty())
    }
}

impl Scope {
    /// An exception has reached code that may run steps: a `catch`, a `finally`, a `post`.
    pub fn unwinding(&self, thrown: &Thrown) {
        let mut state = self.branch_journal.state.lock();
        if self.build.mode.run().is_none() || state.failures.position_of(thrown).is_some() {
            return;
        }
        let after = match &state.failures.possible_failure {
            Some(possible_failure) if possible_failure.thrown.as_ref().is_none_or(|cause| is_same(cause, thrown)) => {
                possible_failure.after
            }
            _ => state.written,
        };
        let is_first = state.failures.open.is_empty();
        state.failures.open.push(OpenFailure { thrown: thrown.clone(), after });
        drop(state);
        if is_first {
            self.write(Line::Failure { branch: self.branch_journal.name.clone(), after: Some(after) });
        }
    }

    /// The handling of `thrown` is over: with another exception in its place, or with none. A build that has been
    /// marked as failed meanwhile has not recovered.
    pub fn unwound(&self, thrown: &Thrown, next: Option<&Thrown>) {
        let mut state = self.branch_journal.state.lock();
        let failures = &mut state.failures;
        let Some(position) = failures.position_of(thrown) else { return };
        let after = failures.open[position].after;
        if let Some(next) = next {
            failures.open.truncate(position);
            failures.open.push(OpenFailure { thrown: next.clone(), after });
            return;
        }
        if self.build.status() >= Status::Failure {
            return;
        }
        failures.open.truncate(position);
        if !failures.open.is_empty() {
            return;
        }
        // If the failure came out of a `parallel`, its branches share in the recovery.
        let fork = failures.last_fork.take_if(|fork| fork.after == after);
        drop(state);
        self.recovered(&fork.map(|fork| fork.branches).unwrap_or_default());
    }

    fn recovered(&self, forked: &[String]) {
        let failed = std::mem::take(&mut self.build.replay.state.lock().failed_branches);
        let is_forked = |branch: &Arc<BranchJournal>| branch.lineage().any(|outer| forked.contains(&outer.name));
        let (recovered, still_failed): (Vec<_>, Vec<_>) = failed.into_iter().partition(is_forked);
        for branch in recovered.iter().chain([&self.branch_journal]) {
            branch.state.lock().failures.open.clear();
            self.write(Line::Failure { branch: branch.name.clone(), after: None });
        }
        self.build.replay.state.lock().failed_branches.extend(still_failed);
        self.forget_stale_copy();
    }
}
