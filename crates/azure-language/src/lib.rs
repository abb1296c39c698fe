//! From YAML files to a typed pipeline: `yaml` reads a tree, `template` expands it, `schema` gives it types.
//! Files are read only through a [`Loader`].
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

pub mod expression;
pub mod limits;
mod model;
mod origin;
pub mod recognition;
mod schema;
mod shortcuts;
mod template;
pub mod triggers;
mod value;
pub mod yaml;

use pipewright_source::{Diagnostic, Diagnostics, Loader};

pub use model::*;
pub use origin::{Origin, narrow};
pub use schema::outline::{DeclaredParameter, Outline, PipelineResource, outline};
pub use schema::vocabulary;
pub use value::{Node, Value};

/// Why a file is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CompileMode {
    /// It must be a whole pipeline, with a value for every parameter.
    Run,
    /// It may be a template, and what only its caller could supply is left unknown.
    Check,
}

pub struct Input<'a> {
    /// The path from the project's root.
    pub file: &'a str,
    pub loader: &'a dyn Loader,
    pub mode: CompileMode,
    /// Queue-time values of the pipeline's parameters.
    pub parameters: Vec<(String, String)>,
    /// The variables that template expressions see before the pipeline defines any.
    pub variables: Vec<(String, String)>,
}

/// Expands and types a pipeline, finding every mistake in one pass.
///
/// A pipeline that is returned along with errors is incomplete, and must be used only for linting.
pub fn compile(input: &Input<'_>) -> (Option<Pipeline>, Diagnostics) {
    let work = || {
        let mut diagnostics = Diagnostics::default();
        let expanded = template::expand(input, &mut diagnostics);
        let pipeline = expanded.map(|expanded| schema::read(expanded, &mut diagnostics));
        (pipeline, diagnostics)
    };
    // The nesting limits assume a stack of a known size, which the caller's thread may not have.
    let compiled = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(limits::STACK_BYTES).spawn_scoped(scope, work);
        thread.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    compiled.unwrap_or_else(|error| {
        let mut diagnostics = Diagnostics::default();
        diagnostics.push(Diagnostic::error(format!("cannot start a thread to read `{}`: {error}", input.file)));
        (None, diagnostics)
    })
}
