//! Where a `pipeline { }` may stand. Jenkins finds it in the syntax tree, and looks in only a few places.

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_groovy::ast::{Expr, Module, Stmt, StmtKind};
use pipewright_source::{Diagnostic, SourceFile};

use super::reader::Item;

pub fn as_pipeline(expr: &Expr) -> Option<Item<'_>> {
    Item::of(expr).filter(|item| item.name == "pipeline" && item.args.is_empty() && item.block.is_some())
}

/// The offsets of the pipelines at the top level, directly in a `try` there, or anywhere in a method named `call`.
pub fn allowed_positions(module: &Module) -> HashSet<u32> {
    let mut positions = HashSet::new();
    for statement in &module.main.body {
        let candidates: &[Stmt] = match &statement.kind {
            StmtKind::Try { body, .. } => body,
            _ => std::slice::from_ref(statement),
        };
        let calls = candidates.iter().filter_map(Item::of_statement);
        positions.extend(calls.filter_map(|call| as_pipeline(call.whole)).map(|pipeline| pipeline.at.start));
    }
    for method in module.script.methods.iter().filter(|method| &*method.name == "call") {
        (**method).clone().visit(&mut |expr| {
            positions.extend(as_pipeline(expr).map(|pipeline| pipeline.at.start));
            true
        });
    }
    positions
}

/// The error for a pipeline that stands anywhere else. A block with no `stages` may be a call of the script's own.
pub fn misplaced(pipeline: Item, file: &Arc<SourceFile>) -> Option<Diagnostic> {
    let mut sections = pipeline.block?.iter().filter_map(Item::of_statement);
    let error = Diagnostic::error("Jenkins does not find a `pipeline { }` here")
        .at(&pipeline.at.span(file))
        .help("put it at the top level of the file, or in the `call` method of a library's step");
    sections.any(|section| section.name == "stages").then_some(error)
}
