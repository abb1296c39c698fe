//! Credentials that are not given, and secrets that Groovy writes into a shell script.

use std::collections::HashSet;

use pipewright_groovy::ast::{Expr, Module};
use pipewright_source::{Diagnostic, MissingSetting};

use super::Context;
use crate::calls::{main_argument, named_arguments, written_path};
use crate::steps;
use crate::unknown_steps::OwnNames;

const SHELLS: &[&str] = &["sh", "bat", "pwsh", "powershell"];
const SECRET_VARIABLES: &[&str] = &["variable", "passwordVariable", "passphraseVariable"];

/// The calls whose `variable` holds something that Jenkins does not mask.
const BINDING_NO_SECRET: &[&str] = &["configFile", "lock"];

pub fn lint(script: &mut Module, own: &OwnNames, context: Context) -> Vec<Diagnostic> {
    let file = &script.file.clone();
    let mut secrets = HashSet::new();
    let mut found = vec![];
    script.visit(&mut |expr| {
        let Some((name, args)) = expr.as_plain_call().filter(|(name, _)| !own.has(name)) else { return true };
        let text_of = |wanted: &str| named_arguments(args).find(|(key, ..)| *key == wanted)?.2.as_text();
        if !BINDING_NO_SECRET.contains(&name) {
            secrets.extend(SECRET_VARIABLES.iter().filter_map(|key| text_of(key)).map(String::from));
        }
        if name == steps::DECLARED_CREDENTIAL {
            secrets.extend(text_of("variable").map(|variable| format!("{variable}_PSW")));
        }
        if !context.only_checking
            && steps::is_binding(name)
            && let Some(id) = text_of("credentialsId")
            && context.request.settings.inputs.secrets.get(id).and_then(|it| it.value()).is_none()
        {
            found.push(missing_secret(id).at(&expr.at.span(file)));
        }
        true
    });
    found.extend(interpolated_secrets(script, &secrets));
    found
}

fn missing_secret(id: &str) -> Diagnostic {
    Diagnostic::warning(
        "missing-secret",
        format!("the credential `{id}` is not given; its step fails if it is reached"),
    )
    .help(format!("add --secret {id}=VALUE"))
    .for_missing_setting(MissingSetting::Secret(id.into()))
}

fn shell_script(expr: &Expr) -> Option<&Expr> {
    let (name, args) = expr.as_plain_call()?;
    if SHELLS.contains(&name) { main_argument(args, "script") } else { None }
}

fn interpolated_secrets(script: &mut Module, secrets: &HashSet<String>) -> Vec<Diagnostic> {
    let file = &script.file.clone();
    let mut found = vec![];
    script.visit(&mut |expr| {
        let Some(mut command) = shell_script(expr).cloned() else { return true };
        command.visit(&mut |part| {
            let path = written_path(part);
            let name = path.as_deref().map(|path| path.trim_start_matches("env."));
            let Some(name) = name.filter(|name| secrets.contains(*name)) else { return true };
            let message = format!("Groovy puts the secret `{name}` into the script's text");
            let help = format!("let the shell read it: use single quotes, or write `\\${name}`");
            found.push(Diagnostic::warning("interpolated-secret", message).at(&part.at.span(file)).help(help));
            false
        });
        true
    });
    found
}
