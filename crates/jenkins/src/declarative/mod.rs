//! `pipeline { }`. Its structure is read from the syntax tree into a model; its expressions and steps become
//! closures, which stay where they were written and so see the script's variables.

mod agent;
mod conditions;
mod directives;
mod environment;
mod execute;
mod matrix;
mod model;
mod options;
mod placement;
mod post;
mod reader;
mod stages;
mod step_lists;
mod wrappers;

use pipewright_groovy::ast::{Expr, ExprKind};
use pipewright_groovy::{Result, Value};
use pipewright_source::Diagnostics;

use crate::compile::Compiled;
use crate::results::abort;
use crate::signatures::{Family, UNNAMED};
use crate::steps::StepCall;
pub use environment::DeclaredVariables;

/// The step that takes a block's place. No script can spell it as a name.
pub const STEP: &str = "declarative pipeline";

/// A step or a directive of a `pipeline { }`, with the family in which its signature is.
pub struct DeclarativeCall {
    pub family: Family,
    pub call: Expr,
}

/// Validates each `pipeline { }`, and turns it into a call of [`STEP`].
pub fn rewrite_pipelines(compiled: &mut Compiled, diagnostics: &mut Diagnostics) {
    let Compiled { module, libraries, symbols, declarative_calls, .. } = compiled;
    let file = &module.file.clone();
    let allowed = placement::allowed_positions(module);
    module.visit(&mut |expr| {
        let Some(item) = placement::as_pipeline(expr) else { return true };
        if !allowed.contains(&item.at.start) {
            diagnostics.extend(placement::misplaced(item, file));
            return true;
        }
        let mut reader = reader::Reader { file, symbols, diagnostics, calls: declarative_calls, closures: vec![] };
        let model = reader.pipeline(item, libraries);
        let at = item.at;
        if let ExprKind::Call(call) = &mut expr.kind {
            call.name = Expr::literal(STEP, at);
            call.args = reader.closures;
            call.args.push(Expr::literal(Value::native(model), at));
        }
        true
    });
}

pub fn run(call: &mut StepCall) -> Result {
    let mut closures = call.list(UNNAMED)?;
    let model = closures.pop().unwrap_or_default();
    let is_second = std::mem::replace(&mut call.scope.build.state.lock().ran_declarative, true);
    if is_second && !call.scope.build.mode.takes_both_branches() {
        return Err(abort("only one `pipeline { }` can run in a build"));
    }
    let pipeline = model.downcast::<model::Pipeline>().ok_or_else(|| abort("this is not a pipeline"))?;
    execute::Executor { pipeline, closures }.run(call.vm)
}
