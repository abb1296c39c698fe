//! Steps that read and write JSON, YAML, CSV and TOML.

use std::fmt::Display;

use pipewright_groovy::{Result, Thrown, Unknown, Value, from_json, to_json, to_json_lib};
use pipewright_source::{DecodeError, MAX_FILE_BYTES};

use super::call::illegal_argument;
use super::{StepCall, files, run_action, yaml};
use crate::results::abort;

/// Gives `parse` the step's `text`, or else runs `from_file` as an action. A dry run that cannot know either gets the
/// unknown value.
pub fn from_text_or_file(
    call: &mut StepCall,
    parse: fn(&mut StepCall, &str) -> Result,
    from_file: &dyn Fn(&mut StepCall) -> Result,
) -> Result {
    if call.vm.is_unknown(&call.value("text")) {
        return Ok(Unknown.into());
    }
    if !call.text_or_empty("file")?.trim().is_empty() {
        return run_action(call, from_file, Unknown.into());
    }
    match call.text("text")? {
        Some(text) => parse(call, &text),
        None => Err(illegal_argument(format!("`{}` needs `file` or `text`", call.name))),
    }
}

pub fn refuse_text_and_file(call: &mut StepCall) -> Result<()> {
    if call.text_or_empty("file")?.trim().is_empty() || call.text_or_empty("text")?.trim().is_empty() {
        return Ok(());
    }
    Err(illegal_argument(format!("`{}` takes `file` or `text`, not both", call.name)))
}

pub fn cannot_read(path: &str, cause: impl Display) -> Thrown {
    abort(format!("cannot read {path}: {cause}"))
}

pub fn decode(path: &str, bytes: &[u8]) -> Result<String> {
    pipewright_source::decode(bytes).map_err(|cause| cannot_read(path, cause))
}

/// Applies the size limit of [`decode`], for the formats that have an encoding of their own.
pub fn check_size(path: &str, bytes: &[u8]) -> Result<()> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(cannot_read(path, DecodeError::TooLarge));
    }
    Ok(())
}

fn text_of_file(call: &mut StepCall) -> Result<String> {
    let path = call.path("file")?;
    decode(&path, &call.read_existing(&path)?)
}

/// json-lib takes only an object or an array for a whole document.
fn parse_json_document(_: &mut StepCall, text: &str) -> Result {
    let parsed = from_json(text)?;
    if parsed.scalar_text().is_some() && !parsed.is_null() {
        return Err(Thrown::new("JsonException", "JSON must start with `{` or `[`"));
    }
    Ok(parsed)
}

pub fn read_json(call: &mut StepCall) -> Result {
    refuse_text_and_file(call)?;
    let from_file = |call: &mut StepCall| text_of_file(call).and_then(|text| parse_json_document(call, &text));
    let plain = from_text_or_file(call, parse_json_document, &from_file)?;
    Ok(if call.flag("returnPojo", false) { plain } else { to_json_lib(&plain) })
}

pub fn read_yaml(call: &mut StepCall) -> Result {
    let from_file = |call: &mut StepCall| {
        let text = text_of_file(call)?;
        yaml::read(&format!("{text}\n{}", call.text_or_empty("text")?))
    };
    from_text_or_file(call, |_, text| yaml::read(text), &from_file)
}

fn parse_toml(_: &mut StepCall, text: &str) -> Result {
    let table: toml::Table = text.parse().map_err(|error| abort(format!("this is not valid TOML: {error}")))?;
    Ok(from_toml(toml::Value::Table(table)))
}

fn from_toml(value: toml::Value) -> Value {
    match value {
        toml::Value::String(text) => text.into(),
        toml::Value::Integer(number) => Value::integer(number),
        toml::Value::Float(number) => number.into(),
        toml::Value::Boolean(flag) => flag.into(),
        toml::Value::Datetime(time) => time.to_string().into(),
        toml::Value::Array(items) => Value::list(items.into_iter().map(from_toml)),
        toml::Value::Table(entries) => Value::map(entries.into_iter().map(|(key, value)| (key, from_toml(value)))),
    }
}

pub fn read_toml(call: &mut StepCall) -> Result {
    refuse_text_and_file(call)?;
    from_text_or_file(call, parse_toml, &|call| text_of_file(call).and_then(|text| parse_toml(call, &text)))
}

/// Each record is a list of its fields.
fn parse_csv(_: &mut StepCall, text: &str) -> Result {
    let reader = csv::ReaderBuilder::new().has_headers(false).flexible(true).from_reader(text.as_bytes());
    let records = reader.into_records().map(|record| Ok(Value::list(&record.map_err(abort)?)));
    records.collect::<Result<Vec<_>>>().map(Value::list)
}

fn refuse_csv_format(call: &mut StepCall) -> Result<()> {
    if !call.value("format").is_null() {
        call.vm.unsupported(&format!("the `format` of `{}`", call.name))?;
    }
    Ok(())
}

pub fn read_csv(call: &mut StepCall) -> Result {
    refuse_csv_format(call)?;
    refuse_text_and_file(call)?;
    // As in Jenkins, a missing file has no records.
    let from_file = |call: &mut StepCall| {
        let path = call.path("file")?;
        let text = decode(&path, &call.read_if_present(&path)?.unwrap_or_default())?;
        parse_csv(call, &text)
    };
    from_text_or_file(call, parse_csv, &from_file)
}

/// Returns `text` if the step has `returnText: true`, and otherwise writes it to the step's `file`.
fn return_or_write(call: &mut StepCall, text: String) -> Result {
    let returns_text = call.flag("returnText", false);
    if returns_text != call.value("file").is_null() {
        return Err(illegal_argument(format!("`{}` takes either `file` or `returnText: true`", call.name)));
    }
    if returns_text {
        return Ok(text.into());
    }
    let to_file = |call: &mut StepCall| {
        let path = call.path("file")?;
        if call.name == "writeYaml" {
            files::refuse_to_overwrite(call, &path)?;
        }
        call.write(&path, text.as_bytes(), None)
    };
    run_action(call, &to_file, Value::Null)
}

pub fn write_json(call: &mut StepCall) -> Result {
    let given = call.required_value("json")?;
    let json = match given.as_str() {
        Some(_) if call.vm.is_unknown(&given) => return return_or_write(call, Unknown.to_string()),
        Some(text) => parse_json_document(call, text)?,
        None => given,
    };
    let indent = call.number("pretty").unwrap_or(0.0) as usize;
    let text = to_json(call.vm, &json, indent)?;
    return_or_write(call, text)
}

pub fn write_yaml(call: &mut StepCall) -> Result {
    let documents =
        if call.value("datas").is_null() { vec![call.required_value("data")?] } else { call.list("datas")? };
    let texts = documents.iter().map(|document| yaml::write(call.vm, document)).collect::<Result<Vec<_>>>()?;
    return_or_write(call, texts.join("---\n"))
}

pub fn write_toml(call: &mut StepCall) -> Result {
    let given = call.required_value("toml")?;
    if call.vm.is_unknown(&given) {
        return return_or_write(call, Unknown.to_string());
    }
    let json = to_json(call.vm, &given, 0)?;
    let table: toml::Table =
        serde_json::from_str(&json).map_err(|error| abort(format!("this cannot be written as TOML: {error}")))?;
    return_or_write(call, table.to_string())
}

pub fn write_csv(call: &mut StepCall) -> Result {
    refuse_csv_format(call)?;
    let records = call.required_value("records")?;
    let mut writer = csv::WriterBuilder::new().flexible(true).terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    for record in call.vm.items(&records)? {
        let fields = if record.is_sequence() { call.vm.items(&record)? } else { vec![record] };
        let texts = fields.iter().map(|field| if field.is_null() { Ok(String::new()) } else { call.vm.text(field) });
        writer.write_record(texts.collect::<Result<Vec<_>>>()?).map_err(abort)?;
    }
    let bytes = writer.into_inner().map_err(abort)?;
    return_or_write(call, String::from_utf8_lossy(&bytes).into_owned())
}
