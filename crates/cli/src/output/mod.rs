//! Everything that is shown.

pub mod console;
pub mod escapes;
pub mod feed;
pub mod findings;
pub mod json;
pub mod plan_text;
pub mod style;
pub mod summary;
pub mod terminal;

pub use pipewright_source::counted;
