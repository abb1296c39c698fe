//! The crate's functions on Linux.

mod changes;
mod manifest;
mod restoring;
mod saving;
mod scan;
#[cfg(test)]
mod tests;
mod watcher;

pub use changes::{FileClock, changed_files, last_change};
pub use manifest::SavedFiles;
pub use restoring::restore;
pub use saving::save;
pub use watcher::Watcher;
