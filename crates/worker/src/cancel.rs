//! A tree of requests to stop: a run's reaches its jobs, a job's its steps, and each may have a deadline.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, at, bounded, never, select_biased};
use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// Somebody asked for it.
    Requested,
    /// The deadline passed.
    TimedOut,
}

#[derive(Clone)]
pub struct Cancel(Arc<Token>);

struct Token {
    deadline: Option<Instant>,
    /// Nothing is ever sent: dropping the sender wakes every waiter at once.
    closed: Receiver<()>,
    state: Mutex<State>,
    /// Keeps the chain from the root alive, since parents hold their children weakly.
    parent: Option<Cancel>,
    /// Shared by the whole tree. Once it is canceled, nothing is given time to end in good order.
    hurry: Option<Cancel>,
}

struct State {
    open: Option<Sender<()>>,
    cause: Option<Cause>,
    children: Vec<Weak<Token>>,
}

impl Default for Cancel {
    fn default() -> Self {
        Self::with(None, None, Some(Self::with(None, None, None)))
    }
}

impl Cancel {
    fn with(deadline: Option<Instant>, parent: Option<Cancel>, hurry: Option<Cancel>) -> Self {
        let (open, closed) = bounded(0);
        let state = Mutex::new(State { open: Some(open), cause: None, children: Vec::new() });
        Self(Arc::new(Token { deadline, closed, state, parent, hurry }))
    }

    /// A token that is canceled with this one, and also once `limit` has passed.
    pub fn child(&self, limit: Option<Duration>) -> Self {
        let own = limit.and_then(|limit| Instant::now().checked_add(limit));
        let deadline = [own, self.0.deadline].into_iter().flatten().min();
        let child = Self::with(deadline, Some(self.clone()), self.0.hurry.clone());
        let mut state = self.0.state.lock();
        if let Some(cause) = state.cause {
            child.cancel_for(cause);
        } else {
            if state.children.len() == state.children.capacity() {
                state.children.retain(|child| child.strong_count() > 0);
            }
            state.children.push(Arc::downgrade(&child.0));
        }
        child
    }

    /// A token for clean-up, which outlives this one's cancellation. Only `limit` and [`Self::hurry`] end it.
    pub fn detached(&self, limit: Option<Duration>) -> Self {
        self.haste().child(limit)
    }

    pub fn cancel(&self) {
        self.cancel_for(Cause::Requested);
    }

    pub fn cancel_for(&self, cause: Cause) {
        let cause = self.cause().unwrap_or(cause);
        let mut state = self.0.state.lock();
        state.cause.get_or_insert(cause);
        state.open = None;
        let children = std::mem::take(&mut state.children);
        drop(state);
        children.iter().filter_map(Weak::upgrade).for_each(|child| Self(child).cancel_for(cause));
    }

    /// Cancels this token and all clean-up in its tree, and skips the waits between signals.
    pub fn hurry(&self) {
        self.haste().cancel();
        self.cancel();
    }

    /// The token that [`Self::hurry`] cancels.
    pub fn haste(&self) -> &Cancel {
        match (&self.0.hurry, &self.0.parent) {
            (Some(hurry), _) => hurry,
            (None, Some(parent)) => parent.haste(),
            (None, None) => self,
        }
    }

    pub fn cause(&self) -> Option<Cause> {
        let expired = || self.0.deadline.filter(|deadline| *deadline <= Instant::now()).map(|_| Cause::TimedOut);
        self.0.state.lock().cause.or_else(expired)
    }

    pub fn is_canceled(&self) -> bool {
        self.cause().is_some()
    }

    /// Waits for `duration`, or until canceled.
    pub fn sleep(&self, duration: Duration) -> Result<(), Cause> {
        self.recv(&never::<()>(), Instant::now().checked_add(duration)).map(drop)
    }

    /// The next message; nothing if `until` passes or all senders are gone. Cancellation comes before messages.
    pub fn recv<T>(&self, messages: &Receiver<T>, until: Option<Instant>) -> Result<Option<T>, Cause> {
        select_biased! {
            recv(self.0.closed) -> _ => Err(self.cause().unwrap_or(Cause::Requested)),
            recv(self.0.deadline.map_or_else(never, at)) -> _ => Err(Cause::TimedOut),
            recv(until.map_or_else(never, at)) -> _ => Ok(None),
            recv(messages) -> message => Ok(message.ok()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FOREVER: Duration = Duration::MAX;

    #[test]
    fn a_cancel_goes_down_through_a_dropped_middle_and_never_up() {
        let root = Cancel::default();
        let (leaf, sibling) = (root.child(None).child(None), root.child(None));
        sibling.cancel();
        assert_eq!((root.cause(), leaf.cause()), (None, None));
        root.cancel();
        assert_eq!(leaf.sleep(FOREVER), Err(Cause::Requested));
        assert!(root.child(None).is_canceled());
    }

    #[test]
    fn a_deadline_is_inherited() {
        let root = Cancel::default();
        assert_eq!(root.child(Some(Duration::from_millis(1))).child(None).sleep(FOREVER), Err(Cause::TimedOut));
        assert_eq!(root.cause(), None);
    }

    #[test]
    fn clean_up_outlives_a_cancel_but_not_a_hurry() {
        let root = Cancel::default();
        let clean_up = root.child(None).detached(None);
        root.cancel();
        let nested = clean_up.detached(None);
        clean_up.cancel();
        assert!(!nested.is_canceled());
        root.hurry();
        assert!(nested.is_canceled() && nested.haste().is_canceled());
    }
}
