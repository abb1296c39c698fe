//! Method calls on values that a dry run cannot know.

use super::{MethodResult, returning};
use crate::{Unknown, Value, Vm};

/// Handles a call whose result is unknown because its receiver or an argument is.
/// It returns `None` if the call can be made as usual.
pub(crate) fn call_with_unknown(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    if !vm.is_dry_run() {
        return Ok(None);
    }
    if vm.is_unknown(this) {
        return call_on_unknown(vm, this, name, args);
    }
    if result_depends_on_arguments(this, name) && args.iter().any(|arg| vm.is_unknown(arg)) {
        return returning(Unknown);
    }
    Ok(None)
}

/// Whether the method computes its result from its arguments, rather than storing them or copying their text.
fn result_depends_on_arguments(this: &Value, name: &str) -> bool {
    let is_groovy_class = matches!(this, Value::Class(class) if class.source.is_some());
    let is_builtin_scalar = this.scalar_text().is_some() && !is_groovy_class;
    let copies_text = matches!(name, "plus" | "replace" | "format" | "new");
    let is_query =
        matches!(name, "contains" | "containsKey" | "isCase" | "parseText" | "parse" | "matcher" | "get" | "getAt");
    (is_builtin_scalar && !copies_text) || (is_query && !matches!(this, Value::Object(_)))
}

fn call_on_unknown(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    match (name, args.last()) {
        // These leave the marker of an unknown value intact, so they can run.
        ("trim" | "toString" | "stripIndent" | "stripMargin" | "plus", _) => Ok(None),
        // These could damage the marker, so the text is kept as it is.
        ("replace" | "replaceAll" | "toLowerCase" | "toUpperCase", _) => returning(this.clone()),
        // The closure runs once, so that the dry run sees what it does.
        (_, Some(block @ Value::Closure(closure))) => {
            vm.record_guess();
            vm.invoke(block, &vec![Unknown.into(); closure.arity()])?;
            returning(Unknown)
        }
        _ => returning(Unknown),
    }
}
