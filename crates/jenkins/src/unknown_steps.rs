//! The calls in a script that nothing here would answer.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use pipewright_config::Request;
use pipewright_groovy::ast::{Expr, ExprKind, Module, TextRange};
use pipewright_source::Span;

use crate::calls::script_of;
use crate::compile::Compiled;
use crate::libraries::Library;
use crate::recognition::library_roots;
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

/// Code with one of these words may give a closure another object to speak to, whose methods are then no steps.
const DELEGATING: [&str; 4] = ["delegate", "Delegate", "rehydrate", ".with("];

/// The method that runs its closure with another object as the delegate.
const WITH: &str = "with";

/// Names that mean something other than a step in this script.
pub struct OwnNames<'a> {
    written: HashSet<String>,
    /// In a library's source: the other `vars`, with their paths.
    neighbours: HashMap<String, String>,
    libraries: &'a [Arc<Library>],
}

impl<'a> OwnNames<'a> {
    pub fn of(script: &mut Module, libraries: &'a [Arc<Library>], request: Request) -> Self {
        let members =
            script.script.methods.iter().map(|it| &it.name).chain(script.script.fields.iter().map(|it| &it.name));
        let mut written: HashSet<String> =
            members.chain(script.imports.iter().flat_map(|it| &it.alias)).map(ToString::to_string).collect();
        script.visit(&mut |expr| {
            if let ExprKind::Assign(target, ..) = &expr.kind {
                written.extend(target.as_path());
            }
            true
        });
        let paths =
            library_roots(request.file).filter_map(|root| request.loader.list(None, &format!("{root}vars")).ok());
        let named = |path: String| Some((path.rsplit('/').next()?.strip_suffix(".groovy")?.to_string(), path));
        Self { written, neighbours: paths.flatten().filter_map(named).collect(), libraries }
    }

    pub fn has(&self, name: &str) -> bool {
        self.written.contains(name)
            || self.neighbours.contains_key(name)
            || self.libraries.iter().any(|library| library.has_variable(name))
    }

    /// Drops the names that stand in a closure whose names may belong to another object.
    pub fn drop_delegated(&self, found: &mut Vec<(String, Span)>, script: &mut Module, request: Request) {
        // For `with` and for each of the script's own names, where the closures that are passed to it lie.
        let mut closures: HashMap<String, Vec<TextRange>> = HashMap::new();
        script.visit(&mut |expr| {
            let ExprKind::Call(call) = &expr.kind else { return true };
            let receiver = match call.name.as_text() {
                Some(name) if name == WITH || call.target.is_none() => Some(name.to_string()),
                _ => call.target.as_ref().and_then(Expr::as_path),
            };
            if let Some(receiver) = receiver.filter(|name| name == WITH || self.has(name)) {
                let passed = call.args.iter().filter(|it| matches!(it.kind, ExprKind::Closure(_)));
                closures.entry(receiver).or_default().extend(passed.map(|it| it.at));
            }
            true
        });
        for (receiver, ranges) in closures {
            let is_inside = |(_, span): &(String, Span)| {
                ranges.iter().any(|range| range.span(&script.file).range().contains(&span.range().start))
            };
            if found.iter().any(is_inside) && (receiver == WITH || self.may_delegate(&receiver, script, request)) {
                found.retain(|name| !is_inside(name));
            }
        }
    }

    /// Whether a closure that is passed to `name` may be written in a language of its own.
    fn may_delegate(&self, name: &str, script: &Module, request: Request) -> bool {
        let own = self.written.contains(name).then(|| script.file.clone());
        let neighbour = self.neighbours.get(name).and_then(|path| request.loader.read(None, path).ok());
        let libraries = self.libraries.iter().filter(|library| library.has_variable(name));
        let mut files = own
            .into_iter()
            .chain(neighbour)
            .chain(libraries.flat_map(|it| it.sources_behind(name, request.loader.as_ref())));
        files.any(|file| DELEGATING.iter().any(|word| file.text().contains(word)))
    }
}

pub fn find(compiled: &Compiled, libraries: &[Arc<Library>], request: Request) -> Vec<(String, Span)> {
    let mut script = script_of(compiled);
    let file = &compiled.module.file;
    let own = OwnNames::of(&mut script, libraries, request);
    if own.has("methodMissing") || script.imports.iter().any(|import| import.is_static && import.alias.is_none()) {
        return vec![];
    }
    let mut found: Vec<(String, Span)> = vec![];
    script.visit(&mut |expr| {
        if let ExprKind::Call(call) = &expr.kind
            && let Some((name, _)) = expr.as_plain_call()
            && !(own.has(name) || GROOVY_METHODS.contains(&name) || compiled.symbols.contains(name))
            && steps::support(name, request.settings).is_none()
        {
            found.push((name.to_string(), call.name.at.span(file)));
        }
        true
    });
    own.drop_delegated(&mut found, &mut script, request);
    found
}
