//! The event stream. It never waits for a reader, and a reader that lags costs no memory for the output it has missed.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use pipewright_model::{Event, NodeId};

#[derive(Default)]
pub(crate) struct Events {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    queues: Vec<Arc<Queue>>,
    next_node: NodeId,
}

#[derive(Default)]
struct Queue {
    pending: Mutex<Vec<Event>>,
    arrived: Condvar,
    finished: Condvar,
}

/// Every event from the moment of subscribing, in one order for all readers. The last is `RunFinished`.
pub struct Subscription(Arc<Queue>);

impl Events {
    pub fn subscribe(&self) -> Subscription {
        let queue = Arc::<Queue>::default();
        self.state.lock().queues.push(Arc::clone(&queue));
        Subscription(queue)
    }

    pub fn emit(&self, event: &Event) {
        self.state.lock().deliver(event);
    }

    /// Numbers a node and announces it in one move, so that nodes start in the order of their ids.
    pub fn start_node(&self, started: impl FnOnce(NodeId) -> Event) -> NodeId {
        let mut state = self.state.lock();
        let id = state.next_node;
        state.next_node += 1;
        state.deliver(&started(id));
        id
    }
}

impl State {
    fn deliver(&mut self, event: &Event) {
        // A queue that only this list holds belongs to a subscription that was dropped.
        self.queues.retain(|queue| Arc::strong_count(queue) > 1);
        for queue in &self.queues {
            let mut pending = queue.pending.lock();
            if !join_output(&mut pending, event) {
                pending.push(event.clone());
            }
            queue.arrived.notify_one();
            if is_last(event) {
                queue.finished.notify_one();
            }
        }
    }
}

fn is_last(event: &Event) -> bool {
    matches!(event, Event::RunFinished { .. })
}

/// Extends the node's pending output, if only output has come since.
fn join_output(pending: &mut [Event], event: &Event) -> bool {
    let Event::Output { node, bytes } = event else { return false };
    for earlier in pending.iter_mut().rev() {
        match earlier {
            Event::Output { node: same, bytes: range } if same == node => {
                range.end = bytes.end;
                return true;
            }
            Event::Output { .. } => {}
            _ => break,
        }
    }
    false
}

impl Subscription {
    /// All that is pending, after waiting up to `timeout` for there to be something.
    pub fn take(&self, timeout: Duration) -> Vec<Event> {
        let mut pending = self.0.pending.lock();
        self.0.arrived.wait_while_for(&mut pending, |pending| pending.is_empty(), timeout);
        std::mem::take(&mut pending)
    }

    /// Lets events gather for `pause`, or until the run has finished. A job then need not wake the reader for each.
    pub fn rest(&self, pause: Duration) {
        let is_running = |pending: &mut Vec<Event>| !pending.last().is_some_and(is_last);
        self.0.finished.wait_while_for(&mut self.0.pending.lock(), is_running, pause);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lagging_reader_gets_one_range_for_each_node() {
        let events = Events::default();
        let reader = events.subscribe();
        for at in 0..1000 {
            for node in 0..2 {
                events.emit(&Event::Output { node, bytes: at..at + 1 });
            }
        }
        assert_eq!(reader.take(Duration::ZERO), [0, 1].map(|node| Event::Output { node, bytes: 0..1000 }));
    }
}
