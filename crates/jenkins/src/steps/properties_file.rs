//! The step `readProperties`.

use indexmap::IndexMap;
use pipewright_groovy::{Result, Value};

use super::data::{check_size, from_text_or_file};
use super::{StepCall, files};
use crate::results::abort;

pub fn read(call: &mut StepCall) -> Result {
    from_text_or_file(call, parse, &read_file)
}

fn read_file(call: &mut StepCall) -> Result {
    let path = call.path("file")?;
    let bytes = call.read_if_present(&path)?;
    if bytes.is_none() {
        call.line(&format!("WARNING: {path} does not exist, so it adds no properties"));
    }
    // Java reads properties as Latin-1 unless it is told otherwise.
    let encoding = files::encoding(call, "charset", encoding_rs::WINDOWS_1252)?;
    let bytes = bytes.unwrap_or_default();
    check_size(&path, &bytes)?;
    let (text, ..) = encoding.decode(&bytes);
    let more = call.text_or_empty("text")?;
    parse(call, &format!("{text}\n{more}"))
}

fn parse(call: &mut StepCall, text: &str) -> Result {
    let mut all = IndexMap::new();
    for (name, value) in call.value("defaults").as_map().map(|map| map.entries()).unwrap_or_default() {
        all.insert(call.vm.text(&name)?, value);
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
        .read_into(|name, value| _ = all.insert(name, value.into()))
        .map_err(abort)?;
    if call.flag("interpolate", false) {
        interpolate(&mut all);
    }
    Ok(Value::map(all))
}

/// Replaces each `${name}` in the values with that property.
fn interpolate(all: &mut IndexMap<String, Value>) {
    /// A longer value is not filled in, so that properties which name each other cannot keep doubling in size.
    const MAX_VALUE_BYTES: usize = 1 << 16;
    for index in 0..all.len() {
        let mut filled = String::new();
        let Some(mut rest) = all[index].as_str() else { continue };
        while let Some((before, (name, after))) =
            rest.split_once("${").and_then(|(before, after)| Some((before, after.split_once('}')?)))
        {
            filled.push_str(before);
            match all.get(name).and_then(Value::scalar_text) {
                Some(value) if value.len() < MAX_VALUE_BYTES => filled.push_str(&value),
                _ => filled.push_str(&format!("${{{name}}}")),
            }
            rest = after;
        }
        all[index] = (filled + rest).into();
    }
}
