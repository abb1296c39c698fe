//! The code that Jenkins's CPS engine compiles but does not run as Groovy would, and methods that are too large for it.

use std::collections::HashSet;

use pipewright_groovy::ast::{Call, ClassDecl, Expr, ExprKind, Function, Module};
use pipewright_source::Diagnostic;

use crate::steps;

/// The methods of lists, maps and text that take a closure, but cannot call one that is rewritten for CPS.
const NATIVE_METHODS: &str =
    "computeIfAbsent dropWhile eachLine forEach grep removeIf sort splitEachLine toSorted toUnique unique withDefault";

/// A method and its closures compile to one Java method, which may have 64 kB of bytecode. That is reached at
/// somewhere between 2,000 and 3,000 expressions.
const LARGE_METHOD_EXPRESSIONS: usize = 2400;

/// `module` must be resolved.
pub fn lint(module: &mut Module) -> Vec<Diagnostic> {
    let file = &module.file.clone();
    let mut found = vec![];
    let mut check = |function: &mut Function, cps_methods: &HashSet<String>| {
        let is_non_cps = function.is_non_cps;
        let mut expressions = 0;
        function.visit(&mut |expr| {
            expressions += 1;
            let ExprKind::Call(call) = &expr.kind else { return true };
            let mismatch = if is_non_cps { call_of_cps_code(expr, cps_methods) } else { closure_for_native_code(call) };
            if let Some(warning) = mismatch {
                found.push(warning.at(&call.name.at.span(file)));
            }
            true
        });
        if expressions > LARGE_METHOD_EXPRESSIONS && !is_non_cps {
            let start = function.body.first().map_or(function.at, |first| first.at);
            found.push(large_method(&function.name, expressions).at(&start.span(file)));
        }
    };
    check(&mut module.main, &HashSet::new());
    for class in module.classes.iter_mut().chain([&mut module.script]) {
        let cps_methods = cps_methods_of(class);
        for function in class.functions() {
            check(function, &cps_methods);
        }
    }
    found
}

/// The names of the methods of which no overload is `@NonCPS`.
fn cps_methods_of(class: &ClassDecl) -> HashSet<String> {
    let non_cps: HashSet<&str> = class.methods.iter().filter(|it| it.is_non_cps).map(|it| &*it.name).collect();
    class.methods.iter().map(|it| &*it.name).filter(|name| !non_cps.contains(name)).map(String::from).collect()
}

fn call_of_cps_code(expr: &Expr, cps_methods: &HashSet<String>) -> Option<Diagnostic> {
    let (name, _) = expr.as_plain_call()?;
    let (kind, fix) = if cps_methods.contains(name) {
        ("method", format!("mark `{name}` @NonCPS too, or call it from an ordinary method"))
    } else if steps::names().any(|step| step == name) && steps::waits(name) {
        ("step", "call it from an ordinary method".into())
    } else {
        return None;
    };
    let message =
        format!("on Jenkins a @NonCPS method, a constructor or an initialiser ends where it calls the {kind} `{name}`");
    Some(Diagnostic::warning("cps-mismatch", message).help(fix))
}

fn closure_for_native_code(call: &Call) -> Option<Diagnostic> {
    let name = call.name.as_text().filter(|name| NATIVE_METHODS.split(' ').any(|native| native == *name))?;
    let has_closure = matches!(call.args.last()?.kind, ExprKind::Closure(_));
    let message = format!("on Jenkins `{name}` stops at the first call of its closure, and gives that call's result");
    let fix = if name == "eachLine" { "use `readLines().each`" } else { "move it into a @NonCPS method" };
    (call.target.is_some() && has_closure).then(|| Diagnostic::warning("cps-mismatch", message).help(fix))
}

fn large_method(name: &str, expressions: usize) -> Diagnostic {
    let what = if name == "run" { "the code outside methods".into() } else { format!("the method `{name}`") };
    let message = format!("{what} has {expressions} expressions, and Jenkins may fail with \"Method too large\"");
    Diagnostic::warning("method-too-large", message).help("move some of its steps into methods of their own")
}
