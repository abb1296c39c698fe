//! Cancellation tokens. They form a tree: canceling a run cancels its jobs, and canceling a job cancels its steps. Each
//! token may also have a deadline.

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
    /// The tree's force token; see [`Cancel::force_token`]. It is `None` in the force token itself and in its descendants.
    force_token: Option<Cancel>,
}

struct State {
    /// The sender of [`Token::closed`], which is dropped on cancellation.
    open: Option<Sender<()>>,
    cause: Option<Cause>,
    children: Vec<Weak<Token>>,
}

impl Default for Cancel {
    fn default() -> Self {
        let force_token = Self::new(None, None, None);
        Self::new(None, None, Some(force_token))
    }
}

impl Cancel {
    fn new(deadline: Option<Instant>, parent: Option<Cancel>, force_token: Option<Cancel>) -> Self {
        let (open, closed) = bounded(0);
        let state = Mutex::new(State { open: Some(open), cause: None, children: Vec::new() });
        Self(Arc::new(Token { deadline, closed, state, parent, force_token }))
    }

    /// A token that is canceled with this one, and also once `limit` has passed.
    pub fn child(&self, limit: Option<Duration>) -> Self {
        let own = limit.and_then(|limit| Instant::now().checked_add(limit));
        let deadline = [own, self.0.deadline].into_iter().flatten().min();
        let child = Self::new(deadline, Some(self.clone()), self.0.force_token.clone());
        let mut state = self.0.state.lock();
        if let Some(cause) = state.cause {
            child.cancel_for(cause);
        } else {
            // Forget the children that have been dropped before the list has to grow.
            if state.children.len() == state.children.capacity() {
                state.children.retain(|child| child.strong_count() > 0);
            }
            state.children.push(Arc::downgrade(&child.0));
        }
        child
    }

    /// A token for clean-up, which outlives this one's cancellation. Only `limit` and [`Self::force_cancel`] end it.
    pub fn detached(&self, limit: Option<Duration>) -> Self {
        self.force_token().child(limit)
    }

    pub fn cancel(&self) {
        self.cancel_for(Cause::Requested);
    }

    /// Cancels this token and its descendants. A token that is already canceled keeps its first cause.
    pub fn cancel_for(&self, cause: Cause) {
        let cause = self.cause().unwrap_or(cause);
        let mut state = self.0.state.lock();
        state.cause.get_or_insert(cause);
        state.open = None;
        let children = std::mem::take(&mut state.children);
        drop(state);
        for child in children.iter().filter_map(Weak::upgrade) {
            Self(child).cancel_for(cause);
        }
    }

    /// Cancels this token and all clean-up in its tree, and skips the waits between signals.
    pub fn force_cancel(&self) {
        self.force_token().cancel();
        self.cancel();
    }

    /// The force token, which the whole tree shares and [`Self::force_cancel`] cancels. Once it is canceled, nothing gets a
    /// grace period.
    pub fn force_token(&self) -> &Cancel {
        match (&self.0.force_token, &self.0.parent) {
            (Some(force_token), _) => force_token,
            (None, Some(parent)) => parent.force_token(),
            (None, None) => self,
        }
    }

    /// Why this token is canceled, or `None` if it is not.
    pub fn cause(&self) -> Option<Cause> {
        let state = self.0.state.lock();
        if state.cause.is_some() {
            return state.cause;
        }
        let has_expired = self.0.deadline.is_some_and(|deadline| deadline <= Instant::now());
        has_expired.then_some(Cause::TimedOut)
    }

    pub fn is_canceled(&self) -> bool {
        self.cause().is_some()
    }

    /// Waits for `duration`, or until canceled.
    pub fn sleep(&self, duration: Duration) -> Result<(), Cause> {
        self.recv(&never::<()>(), Instant::now().checked_add(duration)).map(drop)
    }

    /// Waits for the next message. Returns `None` if `until` passes or all senders are gone. Cancellation takes
    /// priority over a message that is ready.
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
        let leaf = root.child(None).child(None);
        let sibling = root.child(None);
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
    fn clean_up_outlives_a_cancel_but_not_a_forced_one() {
        let root = Cancel::default();
        let clean_up = root.child(None).detached(None);
        root.cancel();
        let nested = clean_up.detached(None);
        clean_up.cancel();
        assert!(!nested.is_canceled());
        root.force_cancel();
        assert!(nested.is_canceled() && nested.force_token().is_canceled());
    }
}
