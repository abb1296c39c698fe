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
        let merged = pair[1]
            .elements()
            .into_iter()
            .chain([pair[1].clone()])
            .filter_map(|it| it.as_map().map(|it| it.entries()))
            .flatten();
        merged.for_each(|(key, value)| _ = map.get(key.clone()).or_else(|| map.insert(key, value)));
    }
    Value::Map(map.into())
}

/// Several documents give a list.
pub fn read(text: &str) -> Result {
    let (mut open, mut current, mut anchors) = (vec![], Vec::<Value>::new(), HashMap::new());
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
        anchors.extend(anchor.map(|id| (id, value.clone())));
        current.push(value);
    }
    Ok(if current.len() > 1 {
        Value::list(current)
    } else {
        current.pop().unwrap_or_else(|| Value::Map(Default::default()))
    })
}

pub fn write(vm: &mut Vm, value: &Value) -> Result<String> {
    Ok(lines(vm, value)?.0.join("\n") + "\n")
}

/// And whether they are a block, which cannot follow a key on its line.
fn lines(vm: &mut Vm, value: &Value) -> Result<(Vec<String>, bool)> {
    let mut all = vec![];
    if let Some(map) = value.as_map() {
        for (key, item) in map.entries() {
            let (key, (inner, is_block)) =
                (vm.deeper(|vm| lines(vm, &key))?.0.concat(), vm.deeper(|vm| lines(vm, &item))?);
            all.push(if is_block { format!("{key}:") } else { format!("{key}: {}", inner.concat()) });
            all.extend(
                inner
                    .iter()
                    .filter(|_| is_block)
                    .map(|line| format!("{}{line}", if item.is_sequence() { "" } else { "  " })),
            );
        }
    } else if value.is_sequence() {
        for item in vm.items(value)? {
            let inner = vm.deeper(|vm| lines(vm, &item))?.0;
            all.extend(
                inner.iter().enumerate().map(|(index, line)| format!("{} {line}", if index == 0 { '-' } else { ' ' })),
            );
        }
    }
    if !all.is_empty() {
        return Ok((all, true));
    }
    let text = if value.as_map().is_some() { "{}".into() } else { vm.text(value)? };
    let is_plain =
        value.as_str().is_none() || !text.contains('\n') && read(&text).is_ok_and(|it| it.as_str() == Some(&text));
    Ok((vec![if is_plain { text } else { serde_json::Value::from(text).to_string() }], false))
}
