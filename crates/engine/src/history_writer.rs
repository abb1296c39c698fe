//! The thread that copies a run's events into the history.

use std::thread::{self, JoinHandle};
use std::time::Duration;

use pipewright_model::Event;
use pipewright_worker::Cancel;

use crate::{Run, Subscription};

/// Events are written in batches, at least this far apart.
const BATCH_INTERVAL: Duration = Duration::from_millis(50);

pub(crate) struct HistoryWriter {
    thread: JoinHandle<()>,
    stop: Cancel,
}

impl HistoryWriter {
    pub fn start(run: &Run) -> Self {
        let events = run.subscribe();
        let stop = Cancel::default();
        let thread = thread::spawn({
            let run = run.clone();
            let stop = stop.clone();
            move || write_until_stopped(&run, &events, &stop)
        });
        Self { thread, stop }
    }

    /// Waits until the events so far are written.
    pub fn finish(self) {
        self.stop.cancel();
        let _ = self.thread.join();
    }
}

fn write_until_stopped(run: &Run, events: &Subscription, stop: &Cancel) {
    let mut unwritten = Vec::new();
    loop {
        let is_last_batch = stop.sleep(BATCH_INTERVAL).is_err();
        // Output is in the log files already.
        let batch = events.take(Duration::ZERO).into_iter().filter(|event| !matches!(event, Event::Output { .. }));
        unwritten.extend(batch);
        if !unwritten.is_empty() {
            // What could not be written is tried again, since a gap would leave the tree in pieces.
            let written = run.store().append(run.info().id, &unwritten);
            match written {
                Ok(()) => unwritten.clear(),
                Err(error) => run.fail(error.to_string()),
            }
        }
        if is_last_batch {
            return;
        }
    }
}
