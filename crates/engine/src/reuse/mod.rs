//! Making the second run cost only what has changed.
//!
//! While a step runs, its lease's [`Recorder`] notes what it reads, and afterwards takes a checkpoint if the step was
//! slow. All of that goes into the journal as the step's [`Trace`]. A later run, whether it resumes or reuses, makes a
//! [`Review`] of the traces: which steps still stand, and from which files the first of the others can start.

mod checkpoints;
mod inputs;
mod kept_state;
mod reads;
mod recorder;
mod repeats;
mod review;
mod shell_edits;
mod staleness;
mod starting_point;
mod surroundings;
mod trace;
mod transfers;

pub use inputs::{StepInputs, VariableDigests};
pub(crate) use kept_state::KeptState;
pub(crate) use reads::SourceId;
pub(crate) use recorder::Recorder;
pub use recorder::Recording;
pub use repeats::Repeats;
pub use review::{Review, Rewound, Timeline};
pub(crate) use shell_edits::EditTracker;
pub use shell_edits::ShellEdits;
pub use staleness::Staleness;
pub use starting_point::StartingPoint;
pub(crate) use trace::TRACES;
pub use trace::Trace;
pub(crate) use transfers::{Published, ShelfKind, Transfers};
