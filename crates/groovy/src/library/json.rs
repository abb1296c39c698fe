//! Reading and writing JSON, as the classes of `groovy.json` do.

use super::json_lib::JsonNull;
use super::{MethodResult, parse_number, returning};
use crate::{Native, Result, Thrown, Value, Vm};

/// The indentation of `prettyPrint` and `toPrettyString`.
pub const PRETTY_INDENT: usize = 4;
const MAX_INDENT: usize = 16;

/// Parses JSON into maps, lists and scalars. A byte order mark is ignored.
pub fn from_json(text: &str) -> Result {
    let json = serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Thrown::new("JsonException", error.to_string()))?;
    convert(json)
}

fn convert(json: serde_json::Value) -> Result {
    use serde_json::Value as Json;
    Ok(match json {
        Json::Null => Value::Null,
        Json::Bool(it) => it.into(),
        Json::String(text) => text.into(),
        Json::Number(number) => match number.as_i64() {
            Some(integer) => Value::integer(integer),
            None => parse_number("BigDecimal", &number.to_string())?,
        },
        Json::Array(items) => Value::list(items.into_iter().map(convert).collect::<Result<Vec<_>>>()?),
        Json::Object(entries) => {
            Value::map(entries.into_iter().map(|(key, it)| Ok((key, convert(it)?))).collect::<Result<Vec<_>>>()?)
        }
    })
}

/// Writes `value` as JSON with `indent` spaces for each level, or on one line if `indent` is zero.
pub fn to_json(vm: &mut Vm, value: &Value, indent: usize) -> Result<String> {
    let mut out = String::new();
    write(vm, &mut out, value, indent.min(MAX_INDENT), 0)?;
    Ok(out)
}

/// Escapes `text` for a JSON string, without the quotes. As in Groovy, everything outside ASCII is escaped.
pub fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    let mut out = String::new();
    for unit in quoted[1..quoted.len() - 1].encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => out.push(byte.into()),
            _ => out += &format!("\\u{unit:04x}"),
        }
    }
    out
}

fn write(vm: &mut Vm, out: &mut String, value: &Value, indent: usize, level: usize) -> Result<()> {
    // An object's entries have keys, and an array's have none.
    let (brackets, entries): (_, Vec<(Option<Value>, Value)>) = match value {
        Value::Map(map) => ("{}", map.entries().into_iter().map(|(key, value)| (Some(key), value)).collect()),
        Value::Object(object) if !object.class.is_enum() => {
            ("{}", object.properties().into_iter().map(|(name, it)| (Some(name.into()), it)).collect())
        }
        _ if value.is_sequence() => ("[]", vm.items(value)?.into_iter().map(|item| (None, item)).collect()),
        _ => {
            let text = vm.text(value)?;
            let is_null = value.is_null() || value.downcast::<JsonNull>().is_some();
            if is_null || value.is_number() || matches!(value, Value::Bool(_)) {
                out.push_str(&text);
            } else {
                out.extend(["\"", &escaped(&text), "\""]);
            }
            return Ok(());
        }
    };
    let new_line = |level: usize| if indent > 0 { format!("\n{}", " ".repeat(indent * level)) } else { String::new() };
    let (open, close) = brackets.split_at(1);
    out.extend([open, &new_line(level + 1)]);
    for (index, (key, item)) in entries.iter().enumerate() {
        if index > 0 {
            out.extend([",", &new_line(level + 1)]);
        }
        if let Some(key) = key {
            out.extend(["\"", &escaped(&vm.text(key)?), if indent > 0 { "\": " } else { "\":" }]);
        }
        vm.deeper(|vm| write(vm, out, item, indent, level + 1))?;
        if out.len() > crate::value::MAX_TEXT_BYTES {
            vm.reserve_text(out.len())?;
        }
    }
    out.extend([&new_line(level), close]);
    Ok(())
}

pub struct Slurper {
    /// Whether it is a `JsonSlurper`, whose maps are lazy, and not a `JsonSlurperClassic`.
    pub is_lazy: bool,
}

fn mark_lazy_maps(vm: &Vm, parsed: &Value) {
    let mut children = parsed.elements();
    if let Value::Map(map) = parsed {
        vm.mark_unserializable(parsed, "groovy.json.internal.LazyMap");
        children.extend(map.entries().into_iter().map(|(_, value)| value));
    }
    for child in &children {
        mark_lazy_maps(vm, child);
    }
}

impl Native for Slurper {
    fn class_name(&self) -> &str {
        "groovy.json.JsonSlurper"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        let ("parseText", [text]) = (name, args) else { return Ok(None) };
        let parsed = from_json(&vm.text(text)?)?;
        if self.is_lazy {
            mark_lazy_maps(vm, &parsed);
        }
        returning(parsed)
    }
}

/// A `JsonBuilder`, with its content.
pub struct Builder(pub crate::collections::Shared<Value>);

impl Native for Builder {
    fn class_name(&self) -> &str {
        "groovy.json.JsonBuilder"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        match (name, args) {
            ("toString", []) => returning(to_json(vm, &self.0.get(), 0)?),
            ("toPrettyString", []) => returning(to_json(vm, &self.0.get(), PRETTY_INDENT)?),
            ("getContent", []) => returning(self.0.get()),
            ("call", [content @ (Value::Map(_) | Value::List(_))]) => {
                *self.0.lock() = content.clone();
                returning(content.clone())
            }
            _ => Ok(None),
        }
    }
}
