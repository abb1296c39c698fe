//! Parsing a Groovy file and preparing its syntax tree for the interpreter.

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_groovy::ast::{Expr, ExprKind, Module};
use pipewright_source::{Diagnostic, Diagnostics, SourceFile, Span};

use crate::calls::named_arguments;
use crate::declarative::{self, DeclarativeCall};
use crate::{signatures, steps};

pub struct Compiled {
    /// The syntax tree, in which each `pipeline { }` has become a call that carries its model.
    pub module: Module,
    /// `name@version` for each library that must be there before the first line runs.
    pub libraries: Vec<(String, Span)>,
    /// Names that are called only to describe something to a step, such as a plugin's report format.
    pub symbols: HashSet<String>,
    /// The syntax tree as it was written.
    pub written: Module,
    /// The calls that Declarative holds to their signatures before the build starts.
    pub declarative_calls: Vec<DeclarativeCall>,
}

pub fn compile(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> Compiled {
    let (module, errors) = pipewright_groovy::parse(file);
    let mut structure = Diagnostics::default();
    let libraries = annotated_libraries(&module, &mut structure);
    let mut compiled =
        Compiled { written: module.clone(), module, libraries, symbols: HashSet::new(), declarative_calls: vec![] };
    declarative::rewrite_pipelines(&mut compiled, &mut structure);
    structure.extend(compiled.module.cps_errors());
    compiled.module.visit(&mut |expr| {
        if expr.as_plain_call().is_some_and(|(name, _)| steps::takes_symbols(name)) {
            collect_symbols(expr, &mut compiled.symbols);
        }
        true
    });
    // After a syntax error the tree lacks statements, so errors about its structure would be false.
    diagnostics.extend(if errors.is_empty() { structure.into_iter().collect() } else { errors });
    compiled
}

/// Lists the libraries that `@Library` annotations name.
fn annotated_libraries(module: &Module, diagnostics: &mut Diagnostics) -> Vec<(String, Span)> {
    let file = &module.file;
    let mut libraries = vec![];
    for annotation in module.annotations.iter().filter(|annotation| &*annotation.name == "Library") {
        for argument in &annotation.args {
            let value = match &argument.kind {
                ExprKind::Map(entries) => entries
                    .iter()
                    .find(|(key, _)| key.as_ref().and_then(Expr::as_text) == Some("value"))
                    .map(|it| &it.1),
                _ => Some(argument),
            };
            let Some(value) = value else { continue };
            let names: &[Expr] = match &value.kind {
                ExprKind::List(all) => all,
                _ => std::slice::from_ref(value),
            };
            for name in names {
                match name.as_text() {
                    Some(name) => libraries.push((name.to_string(), annotation.at.span(file))),
                    None => {
                        let error = Diagnostic::error(
                            "`@Library` is read before the script runs, so it takes only literal text",
                        );
                        diagnostics
                            .push(error.at(&name.at.span(file)).help("use the `library` step for a computed name"));
                    }
                }
            }
        }
    }
    libraries
}

/// Adds the names of the calls among a call's arguments to `symbols`. A call that stands where text is needed is no
/// description, and is left out.
pub fn collect_symbols(call: &Expr, symbols: &mut HashSet<String>) {
    let mut pending = described_arguments(call);
    while let Some(expr) = pending.pop() {
        match (&expr.kind, expr.as_plain_call()) {
            (ExprKind::List(items), _) => pending.extend(items),
            (ExprKind::Map(entries), _) => pending.extend(entries.iter().map(|(_, value)| value)),
            (_, Some((name, _))) => {
                symbols.insert(name.into());
                pending.extend(described_arguments(expr));
            }
            _ => {}
        }
    }
}

fn described_arguments(call: &Expr) -> Vec<&Expr> {
    match call.as_plain_call() {
        Some((name, args @ [Expr { kind: ExprKind::Map(_), .. }])) => {
            let described = named_arguments(args).filter(|(key, ..)| !signatures::takes_text(name, Some(key)));
            described.map(|(.., value)| value).collect()
        }
        Some((name, args)) if !signatures::takes_text(name, None) => args.iter().collect(),
        _ => vec![],
    }
}
