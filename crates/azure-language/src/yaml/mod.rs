//! The subset of YAML that Azure accepts: no anchors, no complex keys, one document, and every scalar kept as its text.

mod read;
mod write;

pub use read::read;
pub use write::write;
