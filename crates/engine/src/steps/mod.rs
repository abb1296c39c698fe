//! What happens around a step in either dialect: leaving it out, replacing or recording it, carrying it over from an
//! earlier run, stopping at it for the user, starting again after a fault, and signing in to a registry. A dialect
//! supplies the step's own work and its own words.

mod debugging;
mod faults;
mod flow;
mod omission;
mod registry;
mod substitutes;

pub use debugging::{DebuggableStep, StepStatus, run_with_debugger};
pub use faults::{FaultRetry, fault_retries};
pub use flow::{EarlierResult, JournalledStep, Turn, run_step};
pub use omission::{Omission, StepChoice};
pub use registry::RegistryLogin;
pub use substitutes::{REPLACEMENT_SHELL, RecordedCall, replacement_environment};
