//! What happens around a step in either dialect: leaving it out, stopping at it for the user, starting again after a
//! fault, and signing in to a registry. A dialect supplies the step's own work and its own words.

mod debugging;
mod faults;
mod omission;
mod registry;

pub use debugging::{DebuggableStep, StepStatus, run_with_debugger};
pub use faults::{FaultRetry, fault_retries};
pub use omission::{Omission, StepChoice};
pub use registry::RegistryLogin;
