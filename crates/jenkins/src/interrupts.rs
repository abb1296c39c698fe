//! Timeouts, `failFast` and Ctrl-C. Each is thrown once in a branch, whose `catch` and `finally` then have time to run.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pipewright_engine::{Cancel, Cause};
use pipewright_groovy::{Result, Thrown};

use crate::results::{Status, interruption};

const GRACE_AFTER_TIMEOUT: Duration = Duration::from_secs(60);
const GRACE_AFTER_CANCEL: Duration = Duration::from_secs(300);

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    User,
    Timeout,
    SiblingFailed,
}

struct Limit {
    cancel: Cancel,
    reason: Reason,
    outer: Option<Arc<Limit>>,
}

/// A limit whose interruption has been thrown in a branch.
struct Delivered {
    limit: Arc<Limit>,
    /// The limit on the branch's clean-up.
    grace: Arc<Limit>,
}

#[derive(Clone)]
pub struct Interrupts {
    limit: Arc<Limit>,
    delivered: Arc<Mutex<Vec<Delivered>>>,
}

impl Interrupts {
    pub fn root(cancel: Cancel) -> Self {
        Self { limit: Arc::new(Limit { cancel, reason: Reason::User, outer: None }), delivered: Arc::default() }
    }

    /// Returns a narrower limit, and the token that trips it.
    pub fn within(&self, reason: Reason, time: Option<Duration>) -> Result<(Self, Cancel)> {
        let outer = self.current()?;
        let cancel = outer.cancel.child(time);
        let limit = Arc::new(Limit { cancel: cancel.clone(), reason, outer: Some(outer) });
        Ok((Self { limit, ..self.clone() }, cancel))
    }

    pub fn for_new_branch(&self) -> Self {
        Self { limit: self.limit.clone(), delivered: Arc::default() }
    }

    pub fn is_interrupted(&self) -> bool {
        self.limit.cancel.is_canceled()
    }

    /// Returns the token that a step should obey, or throws the interruption that is due.
    pub fn token(&self) -> Result<Cancel> {
        self.current().map(|limit| limit.cancel.clone())
    }

    /// The outermost limit that has tripped throws once. The script halts if it outlasts the grace period that follows.
    fn current(&self) -> Result<Arc<Limit>> {
        let chain = std::iter::successors(Some(&self.limit), |limit| limit.outer.as_ref());
        let Some(tripped) = chain.take_while(|limit| limit.cancel.is_canceled()).last() else {
            return Ok(self.limit.clone());
        };
        let mut delivered = self.delivered.lock();
        if let Some(Delivered { grace, .. }) = delivered.iter().find(|it| Arc::ptr_eq(&it.limit, tripped)) {
            if !grace.cancel.is_canceled() {
                return Ok(grace.clone());
            }
            let halt = Thrown::halt("the pipeline did not stop when it was interrupted");
            halt.0.set_field("result", Status::Aborted.name().into());
            return Err(halt);
        }
        let cancel = match &tripped.outer {
            Some(outer) => outer.cancel.child((tripped.reason == Reason::Timeout).then_some(GRACE_AFTER_TIMEOUT)),
            None => tripped.cancel.detached(Some(GRACE_AFTER_CANCEL)),
        };
        let grace = Arc::new(Limit { cancel, reason: tripped.reason, outer: tripped.outer.clone() });
        delivered.push(Delivered { limit: tripped.clone(), grace });
        let (class, why) = match (tripped.reason, tripped.cancel.cause()) {
            (Reason::Timeout, _) | (_, Some(Cause::TimedOut)) => (
                "org.jenkinsci.plugins.workflow.steps.TimeoutStepExecution$ExceededTimeout",
                "Timeout has been exceeded",
            ),
            (Reason::SiblingFailed, _) => {
                ("org.jenkinsci.plugins.workflow.cps.steps.ParallelStep$FailFastCause", "Another branch failed")
            }
            (Reason::User, _) => ("jenkins.model.CauseOfInterruption$UserInterruption", "Aborted by the user"),
        };
        Err(interruption(Status::Aborted, class, why))
    }
}
