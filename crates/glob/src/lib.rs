//! File patterns. They match paths written with `/`, and never look at a disk.

mod ant;
mod name;
mod ordered;
mod pattern;

pub use ant::AntSet;
pub use ordered::OrderedSet;
pub use pattern::{Pattern, PatternError, Syntax, split_literal_folder};
