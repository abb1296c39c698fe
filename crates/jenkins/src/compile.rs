//! A file's tree, made ready to load.

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_groovy::ast::{Expr, ExprKind, Module};
use pipewright_source::{Diagnostics, SourceFile, Span};

use crate::{declarative, steps};

pub struct Compiled {
    /// With each `pipeline { }` turned into a call that carries its model.
    pub module: Module,
    /// `name@version` for each library that must be there before the first line runs.
    pub libraries: Vec<(String, Span)>,
    /// Names that are called only to describe something to a step, such as a plugin's report format.
    pub symbols: HashSet<String>,
    pub is_declarative: bool,
}

pub fn compile(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> Compiled {
    let (mut module, errors) = pipewright_groovy::parse(file);
    // A tree with statements left out would only give false errors about its structure.
    let mut structure = Diagnostics::default();
    let (mut libraries, mut symbols, mut is_declarative) = (vec![], HashSet::new(), false);
    for annotation in module.annotations.iter_mut().filter(|annotation| &*annotation.name == "Library") {
        for argument in &mut annotation.args {
            let value = match &mut argument.kind {
                ExprKind::Map(entries) => entries
                    .iter()
                    .find(|(key, _)| key.as_ref().and_then(Expr::as_text) == Some("value"))
                    .map(|it| &it.1),
                _ => Some(&*argument),
            };
            let names = value.map_or(&[][..], |value| {
                if let ExprKind::List(all) = &value.kind { all } else { std::slice::from_ref(value) }
            });
            libraries
                .extend(names.iter().filter_map(|name| Some((name.as_text()?.to_string(), annotation.at.span(file)))));
        }
    }
    module.visit(&mut |expr| {
        is_declarative |= declarative::rewrite(expr, file, &mut libraries, &mut symbols, &mut structure);
        if expr.as_plain_call().is_some_and(|(name, _)| steps::takes_symbols(name)) {
            collect_symbols(expr, &mut symbols);
        }
        true
    });
    diagnostics.extend(if errors.is_empty() { structure.into_iter().collect() } else { errors });
    Compiled { module, libraries, symbols, is_declarative }
}

/// The calls among a call's arguments.
pub fn collect_symbols(call: &Expr, symbols: &mut HashSet<String>) {
    let mut pending: Vec<&Expr> = call.as_plain_call().into_iter().flat_map(|(_, args)| args).collect();
    while let Some(expr) = pending.pop() {
        match (&expr.kind, expr.as_plain_call()) {
            (ExprKind::List(items), _) => pending.extend(items),
            (ExprKind::Map(entries), _) => pending.extend(entries.iter().map(|(_, value)| value)),
            (_, Some((name, args))) => {
                symbols.insert(name.into());
                pending.extend(args);
            }
            _ => {}
        }
    }
}
