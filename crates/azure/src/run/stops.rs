//! The two ways in which a running job is stopped.

use std::time::Duration;

use pipewright_engine::{Cancel, Cause};

use crate::dispatch::Leg;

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
    pub fn start(outer: &Cancel, leg: &Leg<'_>, is_debugged: bool) -> Self {
        // Time at a debug prompt must not count against the job.
        let timeout = if is_debugged { None } else { leg.timeout };
        let job = outer.child(timeout);
        let grace = outer.detached(None);
        let cancel_timeout = leg.cancel_timeout;
        let stops = Self { job: job.clone(), grace: grace.clone() };
        let watch = move || {
            while job.sleep(Duration::from_secs(3600)).is_ok() {}
            let _ = grace.sleep(cancel_timeout);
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
