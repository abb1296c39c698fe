//! YAML 1.1 as Groovy values, which is how Jenkins reads it.

use std::collections::HashMap;

use granit_parser::{Event, Parser, ScalarStyle};
use pipewright_groovy::{Map, Result, Value, Vm};

use crate::results::abort;

const MAX_NESTING: usize = 200;

fn scalar(text: &str) -> Value {
    let is_numeric =
        text.contains(|c: char| c.is_ascii_digit()) && text.chars().all(|c| c.is_ascii_digit() || "+-.eE".contains(c));
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => true.into(),
        "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => false.into(),
        _ if !is_numeric => text.into(),
        _ => text
            .parse()
            .map(Value::integer)
            .or_else(|_| text.parse().map(Value::Double))
            .unwrap_or_else(|_| text.into()),
    }
}

fn mapping(children: &[Value]) -> Value {
    let map = Map::default();
    for pair in children.chunks_exact(2) {
        if pair[0].as_str() != Some("<<") {
            map.insert(pair[0].clone(), pair[1].clone());
            continue;
        }
        // A merge key takes a map or a list of maps, and never overrides a key that is already set.
        for source in pair[1].elements().into_iter().chain([pair[1].clone()]) {
            for (key, value) in source.as_map().map(|it| it.entries()).unwrap_or_default() {
                if map.get(key.clone()).is_none() {
                    map.insert(key, value);
                }
            }
        }
    }
    Value::Map(map.into())
}

/// Parses YAML. Text with several documents gives a list of them.
pub fn read(text: &str) -> Result {
    // For each collection that is open, its anchor and the items so far of the collection around it.
    let mut open = vec![];
    let mut current = Vec::<Value>::new();
    let mut anchors = HashMap::new();
    for event in Parser::new_from_str(text) {
        let (event, _) = event.map_err(|error| abort(format!("this is not valid YAML: {error}")))?;
        let mut anchor = event.anchor_id();
        let value = match &event {
            Event::Scalar { value, style: ScalarStyle::Plain { .. }, .. } => scalar(value),
            Event::Scalar { value, .. } => Value::from(&**value),
            Event::Alias { .. } => event.alias_id().and_then(|id| anchors.get(&id).cloned()).into(),
            Event::SequenceStart { .. } | Event::MappingStart { .. } if open.len() == MAX_NESTING => {
                return Err(abort(format!("YAML may nest {MAX_NESTING} deep")));
            }
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                open.push((anchor, std::mem::take(&mut current)));
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let (own_anchor, outer) = open.pop().unwrap_or_default();
                let children = std::mem::replace(&mut current, outer);
                anchor = own_anchor;
                if matches!(event, Event::MappingEnd { .. }) { mapping(&children) } else { Value::list(children) }
            }
            _ => continue,
        };
        if let Some(id) = anchor {
            anchors.insert(id, value.clone());
        }
        current.push(value);
    }
    Ok(if current.len() > 1 {
        Value::list(current)
    } else {
        current.pop().unwrap_or_else(|| Value::Map(Default::default()))
    })
}

pub fn write(vm: &mut Vm, value: &Value) -> Result<String> {
    Ok(render(vm, value)?.lines.join("\n") + "\n")
}

struct Rendered {
    lines: Vec<String>,
    /// A block cannot follow a key on the same line.
    is_block: bool,
}

fn render(vm: &mut Vm, value: &Value) -> Result<Rendered> {
    let mut lines = vec![];
    if let Some(map) = value.as_map() {
        for (key, item) in map.entries() {
            let key = vm.deeper(|vm| render(vm, &key))?.lines.concat();
            let inner = vm.deeper(|vm| render(vm, &item))?;
            if inner.is_block {
                let indent = if item.is_sequence() { "" } else { "  " };
                lines.push(format!("{key}:"));
                lines.extend(inner.lines.iter().map(|line| format!("{indent}{line}")));
            } else {
                lines.push(format!("{key}: {}", inner.lines.concat()));
            }
        }
    } else if value.is_sequence() {
        for item in vm.items(value)? {
            let inner = vm.deeper(|vm| render(vm, &item))?;
            for (index, line) in inner.lines.iter().enumerate() {
                let bullet = if index == 0 { '-' } else { ' ' };
                lines.push(format!("{bullet} {line}"));
            }
        }
    }
    if !lines.is_empty() {
        return Ok(Rendered { lines, is_block: true });
    }
    let text = if value.as_map().is_some() { "{}".into() } else { vm.text(value)? };
    let is_plain =
        value.as_str().is_none() || !text.contains('\n') && read(&text).is_ok_and(|it| it.as_str() == Some(&text));
    let line = if is_plain { text } else { serde_json::Value::from(text).to_string() };
    Ok(Rendered { lines: vec![line], is_block: false })
}
