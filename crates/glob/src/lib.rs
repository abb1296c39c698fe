//! File patterns. They match paths written with `/`, and never look at a disk.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod ant;
mod groups;
mod name;
mod ordered;
mod pattern;

pub use ant::AntSet;
pub use ordered::OrderedSet;
pub use pattern::{Pattern, PatternError, Syntax, split_literal_folder};
