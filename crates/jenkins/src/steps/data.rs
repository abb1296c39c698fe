//! Steps that read and write JSON, YAML, properties and Maven's POM.

use pipewright_groovy::{Result, Unknown, Value, from_json, to_json};

use super::{StepCall, files, yaml};
use crate::globals::Record;
use crate::results::abort;

pub fn read(call: &mut StepCall) -> Result {
    if call.name == "readMavenPom" && call.text_or_empty("file")?.is_empty() {
        call.args.insert("file", "pom.xml".into());
    }
    let from_file = |call: &mut StepCall| {
        let path = call.path("file")?;
        let text =
            decode(call.name, &call.read(&path)?).map_err(|cause| abort(format!("cannot read {path}: {cause}")))?;
        let more = call.text_or_empty("text")?;
        parse(call, &format!("{text}\n{more}"))
    };
    match call.text("text")? {
        _ if call.vm.is_unknown(&call.value("text")) => Ok(Unknown.into()),
        Some(text) if call.value("file").is_null() => parse(call, &text),
        _ => super::run_action(call, &from_file, Unknown.into()),
    }
}

/// A POM declares its own encoding.
fn decode(step: &str, bytes: &[u8]) -> std::result::Result<String, Box<dyn std::error::Error>> {
    if step == "readMavenPom" && bytes.len() <= pipewright_source::MAX_FILE_BYTES {
        return Ok(pipewright_reports::decode_xml(bytes)?.into_owned());
    }
    Ok(pipewright_source::decode(bytes)?)
}

fn parse(call: &mut StepCall, text: &str) -> Result {
    match call.name {
        "readJSON" => from_json(text),
        "readYaml" => yaml::read(text),
        "readMavenPom" => {
            roxmltree::Document::parse(text).map(|document| pom(document.root_element(), 0)).map_err(abort)
        }
        _ => properties(call, text),
    }
}

fn properties(call: &mut StepCall, text: &str) -> Result {
    let mut all = indexmap::IndexMap::new();
    for (name, value) in call.value("defaults").as_map().map(|map| map.entries()).unwrap_or_default() {
        all.insert(call.vm.text(&name)?, call.vm.text(&value)?);
    }
    // The parser reads Latin-1, so all but ASCII is given to it as escapes.
    let mut escaped = String::new();
    for unit in text.encode_utf16() {
        match u8::try_from(unit) {
            Ok(byte) if byte.is_ascii() => escaped.push(char::from(byte)),
            _ => escaped.push_str(&format!("\\u{unit:04x}")),
        }
    }
    java_properties::PropertiesIter::new(escaped.as_bytes())
        .read_into(|name, value| _ = all.insert(name, value))
        .map_err(abort)?;
    if call.flag("interpolate", false) {
        interpolate(&mut all);
    }
    Ok(Value::map(all))
}

/// Replaces each `${name}` in the values with that property.
fn interpolate(all: &mut indexmap::IndexMap<String, String>) {
    /// A longer value is not filled in, so that properties which name each other cannot keep doubling in size.
    const MAX_VALUE_BYTES: usize = 1 << 16;
    for index in 0..all.len() {
        let mut filled = String::new();
        let mut rest = all[index].as_str();
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, after)| Some((before, after.split_once('}')?)))
        {
            filled.push_str(before);
            match all.get(name) {
                Some(value) if value.len() < MAX_VALUE_BYTES => filled.push_str(value),
                _ => filled.push_str(&format!("${{{name}}}")),
            }
            rest = after;
        }
        all[index] = filled + rest;
    }
}

fn pom(element: roxmltree::Node, depth: usize) -> Value {
    const LISTS: [&str; 8] =
        ["modules", "dependencies", "plugins", "profiles", "developers", "licenses", "repositories", "executions"];
    const ALWAYS: [&str; 9] =
        ["artifactId", "groupId", "version", "name", "description", "url", "parent", "scope", "build"];
    let children = element.children().filter(|child| child.is_element() && depth < 32);
    let named = children.clone().map(|child| (child.tag_name().name(), pom(child, depth + 1)));
    match element.tag_name().name() {
        name if LISTS.contains(&name) => Value::list(named.map(|(_, value)| value)),
        "properties" | "configuration" => Value::map(named),
        _ if children.count() == 0 => element.text().unwrap_or_default().trim().into(),
        _ => {
            let lists = LISTS.map(|name| (name, Value::list(Vec::<Value>::new())));
            let others = [("packaging", "jar".into()), ("properties", Value::Map(Default::default()))];
            Record::value(
                "org.apache.maven.model.Model",
                ALWAYS.map(|name| (name, Value::Null)).into_iter().chain(lists).chain(others).chain(named),
            )
        }
    }
}

pub fn write(call: &mut StepCall) -> Result {
    let text = match call.name {
        "writeJSON" => {
            let indent = call.number("pretty").unwrap_or(0.0) as usize;
            let json = call.value("json");
            to_json(call.vm, &json, indent)?
        }
        _ => {
            let documents = if call.value("datas").is_null() { vec![call.value("data")] } else { call.list("datas")? };
            documents.iter().map(|document| yaml::write(call.vm, document)).collect::<Result<Vec<_>>>()?.join("---\n")
        }
    };
    if call.flag("returnText", false) {
        return Ok(text.into());
    }
    let to_file = |call: &mut StepCall| {
        let path = call.path("file")?;
        if call.name == "writeYaml" {
            files::refuse_to_overwrite(call, &path)?;
        }
        call.write(&path, text.as_bytes(), None)
    };
    super::run_action(call, &to_file, Value::Null)
}
