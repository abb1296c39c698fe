//! Starting work again after a fault: a machine that was lost or could not be reached.

use std::time::Duration;

use pipewright_config::MachineSettings;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct FaultRetry {
    /// It starts at 1.
    number: u32,
    limit: u32,
}

/// The retries that the settings allow, in order.
pub fn fault_retries(settings: &MachineSettings) -> impl Iterator<Item = FaultRetry> + use<> {
    let limit = u32::from(settings.fault_retries);
    (1..=limit).map(move |number| FaultRetry { number, limit })
}

impl FaultRetry {
    /// How long to wait first. It grows, to give the infrastructure time to recover.
    pub fn pause(self) -> Duration {
        Duration::from_secs(u64::from(self.number).pow(2)).min(LONGEST_PAUSE)
    }

    /// `subject` is the dialect's word for what starts again.
    pub fn warning(self, fault: &str, subject: &str) -> String {
        format!("{fault}; the {subject} starts again, retry {} of {}", self.number, self.limit)
    }
}
