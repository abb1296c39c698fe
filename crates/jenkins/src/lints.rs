//! The mistakes and warnings that a script's calls show without running it.

use std::collections::HashSet;
use std::sync::Arc;

use pipewright_config::Request;
use pipewright_groovy::ast::{ExprKind, Module};
use pipewright_source::{Diagnostic, Diagnostics, MissingSetting};

use crate::calls::{library_steps, main_argument, named_arguments, script_of};
use crate::compile::Compiled;
use crate::libraries::Library;
use crate::steps;
use crate::unknown_steps::{self, OwnNames};

const SHELLS: &[&str] = &["sh", "bat", "pwsh", "powershell"];
const SECRET_VARIABLES: &[&str] = &["variable", "passwordVariable", "passphraseVariable"];

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub request: Request<'a>,
    /// If a library is missing, any name may be one of its steps.
    pub all_found: bool,
    pub only_checking: bool,
}

pub fn lint(compiled: &Compiled, libraries: &[Arc<Library>], context: Context, diagnostics: &mut Diagnostics) {
    let Context { request, mut all_found, .. } = context;
    let mut libraries = libraries.to_vec();
    for (name, span) in library_steps(compiled) {
        match name.map(|name| Library::open(&name, None, request.loader.as_ref(), request.settings)) {
            Some(Ok(library)) => libraries.push(library),
            Some(Err(Diagnostic { message, help, missing_setting, .. })) if !span.text().contains("retriever") => {
                all_found = false;
                diagnostics.push(Diagnostic {
                    help,
                    missing_setting,
                    ..Diagnostic::warning("unmapped-library", message).at(&span)
                });
            }
            _ => all_found = false,
        }
    }
    let mut reported = HashSet::new();
    for (name, span) in unknown_steps::find(compiled, &libraries, request) {
        let is_first_use = reported.insert(name.clone());
        if !all_found || !is_first_use {
            continue;
        }
        let warning =
            Diagnostic::warning("unknown-step", format!("there is no step `{name}`; it fails if it is reached"))
                .at(&span);
        diagnostics.push(
            warning
                .help(steps::how_to_supply(&name))
                .suggest(&name, steps::names())
                .for_missing_setting(MissingSetting::Step(name.clone())),
        );
    }

    let mut script = script_of(compiled);
    let own = OwnNames::of(&mut script, &libraries, request);
    let secrets = lint_arguments(compiled, &mut script, &own, Context { all_found, ..context }, diagnostics);
    lint_shell_scripts(&mut script, &secrets, diagnostics);
}

/// Checks the named arguments of steps. Returns the names of the variables that the calls bind secrets to.
fn lint_arguments(
    compiled: &Compiled,
    script: &mut Module,
    own: &OwnNames,
    context: Context,
    diagnostics: &mut Diagnostics,
) -> HashSet<String> {
    let Context { request, all_found, only_checking } = context;
    let file = &compiled.module.file;
    let mut secrets = HashSet::new();
    script.visit(&mut |expr| {
        let Some((name, args)) = expr.as_plain_call().filter(|(name, _)| !own.has(name)) else { return true };
        // A map with `$class` is a single argument, so its keys are not the step's parameters.
        let is_description = named_arguments(args).any(|(key, ..)| key == "$class");
        for (key, written, value) in named_arguments(args) {
            if SECRET_VARIABLES.contains(&key) {
                secrets.extend(value.as_text().map(String::from));
            }
            if all_found
                && !is_description
                && let Some(known) = steps::parameters(name)
                && !known.contains(&key)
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
        let id = named_arguments(args).find(|(key, ..)| *key == "credentialsId").and_then(|(.., id)| id.as_text());
        if !only_checking
            && steps::is_binding(name)
            && let Some(id) = id
            && request.settings.inputs.secrets.get(id).and_then(|it| it.value()).is_none()
        {
            let warning = Diagnostic::warning(
                "missing-secret",
                format!("the credential `{id}` is not given; its step fails if it is reached"),
            );
            diagnostics.push(
                warning
                    .at(&expr.at.span(file))
                    .help(format!("add --secret {id}=VALUE"))
                    .for_missing_setting(MissingSetting::Secret(id.into())),
            );
        }
        if name == steps::DECLARED_CREDENTIAL {
            let variable = named_arguments(args).find(|(key, ..)| *key == "variable").and_then(|(.., it)| it.as_text());
            secrets.extend(variable.map(|variable| format!("{variable}_PSW")));
        }
        true
    });
    secrets
}

fn lint_shell_scripts(script: &mut Module, secrets: &HashSet<String>, diagnostics: &mut Diagnostics) {
    let file = &script.file.clone();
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
