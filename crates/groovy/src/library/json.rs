//! `groovy.json`.

use super::{Answer, answer, parse_number};
use crate::{Native, Result, Thrown, Value, Vm};

pub fn from_json(text: &str) -> Result {
    fn convert(json: serde_json::Value) -> Result {
        use serde_json::Value as Json;
        Ok(match json {
            Json::Null => Value::Null,
            Json::Bool(it) => it.into(),
            Json::String(text) => text.into(),
            Json::Number(number) => number
                .as_i64()
                .map_or_else(|| parse_number("BigDecimal", &number.to_string()), |it| Ok(Value::integer(it)))?,
            Json::Array(items) => Value::list(items.into_iter().map(convert).collect::<Result<Vec<_>>>()?),
            Json::Object(entries) => {
                Value::map(entries.into_iter().map(|(key, it)| Ok((key, convert(it)?))).collect::<Result<Vec<_>>>()?)
            }
        })
    }
    convert(
        serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| Thrown::new("JsonException", error.to_string()))?,
    )
}

/// On one line, or with `indent` spaces for each level.
pub fn to_json(vm: &mut Vm, value: &Value, indent: usize) -> Result<String> {
    let mut out = String::new();
    write(vm, &mut out, value, indent.min(16), 0).map(|()| out)
}

/// Groovy escapes everything outside ASCII.
pub fn escaped(text: &str) -> String {
    let quoted = serde_json::Value::from(text).to_string();
    let spell = |unit: u16| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii)
            .map_or_else(|| format!("\\u{unit:04x}"), |byte| char::from(byte).into())
    };
    quoted[1..quoted.len() - 1].encode_utf16().map(spell).collect()
}

fn write(vm: &mut Vm, out: &mut String, value: &Value, indent: usize, level: usize) -> Result<()> {
    let (brackets, entries): (_, Vec<(Option<Value>, Value)>) = match value {
        Value::Map(map) => ("{}", map.entries().into_iter().map(|(key, value)| (Some(key), value)).collect()),
        Value::Object(object) if !object.class.is_enum() => {
            ("{}", object.properties().into_iter().map(|(name, it)| (Some(name.into()), it)).collect())
        }
        _ if value.is_sequence() => ("[]", vm.items(value)?.into_iter().map(|item| (None, item)).collect()),
        _ => {
            let (text, is_bare) = (vm.text(value)?, value.is_number() || matches!(value, Value::Null | Value::Bool(_)));
            *out += &if is_bare { text } else { format!("\"{}\"", escaped(&text)) };
            return Ok(());
        }
    };
    let new_line = |level: usize| if indent > 0 { format!("\n{}", " ".repeat(indent * level)) } else { String::new() };
    out.extend([&brackets[..1], &new_line(level + 1)]);
    for (index, (key, item)) in entries.iter().enumerate() {
        if index > 0 {
            out.extend([",", &new_line(level + 1)]);
        }
        if let Some(key) = key {
            out.extend(["\"", &escaped(&vm.text(key)?), if indent > 0 { "\": " } else { "\":" }]);
        }
        vm.deeper(|vm| write(vm, out, item, indent, level + 1))?;
        if out.len() > crate::value::MAX_TEXT_BYTES {
            vm.room_for_text(out.len())?;
        }
    }
    out.extend([&new_line(level), &brackets[1..]]);
    Ok(())
}

pub struct Slurper;

impl Native for Slurper {
    fn class_name(&self) -> &str {
        "groovy.json.JsonSlurper"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        let ("parseText", [text]) = (name, args) else { return Ok(None) };
        from_json(&vm.text(text)?).map(Some)
    }
}

pub struct Builder(pub crate::collections::Shared<Value>);

impl Native for Builder {
    fn class_name(&self) -> &str {
        "groovy.json.JsonBuilder"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> Answer {
        match (name, args) {
            ("toString" | "toPrettyString", []) => {
                answer(to_json(vm, &self.0.get(), if name == "toString" { 0 } else { 4 })?)
            }
            ("getContent", []) => answer(self.0.get()),
            ("call", [content @ (Value::Map(_) | Value::List(_))]) => {
                *self.0.lock() = content.clone();
                answer(content.clone())
            }
            _ => Ok(None),
        }
    }
}
