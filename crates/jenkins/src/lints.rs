//! What can be said of a script's calls without running it.

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_config::Request;
use pipewright_groovy::ast::{Expr, ExprKind, Module};
use pipewright_source::{Diagnostic, Diagnostics, Lack, Span};

use crate::compile::Compiled;
use crate::libraries::Library;
use crate::steps;

/// What Groovy gives every script.
const GROOVY_METHODS: &[&str] = &[
    "print",
    "println",
    "printf",
    "sprintf",
    "with",
    "use",
    "evaluate",
    "run",
    "getBinding",
    "getClass",
    "getProperty",
    "setProperty",
    "hasProperty",
    "invokeMethod",
    "respondsTo",
    "toString",
    "call",
];
const SHELLS: &[&str] = &["sh", "bat", "pwsh", "powershell"];
const SECRET_VARIABLES: &[&str] = &["variable", "passwordVariable", "passphraseVariable"];

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub request: Request<'a>,
    /// If a library is missing, any name may be one of its steps.
    pub all_found: bool,
    pub only_checking: bool,
}

/// The code outside classes, in which a call on a local is no longer a plain call.
fn script_of(compiled: &Compiled) -> Module {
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

/// The argument called `name`, or else the first.
pub fn main_argument<'a>(args: &'a [Expr], name: &str) -> Option<&'a Expr> {
    named_arguments(args).find(|(key, ..)| *key == name).map(|(.., value)| value).or(args.first())
}

/// For each `library` step, its library's name if that is written out.
pub fn library_steps(compiled: &Compiled) -> Vec<(Option<String>, Span)> {
    let (mut found, file) = (vec![], &compiled.module.file);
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

/// Names that mean something other than a step in this script.
struct Own<'a> {
    names: HashSet<String>,
    libraries: &'a [Arc<Library>],
}

impl<'a> Own<'a> {
    fn of(script: &mut Module, libraries: &'a [Arc<Library>], request: Request) -> Self {
        let members =
            script.script.methods.iter().map(|it| &it.name).chain(script.script.fields.iter().map(|it| &it.name));
        let mut names: HashSet<String> =
            members.chain(script.imports.iter().flat_map(|it| &it.alias)).map(ToString::to_string).collect();
        // A library's source sees its neighbours.
        let root = ["vars/", "src/"].iter().find_map(|folder| request.file.rfind(folder)).map(|at| &request.file[..at]);
        let neighbours =
            root.and_then(|root| request.loader.list(None, &format!("{root}vars")).ok()).unwrap_or_default();
        names.extend(
            neighbours.iter().filter_map(|path| Some(path.rsplit('/').next()?.strip_suffix(".groovy")?.to_string())),
        );
        script.visit(&mut |expr| {
            if let ExprKind::Assign(target, ..) = &expr.kind {
                names.extend(target.as_path());
            }
            true
        });
        Self { names, libraries }
    }

    fn has(&self, name: &str) -> bool {
        self.names.contains(name) || self.libraries.iter().any(|library| library.has_variable(name))
    }
}

/// The calls that nothing here would answer.
pub fn unknown_steps(compiled: &Compiled, libraries: &[Arc<Library>], request: Request) -> Vec<(String, Span)> {
    let (mut script, mut found) = (script_of(compiled), vec![]);
    let own = Own::of(&mut script, libraries, request);
    let is_open =
        own.has("methodMissing") || script.imports.iter().any(|import| import.is_static && import.alias.is_none());
    script.visit(&mut |expr| {
        let ExprKind::Call(call) = &expr.kind else { return !is_open };
        if let Some((name, _)) = expr.as_plain_call()
            && !(is_open || own.has(name) || GROOVY_METHODS.contains(&name) || compiled.symbols.contains(name))
            && steps::support(name, request.settings).is_none()
        {
            found.push((name.to_string(), call.name.at.span(&compiled.module.file)));
        }
        // Its closure speaks to another object.
        call.name.as_text() != Some("with")
    });
    found
}

pub fn lint(compiled: &Compiled, libraries: &[Arc<Library>], context: Context, diagnostics: &mut Diagnostics) {
    let (Context { request, mut all_found, only_checking }, mut libraries) = (context, libraries.to_vec());
    for (name, span) in library_steps(compiled) {
        match name.map(|name| Library::open(&name, None, request.loader, request.settings)) {
            Some(Ok(library)) => libraries.push(library),
            Some(Err(Diagnostic { message, help, lack, .. })) if !span.text().contains("retriever") => {
                all_found = false;
                diagnostics.push(Diagnostic {
                    help,
                    lack,
                    ..Diagnostic::warning("unmapped-library", message).at(&span)
                });
            }
            _ => all_found = false,
        }
    }
    let mut reported = HashSet::new();
    for (name, span) in unknown_steps(compiled, &libraries, request)
        .into_iter()
        .filter(|(name, _)| all_found && reported.insert(name.clone()))
    {
        let warning =
            Diagnostic::warning("unknown-step", format!("there is no step `{name}`; it fails if it is reached"))
                .at(&span);
        diagnostics.push(
            warning.help(steps::how_to_supply(&name)).suggest(&name, steps::names()).lacking(Lack::Step(name.clone())),
        );
    }

    let (mut script, file) = (script_of(compiled), &compiled.module.file);
    let (own, mut secrets) = (Own::of(&mut script, &libraries, request), HashSet::new());
    script.visit(&mut |expr| {
        let Some((name, args)) = expr.as_plain_call().filter(|(name, _)| !own.has(name)) else { return true };
        // Such a map describes one argument.
        let is_description = named_arguments(args).any(|(key, ..)| key == "$class");
        for (key, written, value) in named_arguments(args) {
            secrets.extend(value.as_text().filter(|_| SECRET_VARIABLES.contains(&key)).map(String::from));
            if let Some(known) =
                steps::parameters(name).filter(|known| all_found && !is_description && !known.contains(&key))
            {
                // Jenkins refuses it only in a declarative pipeline.
                let message = format!("`{name}` has no parameter `{key}`");
                let found = if only_checking || compiled.is_declarative {
                    Diagnostic::error(message)
                } else {
                    Diagnostic::warning("unknown-parameter", message)
                };
                diagnostics.push(
                    found.at(&written.at.span(file)).help(format!("it takes {}", known.join(", "))).suggest(key, known),
                );
            }
        }
        let id = named_arguments(args)
            .find(|(key, ..)| *key == "credentialsId")
            .filter(|_| steps::is_binding(name))
            .and_then(|(.., id)| id.as_text());
        if let Some(id) =
            id.filter(|id| !only_checking && request.settings.secrets.get(*id).and_then(|it| it.value()).is_none())
        {
            let warning = Diagnostic::warning(
                "missing-secret",
                format!("the credential `{id}` is not given; its step fails if it is reached"),
            );
            diagnostics.push(
                warning
                    .at(&expr.at.span(file))
                    .help(format!("add --secret {id}=VALUE"))
                    .lacking(Lack::Secret(id.into())),
            );
        }
        if name == steps::DECLARED_CREDENTIAL {
            let variable = named_arguments(args).find(|(key, ..)| *key == "variable").and_then(|(.., it)| it.as_text());
            secrets.extend(variable.map(|variable| format!("{variable}_PSW")));
        }
        true
    });
    script.visit(&mut |expr| {
        if let Some(mut command) = expr
            .as_plain_call()
            .filter(|(name, _)| SHELLS.contains(name))
            .and_then(|(_, args)| main_argument(args, "script"))
            .cloned()
        {
            command.visit(&mut |part| {
                let path =
                    if let ExprKind::Qualified(path, _) = &part.kind { Some(path.to_string()) } else { part.as_path() };
                let Some(name) =
                    path.as_deref().map(|path| path.trim_start_matches("env.")).filter(|name| secrets.contains(*name))
                else {
                    return true;
                };
                let warning = Diagnostic::warning(
                    "interpolated-secret",
                    format!("Groovy puts the secret `{name}` into the script's text"),
                );
                diagnostics.push(
                    warning
                        .at(&part.at.span(file))
                        .help(format!("let the shell read it: use single quotes, or write `\\${name}`")),
                );
                false
            });
        }
        true
    });
}
