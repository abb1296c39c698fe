//! The methods that Java and Groovy give their own types. An answer of `None` means that no method fits.

mod builders;
mod closures;
mod codecs;
mod dates;
mod format;
mod iteration;
mod iterators;
mod json;
mod lists;
mod locations;
mod maps;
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

pub use json::{from_json, to_json};
pub(crate) use numbers::{arithmetic, parse_number};
pub use pattern_syntax::compile_pattern;
pub(crate) use patterns::{Patterns, match_operator};
pub(crate) use statics::{constant, construct};

use crate::{Result, UNKNOWN, Value, Vm};

type Answer = Result<Option<Value>>;

fn answer(value: impl Into<Value>) -> Answer {
    Ok(Some(value.into()))
}

/// The first of several sets of methods that has one that fits.
macro_rules! first_answer {
    ($($attempt:expr),+) => {{
        $(if let Some(value) = $attempt? { return Ok(Some(value)); })+
        Ok(None)
    }};
}
use first_answer;

pub(crate) fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    let settled = || args.iter().map(Value::settled).collect::<Vec<_>>();
    let own = match this {
        Value::Str(_) | Value::GStr(_) if name == "equals" => Ok(None),
        Value::Str(_) | Value::GStr(_) => strings::call(vm, this, name, &settled()),
        Value::Map(map) => maps::call(vm, this, map, name, args),
        Value::Closure(closure) => closures::call(vm, this, closure, name, args),
        Value::Class(class) => statics::call(vm, class, name, &settled()),
        Value::Char(_) | Value::Bool(_) => number_methods::call_scalar(vm, this, name, args),
        _ if this.is_number() => number_methods::call(vm, this, name, args),
        _ if this.is_sequence() => lists::call(vm, this, name, args),
        _ => Ok(None),
    };
    first_answer!(own, objects::call(vm, this, name, args), iteration::call(vm, this, name, args))
}

/// Whether the real thing may have a method of this name, so that the lack is ours and not the script's mistake.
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
    // Each line is a kind of value, then the names in its metaclass in Groovy 2.4.21.
    let lines = include_str!("groovy_methods.txt").lines().filter_map(|line| line.split_once(' '));
    lines.filter(|(owner, _)| [kind, "Object"].contains(owner)).any(|(_, names)| names.split(' ').any(|it| it == name))
}

/// In a rehearsal, a call whose result cannot be known.
pub(crate) fn rehearse(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Answer {
    if !vm.is_rehearsal() {
        return Ok(None);
    }
    if !vm.is_unknown(this) {
        let computes = this.scalar_text().is_some() && !matches!(this, Value::Class(class) if class.source.is_some());
        let asks =
            matches!(name, "contains" | "containsKey" | "isCase" | "parseText" | "parse" | "matcher" | "get" | "getAt");
        let keeps_text = matches!(name, "plus" | "replace" | "format" | "new");
        let is_lost = (computes && !keeps_text || asks && !matches!(this, Value::Object(_)))
            && args.iter().any(|arg| vm.is_unknown(arg));
        return Ok(is_lost.then(|| UNKNOWN.into()));
    }
    match (name, args.last()) {
        ("trim" | "toString" | "stripIndent" | "stripMargin" | "plus", _) => Ok(None),
        ("replace" | "replaceAll" | "toLowerCase" | "toUpperCase", _) => answer(this.clone()),
        (_, Some(block @ Value::Closure(closure))) => {
            vm.guess();
            vm.invoke(block, &vec![UNKNOWN.into(); closure.arity()])?;
            answer(UNKNOWN)
        }
        _ => answer(UNKNOWN),
    }
}
