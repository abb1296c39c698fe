//! Telling the failure that a build goes on from apart from those that its script got over.

use std::sync::Arc;

use pipewright_groovy::Thrown;

use super::Strand;
use super::entries::Line;
use crate::results::Status;
use crate::scope::Scope;

#[derive(Default)]
pub struct Troubles {
    /// The exceptions that are being handled, oldest first, each with the number of entries before its cause.
    open: Vec<(Thrown, usize)>,
    /// The position of the strand's last step, if it threw, or gave an exit code other than zero.
    pub suspect: Option<(usize, Option<Thrown>)>,
    /// The last `parallel`: the number of entries up to it, and its branches.
    fork: Option<(usize, Vec<String>)>,
}

impl Troubles {
    pub fn forked(&mut self, after: usize, branches: &[Arc<Strand>]) {
        (self.suspect, self.fork) = (None, Some((after, branches.iter().map(|it| it.name.clone()).collect())));
    }
}

impl Strand {
    /// This strand, and those that wait for it.
    fn lineage(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |strand| strand.parent.as_deref())
    }

    pub(super) fn is_in_trouble(&self) -> bool {
        self.lineage().any(|strand| !strand.state.lock().troubles.open.is_empty())
    }
}

impl Scope {
    /// An exception has reached code that may run steps: a `catch`, a `finally`, a `post`.
    pub fn unwinding(&self, thrown: &Thrown) {
        let mut state = self.strand.state.lock();
        if self.is_dry_run() || state.troubles.open.iter().any(|(known, _)| Arc::ptr_eq(&known.0, &thrown.0)) {
            return;
        }
        let is_cause = |cause: &Option<Thrown>| cause.as_ref().is_none_or(|cause| Arc::ptr_eq(&cause.0, &thrown.0));
        let after =
            state.troubles.suspect.as_ref().filter(|(_, cause)| is_cause(cause)).map_or(state.written, |it| it.0);
        state.troubles.open.push((thrown.clone(), after));
        if state.troubles.open.len() == 1 {
            drop(state);
            self.write(Line::Trouble { strand: self.strand.name.clone(), after: Some(after) });
        }
    }

    /// The handling of `thrown` is over: with another exception in its place, or with none. A build that has been
    /// marked as failed meanwhile has not got over it.
    pub fn unwound(&self, thrown: &Thrown, next: Option<&Thrown>) {
        let mut state = self.strand.state.lock();
        let troubles = &mut state.troubles;
        let Some(at) = troubles.open.iter().position(|(known, _)| Arc::ptr_eq(&known.0, &thrown.0)) else { return };
        let after = troubles.open[at].1;
        if let Some(next) = next {
            troubles.open.splice(at.., [(next.clone(), after)]);
            return;
        }
        if self.build.status() >= Status::Failure {
            return;
        }
        troubles.open.truncate(at);
        if at > 0 {
            return;
        }
        // Branches that failed share in the recovery.
        let branches = troubles.fork.take_if(|(fork, _)| *fork == after).map(|(_, branches)| branches);
        drop(state);
        self.recovered(branches.unwrap_or_default());
    }

    fn recovered(&self, branches: Vec<String>) {
        let is_among = |strand: &Strand| strand.lineage().any(|outer| branches.contains(&outer.name));
        let mut failed = std::mem::take(&mut self.build.replay.state.lock().failed_strands);
        for strand in failed.extract_if(.., |strand| is_among(strand)).chain([self.strand.clone()]) {
            strand.state.lock().troubles.open.clear();
            self.write(Line::Trouble { strand: strand.name.clone(), after: None });
        }
        self.build.replay.state.lock().failed_strands.extend(failed);
        self.forget_stale_copy();
    }
}
