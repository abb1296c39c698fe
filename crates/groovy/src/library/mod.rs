//! The methods that Java and Groovy give their own types.
//!
//! Each module matches on a method's name and arguments, and returns `None` if it has no method that fits.

mod builders;
mod closures;
mod codecs;
mod constructors;
mod dates;
mod dry_run;
mod format;
mod items;
mod iteration;
mod iterators;
mod json;
mod json_lib;
mod lists;
mod locations;
mod maps;
mod matchers;
mod number_methods;
mod numbers;
mod objects;
mod pattern_syntax;
mod patterns;
mod sequences;
mod statics;
mod strings;
mod templates;
mod utilities;
mod xml;

pub(crate) use constructors::construct;
pub(crate) use dry_run::call_with_unknown;
pub use json::{from_json, to_json};
pub use json_lib::to_json_lib;
pub(crate) use numbers::{arithmetic, parse_number};
pub use pattern_syntax::compile_pattern;
pub(crate) use patterns::{PatternCache, match_operator};
pub(crate) use statics::constant;
pub use utilities::Random;

use crate::collections::Flavor;
use crate::{Result, Value, Vm};

/// The value that a method returned, or `None` if no method has that name and takes those arguments.
type MethodResult = Result<Option<Value>>;

/// The result of a method that was found and returned `value`.
fn returning(value: impl Into<Value>) -> MethodResult {
    Ok(Some(value.into()))
}

/// Tries several groups of methods in turn, and returns from the function with the first that has the method.
macro_rules! first_match {
    ($($attempt:expr),+) => {{
        $(if let Some(value) = $attempt? { return Ok(Some(value)); })+
        Ok(None)
    }};
}
use first_match;

/// Calls a built-in method: first among those of the value's own type, then among those that every object has.
pub(crate) fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    if this.flavor() == Flavor::JsonLib
        && let Some(value) = json_lib::call(vm, this, name, args)?
    {
        return Ok(Some(value));
    }
    let plain_args = || args.iter().map(Value::gstring_to_string).collect::<Vec<_>>();
    let own = match this {
        Value::Str(_) | Value::GStr(_) if name == "equals" => Ok(None),
        Value::Str(_) | Value::GStr(_) => strings::call(vm, this, name, &plain_args()),
        Value::Map(map) => maps::call(vm, this, map, name, args),
        Value::Closure(closure) => closures::call(vm, this, closure, name, args),
        Value::Class(class) => statics::call(vm, class, name, &plain_args()),
        Value::Char(_) | Value::Bool(_) => number_methods::call_char_or_boolean(vm, this, name, args),
        _ if this.is_number() => number_methods::call(vm, this, name, args),
        _ if this.is_sequence() => lists::call(vm, this, name, args),
        _ => Ok(None),
    };
    first_match!(own, objects::call(vm, this, name, args), iteration::call(vm, this, name, args))
}

/// Whether real Groovy may have a method of this name.
/// If so, a failed call is an unsupported feature and not the script's mistake.
pub(crate) fn may_exist(this: &Value, name: &str) -> bool {
    let kind = match this {
        Value::Native(_) => return true,
        Value::Class(class) if class.source.is_none() => return true,
        _ if matches!(name, "plus" | "minus" | "multiply" | "div") => return false,
        Value::Str(_) | Value::GStr(_) => "String",
        Value::Map(_) => "Map",
        Value::Closure(_) => "Closure",
        Value::Class(_) => "Class",
        Value::Object(object) if object.class.is_a("java.lang.Throwable") => "Throwable",
        Value::Object(_) | Value::Entry(_) => "Object",
        _ if this.is_sequence() => "List",
        _ => "Number",
    };
    methods_of(kind).any(|known| known == name)
}

/// The names of all the methods that real Groovy gives a `String`, `List`, `Map`, `Number` or `Throwable`.
pub fn methods_of(kind: &str) -> impl Iterator<Item = &'static str> {
    // Each line is a kind of value, then the names in its metaclass in Groovy 2.4.21.
    let lines = include_str!("groovy_methods.txt").lines().filter_map(|line| line.split_once(' '));
    lines.filter(move |(owner, _)| [kind, "Object"].contains(owner)).flat_map(|(_, names)| names.split(' '))
}
