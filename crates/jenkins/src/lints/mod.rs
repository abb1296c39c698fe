//! The mistakes and warnings that a script shows without running it. Each module finds one kind.

mod approvals;
pub mod arguments;
mod continuations;
mod inference;
mod names;
mod secrets;

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_config::Request;
use pipewright_groovy::ast::Module;
use pipewright_source::{Diagnostic, Diagnostics, MissingSetting, Span};

use crate::calls::{library_steps, script_of};
use crate::compile::Compiled;
use crate::libraries::Library;
use crate::recognition::is_library_source;
use crate::steps;
use crate::unknown_steps::{self, OwnNames};

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub request: Request<'a>,
    /// If a library is missing, any name may be one of its steps.
    pub all_found: bool,
    pub only_checking: bool,
}

pub fn lint(compiled: &Compiled, annotated: &[Arc<Library>], context: Context, diagnostics: &mut Diagnostics) {
    let request = context.request;
    let has_compiled = !diagnostics.has_errors();
    let is_library = is_library_source(request.file);
    if has_compiled && !is_library && is_empty(&compiled.written) {
        let error =
            Diagnostic::error(format!("{} has no code", request.file)).at(&Span::new(&compiled.module.file, 0..0));
        return diagnostics.push(error.help("write a `pipeline { }` or a `node { }` in it"));
    }
    let (loaded_later, all_opened) = open_library_steps(compiled, request, diagnostics);
    diagnostics.extend(imports_that_come_too_early(&compiled.module, annotated, &loaded_later));
    let context = Context { all_found: context.all_found && all_opened, ..context };
    let libraries = [annotated, &loaded_later].concat();
    if context.all_found {
        diagnostics.extend(unknown_steps(compiled, &libraries, request));
    }

    let mut script = script_of(compiled);
    let own = OwnNames::of(&mut script, &libraries, request);
    let is_own = |name: &str| own.has(name);
    diagnostics.extend(arguments::of_declarative(compiled, request.settings, &is_own));
    if context.all_found {
        diagnostics.extend(arguments::of_script(compiled, &mut script, request.settings, &is_own));
    }
    diagnostics.extend(secrets::lint(&mut script, &own, context));
    // After a syntax error the tree lacks statements, and with them the definitions of names.
    if !has_compiled {
        return;
    }
    let is_self_contained = context.all_found && libraries.is_empty() && !is_library;
    diagnostics.extend(names::lint(compiled, &mut script, &own, context, is_self_contained));
    let mut whole = compiled.module.clone();
    whole.resolve();
    let types = inference::LocalTypes::of(&mut whole);
    diagnostics.extend(names::methods_of_text(&mut whole, &types));
    diagnostics.extend(continuations::lint(&mut whole));
    // Global libraries are trusted, and run outside the sandbox.
    if !is_library {
        diagnostics.extend(approvals::lint(&mut whole, &types, &request.settings.jenkins.approved_signatures));
    }
}

fn is_empty(module: &Module) -> bool {
    module.main.body.is_empty()
        && module.classes.is_empty()
        && module.script.methods.is_empty()
        && module.script.fields.is_empty()
}

/// Opens the libraries that `library` steps name, and says whether those are all that the script loads.
fn open_library_steps(
    compiled: &Compiled,
    request: Request,
    diagnostics: &mut Diagnostics,
) -> (Vec<Arc<Library>>, bool) {
    let steps = library_steps(compiled);
    let mut libraries = vec![];
    for (name, span) in &steps {
        match name.as_ref().map(|name| Library::open(name, None, request.loader.as_ref(), request.settings)) {
            Some(Ok(library)) => libraries.push(library),
            Some(Err(Diagnostic { message, help, missing_setting, .. })) if !span.text().contains("retriever") => {
                let warning = Diagnostic::warning("unmapped-library", message).at(span);
                diagnostics.push(Diagnostic { help, missing_setting, ..warning });
            }
            _ => {}
        }
    }
    let all_opened = libraries.len() == steps.len();
    (libraries, all_opened)
}

/// Imports are resolved when the file is compiled, which is before any `library` step runs.
fn imports_that_come_too_early(module: &Module, annotated: &[Arc<Library>], later: &[Arc<Library>]) -> Vec<Diagnostic> {
    let mut errors = vec![];
    for import in &module.imports {
        let class = match import.path.rsplit_once('.') {
            Some((class, _)) if import.is_static && import.alias.is_some() => class,
            _ => &import.path,
        };
        if annotated.iter().any(|library| library.has_class(class)) {
            continue;
        }
        if let Some(library) = later.iter().find(|library| library.has_class(class)) {
            let name = &library.repository.alias;
            let error =
                Diagnostic::error(format!("`{class}` cannot be imported, since a step loads its library later"));
            errors.push(error.at(&import.at.span(&module.file)).help(format!("load it with `@Library('{name}') _`")));
        }
    }
    errors
}

fn unknown_steps(compiled: &Compiled, libraries: &[Arc<Library>], request: Request) -> Vec<Diagnostic> {
    let mut reported = HashSet::new();
    let first_uses =
        unknown_steps::find(compiled, libraries, request).into_iter().filter(|(name, _)| reported.insert(name.clone()));
    let warn = |(name, span): (String, Span)| {
        Diagnostic::warning("unknown-step", format!("there is no step `{name}`; it fails if it is reached"))
            .at(&span)
            .help(steps::how_to_supply(&name))
            .suggest(&name, steps::names())
            .for_missing_setting(MissingSetting::Step(name))
    };
    first_uses.map(warn).collect()
}
