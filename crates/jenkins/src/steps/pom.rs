//! The steps `readMavenPom` and `writeMavenPom`. A model remembers the text that it was read from, and writing it
//! changes only the values that the script has changed.

use std::ops::Range;

use pipewright_groovy::{Result, Unknown, Value, Vm};
use roxmltree::{Document, Node};

use super::data::{cannot_read, check_size};
use super::{StepCall, member, run_action};
use crate::globals::Record;
use crate::results::abort;

const MAX_DEPTH: usize = 32;

/// The field that holds a model's text. The space keeps it apart from the POM's elements.
const SOURCE: &str = " source";

const LISTS: [&str; 8] =
    ["modules", "dependencies", "plugins", "profiles", "developers", "licenses", "repositories", "executions"];

/// The elements that a model has even if the file leaves them out.
const ALWAYS: [&str; 9] =
    ["artifactId", "groupId", "version", "name", "description", "url", "parent", "scope", "build"];

fn default_to_pom_xml(call: &mut StepCall) -> Result<()> {
    if call.text_or_empty("file")?.is_empty() {
        call.args.insert("file", "pom.xml".into());
    }
    Ok(())
}

pub fn read(call: &mut StepCall) -> Result {
    default_to_pom_xml(call)?;
    run_action(call, &read_file, Unknown.into())
}

fn read_file(call: &mut StepCall) -> Result {
    let path = call.path("file")?;
    let bytes = call.read_existing(&path)?;
    check_size(&path, &bytes)?;
    // A POM declares its own encoding.
    let text = pipewright_reports::decode_xml(&bytes).map_err(|cause| cannot_read(&path, cause))?;
    let model = model_of(Document::parse(&text).map_err(abort)?.root_element(), 0);
    if let Some(record) = model.downcast::<Record>() {
        record.fields.insert(SOURCE, text.as_ref().into());
    }
    Ok(model)
}

fn model_of(element: Node, depth: usize) -> Value {
    let children = element.children().filter(|child| child.is_element() && depth < MAX_DEPTH);
    let named = children.clone().map(|child| (child.tag_name().name(), model_of(child, depth + 1)));
    match element.tag_name().name() {
        name if LISTS.contains(&name) => Value::list(named.map(|(_, value)| value)),
        "properties" | "configuration" => Value::map(named),
        _ if children.count() == 0 => element.text().unwrap_or_default().trim().into(),
        _ => {
            let absent = ALWAYS.map(|name| (name, Value::Null));
            let lists = LISTS.map(|name| (name, Value::list(Vec::<Value>::new())));
            let others = [("packaging", "jar".into()), ("properties", Value::Map(Default::default()))];
            Record::value("org.apache.maven.model.Model", absent.into_iter().chain(lists).chain(others).chain(named))
        }
    }
}

pub fn write(call: &mut StepCall) -> Result {
    default_to_pom_xml(call)?;
    run_action(call, &write_file, Value::Null)
}

fn write_file(call: &mut StepCall) -> Result {
    let model = call.value("model");
    let source = member(&model, SOURCE);
    let mut text =
        source.as_str().ok_or_else(|| abort("`writeMavenPom` needs a model from `readMavenPom`"))?.to_string();
    let mut edits = vec![];
    let document = Document::parse(&text).map_err(abort)?;
    let root = document.root_element();
    find_edits(call.vm, root, &model_of(root, 0), &model, &mut edits)?;
    edits.sort_by_key(|edit| edit.range.start);
    for Edit { range, xml } in edits.into_iter().rev() {
        text.replace_range(range, &xml);
    }
    let path = call.path("file")?;
    call.write(&path, text.as_bytes(), None)
}

struct Edit {
    range: Range<usize>,
    xml: String,
}

fn members(value: &Value) -> Vec<(Value, Value)> {
    let map = value.as_map().or_else(|| Some(&value.downcast::<Record>()?.fields));
    map.map(|map| map.entries()).unwrap_or_default()
}

/// Writes an element that holds only text. Null stands for no element.
fn text_element(name: &str, value: &Value) -> Option<String> {
    if value.is_null() {
        return Some(String::new());
    }
    let escaped = quick_xml::escape::partial_escape(value.scalar_text()?);
    Some(format!("<{name}>{escaped}</{name}>"))
}

/// Compares the model `old`, which was read from `element`, with what the script has made of it.
fn find_edits(vm: &mut Vm, element: Node, old: &Value, new: &Value, edits: &mut Vec<Edit>) -> Result<()> {
    let name = element.tag_name().name();
    let unsupported = |vm: &Vm, name: &str| vm.unsupported(&format!("this change to the `{name}` of a POM")).map(drop);
    let children: Vec<Node> = element.children().filter(Node::is_element).collect();
    if old.scalar_text().is_some() {
        if old.scalar_text() != new.scalar_text() {
            let Some(xml) = text_element(name, new) else { return unsupported(vm, name) };
            edits.push(Edit { range: element.range(), xml });
        }
        return Ok(());
    }
    if old.class_name() != new.class_name() || old.elements().len() != new.elements().len() {
        return unsupported(vm, name);
    }
    for ((child, old_item), new_item) in children.iter().zip(old.elements()).zip(new.elements()) {
        find_edits(vm, *child, &old_item, &new_item, edits)?;
    }
    let removed = members(old).into_iter().map(|(key, _)| (key, Value::Null));
    for (key, new_member) in members(&Value::map(removed.chain(members(new)))) {
        let key = vm.text(&key)?;
        let old_member = member(old, &key);
        if let Some(child) = children.iter().rfind(|child| child.tag_name().name() == key) {
            find_edits(vm, *child, &old_member, &new_member, edits)?;
        } else if key != SOURCE && !vm.equal(&old_member, &new_member)? {
            let (Some(xml), Some(last)) = (text_element(&key, &new_member), element.last_child()) else {
                return unsupported(vm, &key);
            };
            edits.push(Edit { range: last.range().end..last.range().end, xml });
        }
    }
    Ok(())
}
