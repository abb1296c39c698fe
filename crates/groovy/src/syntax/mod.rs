//! Turns text into a syntax tree.

pub mod ast;
mod cps_limits;
mod declarations;
mod expressions;
mod lexer;
mod operands;
mod parser;
pub(crate) mod resolve;
mod statements;
mod strings;
mod types;
mod visit;

use std::sync::Arc;

use pipewright_source::{Diagnostic, SourceFile};

/// How deep the tree may be. Each operator in a chain, such as `a + b + c`, is a level.
const MAX_DEPTH: usize = 1000;
const MAX_ERRORS: usize = 50;
const STACK_BYTES: usize = 32 << 20;

/// Parses a file. A statement with a mistake is reported and left out, so there is always a tree.
pub fn parse(file: &Arc<SourceFile>) -> (ast::Module, Vec<Diagnostic>) {
    let read = || {
        let (tokens, mut errors) = lexer::tokenize(file);
        let mut module = ast::Module::empty(file);
        parser::Parser::new(file, &tokens, &mut errors, 0).module(&mut module);
        // Only the errors are wanted here. The host may rewrite the tree, so slots are assigned when it is loaded.
        errors.extend(resolve::resolve(&mut module.clone()));
        errors.sort_by_key(|error| error.span.as_ref().map(|span| span.range().start));
        // A second error on one line is nearly always caused by the first.
        errors.dedup_by_key(|error| error.span.as_ref().map(|span| file.line_at(span.range().start)));
        errors.truncate(MAX_ERRORS);
        (module, errors)
    };
    // The caller's stack may be too small for the deepest nesting allowed.
    let parsed = std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, read);
        thread.map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    });
    parsed.unwrap_or_else(|error| {
        let message = format!("cannot start a thread to parse {}: {error}", file.name());
        (ast::Module::empty(file), vec![Diagnostic::error(message)])
    })
}

pub(crate) fn is_primitive(name: &str) -> bool {
    parser::PRIMITIVES.contains(&name)
}
