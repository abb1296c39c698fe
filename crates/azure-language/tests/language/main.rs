//! The language through its public interface, on files held in memory.

mod expressions;
mod limits;
mod mistakes;
mod properties;
mod templates;
mod triggers;

use pipewright_azure_language::{CompileMode, Input, Pipeline, compile};
use pipewright_source::{Diagnostic, Diagnostics, MemoryLoader};

/// Compiles the first of `files`.
fn compile_for(mode: CompileMode, files: &[(&str, &str)]) -> (Option<Pipeline>, Diagnostics) {
    let loader = MemoryLoader::new(files.iter().copied());
    compile(&Input { file: files[0].0, loader: &loader, mode, parameters: Vec::new(), variables: Vec::new() })
}

fn valid(files: &[(&str, &str)]) -> Pipeline {
    let (pipeline, diagnostics) = compile_for(CompileMode::Run, files);
    assert!(diagnostics.is_empty(), "{:#?}", &*diagnostics);
    pipeline.expect("a pipeline")
}

fn errors(files: &[(&str, &str)]) -> Vec<Diagnostic> {
    compile_for(CompileMode::Run, files).1.into_iter().filter(Diagnostic::is_error).collect()
}

/// The script of every step that has one.
fn scripts(files: &[(&str, &str)]) -> Vec<String> {
    let pipeline = valid(files);
    let steps = pipeline.stages.iter().flat_map(|stage| &stage.jobs).flat_map(|job| job.steps());
    steps.filter_map(|step| step.input("script")).map(|script| script.to_string()).collect()
}

fn place(diagnostic: &Diagnostic) -> String {
    diagnostic.span.as_ref().map(|span| span.location().to_string()).unwrap_or_default()
}
