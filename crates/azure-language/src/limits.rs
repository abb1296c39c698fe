//! Every bound on a pipeline's size. Each is at or above Azure's own.

/// The most distinct files that one pipeline may use.
pub const FILES: usize = 200;
/// How deeply templates may include other templates.
pub(crate) const TEMPLATE_DEPTH: usize = 100;
/// How deeply lists and mappings may nest, as written or as expanded.
pub(crate) const NESTING: usize = 100;
/// How deeply calls and lookups may nest in one expression.
pub(crate) const EXPRESSION_DEPTH: usize = 50;
/// The longest text that an expression or a macro may build.
pub const TEXT_BYTES: usize = 4 << 20;
/// The most stages in a pipeline, jobs in a stage, and legs or slices of a job.
pub const SIBLINGS: usize = 1024;
/// How many mistakes are reported before reading stops.
pub const ERRORS: usize = 200;

/// The budget for reading and expanding one pipeline. Text costs its length, and other work costs the amounts below.
pub(crate) const EXPANDED_BYTES: usize = 40 << 20;
/// The cost of each value, beyond its text.
pub(crate) const VALUE_BYTES: usize = 64;
/// The cost of evaluating each part of an expression.
pub(crate) const EVALUATION_BYTES: usize = VALUE_BYTES / 4;
/// The cost of including one template, beyond what it holds.
pub(crate) const TEMPLATE_CALL_BYTES: usize = 1024;
/// The cost of reporting one mistake.
pub(crate) const DIAGNOSTIC_BYTES: usize = 4 * 1024;

/// The stack size of the thread that compiles, which has room for the deepest nesting allowed above.
pub(crate) const STACK_BYTES: usize = 64 << 20;
