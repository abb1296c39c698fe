//! Names that nothing defines: variables, parameters, stashes, and the members of text and of `currentBuild`.
//!
//! A controller or a library can define more than the file shows. Where one may have, a name is reported only if it is
//! one edit away from a known name.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use pipewright_groovy::ast::{Expr, ExprKind, Module, Stmt, StmtKind};
use pipewright_groovy::methods_of;
use pipewright_source::{Diagnostic, SourceFile, Span, is_typo_of};

use super::Context;
use super::inference::{Kind, LocalTypes};
use crate::calls::{main_argument, written_path};
use crate::compile::Compiled;
use crate::globals::{self, BUILD_PROPERTIES, WRITABLE_BUILD_PROPERTIES};
use crate::static_outline::StaticOutline;
use crate::unknown_steps::OwnNames;
use crate::{environment, steps};

/// The names that Groovy gives every script or closure, and the roots of packages.
const OF_GROOVY: &str = "binding class delegate owner out thisObject resolveStrategy metaClass boolean byte char double \
    float int long short com groovy hudson io java javax jenkins net org";

/// Past this many names, comparing each with all the others would take too long.
const MAX_COMPARED: usize = 5000;

/// What the whole file defines, wherever that is.
#[derive(Default)]
struct Definitions {
    /// The names that are assigned to, or that a literal text may define, as `variable: 'X'` and `'X=1'` do.
    variables: BTreeSet<String>,
    locals: BTreeSet<String>,
    parameters: BTreeSet<String>,
    /// This is `None` if a stash's name is computed.
    stashes: Option<BTreeSet<String>>,
    /// Whether the script runs other code, which shares its variables.
    loads_code: bool,
}

impl Definitions {
    fn of(compiled: &Compiled, context: Context) -> Self {
        let outline = StaticOutline::of_module(compiled.written.clone());
        let inputs = &context.request.settings.inputs;
        let mut all = Self { stashes: Some(BTreeSet::new()), ..Self::default() };
        all.parameters.extend(outline.parameters.into_iter().map(|(name, _)| name));
        all.locals.extend(outline.locals.iter().map(|(_, declaration)| declaration.text().to_string()));
        all.variables.extend(outline.variables.into_iter().map(|(name, _)| name));
        all.variables.extend(inputs.vars.keys().chain(inputs.params.keys()).cloned());
        let mut written = compiled.written.clone();
        all.locals.extend(written.main.body.iter().flat_map(declared_names));
        written.visit(&mut |expr| {
            all.note(expr, &compiled.module.file);
            true
        });
        all
    }

    fn note(&mut self, expr: &Expr, file: &Arc<SourceFile>) {
        if let Some(name) = name_defined_by_text(expr, file) {
            self.variables.insert(name.into());
        }
        match expr.as_plain_call() {
            Some(("load" | "evaluate", _)) => self.loads_code = true,
            Some(("stash", args)) => match (&mut self.stashes, main_argument(args, "name").and_then(Expr::as_text)) {
                (Some(stashes), Some(name)) => _ = stashes.insert(name.into()),
                _ => self.stashes = None,
            },
            _ => {}
        }
    }

    fn is_variable(&self, name: &str) -> bool {
        self.variables.contains(name) || environment::names().any(|known| known == name)
    }

    /// The environment variable that `name` is a slip for. Their names ignore case.
    fn misspelt_variable(&self, name: &str) -> Option<&str> {
        if self.is_variable(name) {
            return None;
        }
        let capitals = self.variables.iter().map(String::as_str).filter(|known| !known.contains(char::is_lowercase));
        let mut known = capitals.take(MAX_COMPARED).chain(environment::names().map(|name| name as &str));
        known.find(|known| is_typo_of(name, known))
    }
}

/// The variable that a quoted text may define, as `'X'` and `'X=1'` do.
fn name_defined_by_text<'a>(expr: &'a Expr, file: &Arc<SourceFile>) -> Option<&'a str> {
    let name = expr.as_text()?.split('=').next()?;
    // The name of a member is a literal too, but has no quotes.
    let is_quoted = expr.at.span(file).text().starts_with(['\'', '"']);
    (is_quoted && !name.contains(char::is_whitespace)).then_some(name)
}

fn declared_names(statement: &Stmt) -> Vec<String> {
    let StmtKind::Declare(all) = &statement.kind else { return vec![] };
    all.iter().map(|(variable, _)| variable.name.to_string()).collect()
}

fn did_you_mean(id: &'static str, message: String, meant: &str) -> Diagnostic {
    Diagnostic::warning(id, message).help(format!("did you mean `{meant}`?"))
}

/// `is_self_contained` says that no library can define a parameter or make a stash.
pub fn lint(
    compiled: &Compiled,
    script: &mut Module,
    own: &OwnNames,
    context: Context,
    is_self_contained: bool,
) -> Vec<Diagnostic> {
    let file = &compiled.module.file;
    let definitions = Definitions::of(compiled, context);
    let is_self_contained = is_self_contained && !definitions.loads_code;
    let mut found = vec![];
    let mut bare_names = vec![];
    script.visit(&mut |expr| {
        let warning = match &expr.kind {
            ExprKind::Name(name) => {
                bare_names.push((name.to_string(), expr.at.span(file)));
                None
            }
            ExprKind::Property(_) => property(expr, &definitions, is_self_contained),
            ExprKind::Assign(target, ..) => read_only_property(target),
            ExprKind::Call(_) if is_self_contained => missing_stash(expr, &definitions),
            _ => None,
        };
        found.extend(warning.map(|warning| warning.at(&expr.at.span(file))));
        true
    });
    bare_names.retain(|(name, _)| !is_defined(name, own, &definitions));
    own.drop_delegated(&mut bare_names, script, context.request);
    let has_star_import = script.imports.iter().any(|import| import.is_static && import.alias.is_none());
    let knows_all_names =
        context.all_found && !definitions.loads_code && !has_star_import && !own.has("propertyMissing");
    found.extend(undefined_names(bare_names, &definitions, knows_all_names));
    found
}

fn is_defined(name: &str, own: &OwnNames, definitions: &Definitions) -> bool {
    let mut built_in = OF_GROOVY.split(' ').chain(globals::NAMES).chain(globals::UNSUPPORTED.iter().copied());
    let is_like_class = name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase);
    let is_environment_variable = definitions.is_variable(name) && !definitions.locals.contains(name);
    is_like_class || name.ends_with("[]") || own.has(name) || is_environment_variable || built_in.any(|it| it == name)
}

/// Reports the first use of each name.
fn undefined_names(uses: Vec<(String, Span)>, definitions: &Definitions, knows_all_names: bool) -> Vec<Diagnostic> {
    let first_uses: HashMap<String, Span> = uses.into_iter().rev().collect();
    let mut found = vec![];
    for (name, span) in first_uses {
        let message = format!("nothing in this file defines `{name}`");
        let near_local = definitions.locals.iter().take(MAX_COMPARED).find(|local| is_typo_of(&name, local));
        let warning = match near_local.map(String::as_str).or_else(|| definitions.misspelt_variable(&name)) {
            _ if definitions.locals.contains(&name) && knows_all_names => {
                Diagnostic::warning("undefined-name", format!("the variable `{name}` is not in scope here"))
                    .help("a `def` is seen only in its own block, and never in a method; @Field is seen everywhere")
            }
            Some(meant) => did_you_mean("undefined-name", message, meant),
            None if knows_all_names && steps::names().any(|step| step == name) => {
                Diagnostic::warning("undefined-name", message).help(format!("to call the step, write `{name}()`"))
            }
            // A name in capitals is likely to be one of the controller's or the agent's variables.
            None if knows_all_names && name.contains(char::is_lowercase) => {
                Diagnostic::warning("undefined-name", message)
                    .help(format!("if the job supplies it, pass --param {name}=VALUE or --var {name}=VALUE"))
            }
            None => continue,
        };
        found.push(warning.at(&span));
    }
    found.sort_by_key(|warning| warning.span.as_ref().map(|span| span.range().start));
    found
}

fn property(expr: &Expr, definitions: &Definitions, is_self_contained: bool) -> Option<Diagnostic> {
    let path = expr.as_path()?;
    let (owner, name) = path.rsplit_once('.')?;
    match owner {
        "env" => {
            let meant = definitions.misspelt_variable(name)?;
            Some(did_you_mean("undefined-name", format!("nothing in this file sets `env.{name}`"), meant))
        }
        "params" if !definitions.variables.contains(name) => {
            let declared = || definitions.parameters.iter().map(String::as_str);
            let is_near = declared().take(MAX_COMPARED).any(|it| is_typo_of(name, it) || name.eq_ignore_ascii_case(it));
            let declares_all = is_self_contained && !definitions.parameters.is_empty();
            let warning =
                Diagnostic::warning("undefined-name", format!("no parameter `{name}` is declared, so this is null"));
            (is_near || declares_all).then(|| warning.suggest(name, declared()))
        }
        "currentBuild" if !BUILD_PROPERTIES.split(' ').any(|known| known == name) => {
            let warning = Diagnostic::warning("unknown-member", format!("`currentBuild` has no property `{name}`"));
            Some(warning.suggest(name, BUILD_PROPERTIES.split(' ')))
        }
        _ => None,
    }
}

fn read_only_property(target: &Expr) -> Option<Diagnostic> {
    let path = written_path(target)?;
    let help = match path.split_once('.')? {
        ("params", _) => "copy it into a variable of your own".into(),
        ("currentBuild", name)
            if BUILD_PROPERTIES.split(' ').any(|it| it == name) && !WRITABLE_BUILD_PROPERTIES.contains(&name) =>
        {
            format!("a script can set only {}", WRITABLE_BUILD_PROPERTIES.join(", "))
        }
        _ => return None,
    };
    Some(Diagnostic::warning("unknown-member", format!("`{path}` cannot be assigned to")).help(help))
}

fn missing_stash(expr: &Expr, definitions: &Definitions) -> Option<Diagnostic> {
    let ("unstash", args) = expr.as_plain_call()? else { return None };
    let name = main_argument(args, "name")?.as_text()?;
    let stashes = definitions.stashes.as_ref().filter(|stashes| !stashes.contains(name))?;
    let warning = Diagnostic::warning("unknown-stash", format!("no step in this file makes the stash `{name}`"));
    Some(warning.suggest(name, stashes.iter().map(String::as_str)))
}

/// Reports the calls of methods that a `String` does not have.
pub fn methods_of_text(module: &mut Module, types: &LocalTypes) -> Vec<Diagnostic> {
    let file = &module.file.clone();
    let mut found = vec![];
    module.visit(&mut |expr| {
        if let ExprKind::Call(call) = &expr.kind
            && let Some(target) = &call.target
            && let Some(name) = call.name.as_text()
            && types.kind_of(target) == Some(Kind::Text)
            && !methods_of("String").any(|known| known == name)
        {
            let warning = Diagnostic::warning("unknown-member", format!("text has no method `{name}`"));
            found.push(warning.at(&call.name.at.span(file)).suggest(name, methods_of("String")));
        }
        true
    });
    found
}
