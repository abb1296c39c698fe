//! Test and coverage reports. The format is told from the content.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod coverage;
mod test_results;
mod xml;

pub use coverage::CoverageSet;
pub use test_results::{add_tests, read_tests};

/// The largest report that is read.
pub const MAX_REPORT_BYTES: usize = 256 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ReportError {
    #[error("line {line} is not well-formed XML: {cause}")]
    Malformed { line: usize, cause: String },
    #[error("it ends in the middle of <{0}>")]
    Truncated(String),
    #[error("it is not a {0} report")]
    Unknown(&'static str),
}

/// Test output is full of stray bytes, which are no reason to lose a report.
fn text_of(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode(bytes).0
}
