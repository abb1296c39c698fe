//! Every bound on a pipeline's size. Each is at or above Azure's own.

/// Distinct files in one pipeline.
pub const FILES: usize = 200;
/// Templates within templates.
pub(crate) const TEMPLATE_DEPTH: usize = 100;
/// Lists and mappings within each other, as written or as expanded.
pub(crate) const NESTING: usize = 100;
/// Calls and indexes within each other in one expression.
pub(crate) const EXPRESSION_DEPTH: usize = 50;
/// All that reading and expanding may produce, counting text by its bytes and each value as [`VALUE_BYTES`].
pub(crate) const EXPANDED_BYTES: usize = 40 << 20;
pub(crate) const VALUE_BYTES: usize = 64;
/// One text that an expression or a macro builds.
pub const TEXT_BYTES: usize = 4 << 20;
/// Stages in a pipeline, jobs in a stage, and legs or slices of a job.
pub const SIBLINGS: usize = 1024;
/// Mistakes reported before reading stops.
pub const ERRORS: usize = 200;

pub(crate) const STACK_BYTES: usize = 64 << 20;
