//! Reading a script's calls out of its syntax tree.

use pipewright_groovy::ast::{Expr, ExprKind, Module};
use pipewright_source::Span;

use crate::compile::Compiled;

/// Returns the code outside classes, with its names resolved so that calling a local does not look like a step.
pub fn script_of(compiled: &Compiled) -> Module {
    let mut module = Module { classes: vec![], ..compiled.module.clone() };
    module.resolve();
    module
}

pub fn named_arguments(args: &[Expr]) -> impl Iterator<Item = (&str, &Expr, &Expr)> {
    let entries = match args.first().map(|first| &first.kind) {
        Some(ExprKind::Map(entries)) => entries.as_slice(),
        _ => &[],
    };
    entries.iter().filter_map(|(key, value)| Some((key.as_ref()?.as_text()?, key.as_ref()?, value)))
}

/// Each argument, and then the value of each named one.
pub fn argument_values(args: &[Expr]) -> impl Iterator<Item = &Expr> {
    args.iter().chain(named_arguments(args).map(|(.., value)| value))
}

/// The text of a path such as `env.HOME`, also where resolving has marked it as a possible class.
pub fn written_path(expr: &Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::Qualified(path, _) => Some(path.to_string()),
        _ => expr.as_path(),
    }
}

/// The argument called `name`, or else the first.
pub fn main_argument<'a>(args: &'a [Expr], name: &str) -> Option<&'a Expr> {
    named_arguments(args).find(|(key, ..)| *key == name).map(|(.., value)| value).or(args.first())
}

/// Lists the `library` steps, each with its library's name if the script gives that as literal text.
pub fn library_steps(compiled: &Compiled) -> Vec<(Option<String>, Span)> {
    let file = &compiled.module.file;
    let mut found = vec![];
    compiled.module.clone().visit(&mut |expr| {
        if let Some(("library", args)) = expr.as_plain_call() {
            let identifier = main_argument(args, "identifier").and_then(|it| match &it.kind {
                ExprKind::Template(pieces) => pieces.first()?.as_text().filter(|start| start.contains('@')),
                _ => it.as_text(),
            });
            found.push((identifier.and_then(|it| it.split('@').next()).map(String::from), expr.at.span(file)));
        }
        true
    });
    found
}

pub fn loads_at_run_time(compiled: &Compiled, library: &str) -> bool {
    library_steps(compiled).iter().any(|(name, _)| name.as_deref() == Some(library))
}
