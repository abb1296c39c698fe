//! `pipeline { }`. Its structure is read from the syntax tree into a model; its expressions and steps become
//! closures, which stay where they were written and so see the script's variables.

mod agent;
mod conditions;
mod directives;
mod execute;
mod model;
mod post;
mod reader;
mod stages;
mod wrappers;

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_groovy::ast::{Expr, ExprKind};
use pipewright_groovy::{Result, Value};
use pipewright_source::{Diagnostics, SourceFile, Span};

use crate::results::abort;
use crate::steps::StepCall;

/// The step that takes a block's place. No script can spell it as a name.
pub const STEP: &str = "declarative pipeline";

/// If `expr` is a `pipeline { }`, turns it into a call of [`STEP`] and returns true.
pub fn rewrite(
    expr: &mut Expr,
    file: &Arc<SourceFile>,
    libraries: &mut Vec<(String, Span)>,
    symbols: &mut HashSet<String>,
    diagnostics: &mut Diagnostics,
) -> bool {
    let Some(item) = reader::Item::of(expr) else { return false };
    if item.name != "pipeline" || !item.args.is_empty() || item.block.is_none() {
        return false;
    }
    let mut reader = reader::Reader { file, symbols, diagnostics, closures: vec![] };
    let model = reader.pipeline(item, libraries);
    let at = item.at;
    if let ExprKind::Call(call) = &mut expr.kind {
        call.name = Expr::literal(STEP, at);
        call.args = vec![Expr::literal(Value::native(model), at), Expr { kind: ExprKind::List(reader.closures), at }];
    }
    true
}

pub fn run(call: &mut StepCall) -> Result {
    let [model, closures] = <[Value; 2]>::try_from(call.list("model")?).unwrap_or_default();
    let is_second = std::mem::replace(&mut call.scope.build.state.lock().ran_declarative, true);
    if is_second && !call.scope.build.mode.takes_both_branches() {
        return Err(abort("only one `pipeline { }` can run in a build"));
    }
    let pipeline = model.downcast::<model::Pipeline>().ok_or_else(|| abort("this is not a pipeline"))?;
    execute::Executor { pipeline, closures: closures.elements() }.run(call.vm)
}
