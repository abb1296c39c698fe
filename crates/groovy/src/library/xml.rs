//! `XmlSlurper`, which here can read XML but not change it.

use std::sync::Arc;

use super::{MethodResult, returning, strings};
use crate::{Native, Result, Thrown, Value, Vm};

const MAX_DEPTH: usize = 200;

/// An element, or an attribute.
#[derive(Default)]
struct Element {
    name: String,
    /// The element's own text and that of all its descendants.
    text: String,
    attributes: Vec<Arc<Element>>,
    children: Vec<Arc<Element>>,
}

fn element(node: roxmltree::Node, depth: usize) -> Result<Arc<Element>> {
    if depth > MAX_DEPTH {
        return Err(Thrown::too_large(MAX_DEPTH, "levels of XML"));
    }
    let attribute = |it: roxmltree::Attribute| {
        Arc::new(Element { name: it.name().into(), text: it.value().into(), ..Element::default() })
    };
    let texts =
        node.descendants().filter(|it| it.is_text()).filter_map(|it| it.text()).filter(|text| !text.trim().is_empty());
    Ok(Arc::new(Element {
        name: node.tag_name().name().into(),
        text: texts.collect(),
        attributes: node.attributes().map(attribute).collect(),
        children: node
            .children()
            .filter(|it| it.is_element())
            .map(|it| element(it, depth + 1))
            .collect::<Result<_>>()?,
    }))
}

fn depth_first(element: &Arc<Element>, into: &mut Vec<Arc<Element>>) {
    into.push(element.clone());
    for child in &element.children {
        depth_first(child, into);
    }
}

pub struct Slurper;

impl Native for Slurper {
    fn class_name(&self) -> &str {
        "groovy.util.XmlSlurper"
    }

    fn call(&self, vm: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        let ("parseText", [text]) = (name, args) else { return Ok(None) };
        let text = vm.text(text)?;
        let document = roxmltree::Document::parse(&text)
            .map_err(|error| Thrown::new("IOException", format!("this is not valid XML: {error}")))?;
        returning(Value::native(Selection(vec![element(document.root_element(), 0)?])))
    }
}

/// A `GPathResult`: the elements or attributes that a path has selected.
struct Selection(Vec<Arc<Element>>);

impl Selection {
    fn text(&self) -> String {
        self.0.iter().map(|element| element.text.as_str()).collect()
    }

    /// A list that holds a selection of each single element.
    fn list_of(elements: &[Arc<Element>]) -> Value {
        Value::list(elements.iter().map(|element| Value::native(Self(vec![element.clone()]))))
    }
}

impl Native for Selection {
    fn class_name(&self) -> &str {
        "groovy.util.slurpersupport.GPathResult"
    }

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
        returning(match (name, args) {
            ("text", []) => self.text().into(),
            ("name", []) => self.0.first().map(|element| element.name.as_str()).into(),
            ("size", []) => self.0.len().into(),
            ("isEmpty", []) => self.0.is_empty().into(),
            ("asBoolean", []) => (!self.0.is_empty()).into(),
            ("toList" | "list", []) => Self::list_of(&self.0),
            ("children", []) => return self.get(vm, "*"),
            ("depthFirst", []) => return self.get(vm, "**"),
            ("attributes", []) => {
                Value::map(self.0.iter().flat_map(|it| &it.attributes).map(|it| (it.name.as_str(), it.text.as_str())))
            }
            ("equals", [other]) => (vm.text(other)? == self.text()).into(),
            ("getAt", [Value::Int(index)]) => {
                let index = super::lists::resolve_index((*index).into(), self.0.len())?;
                Value::native(Self(self.0.get(index).cloned().into_iter().collect()))
            }
            ("find" | "findAll", [test]) => {
                let found = vm.partition(this, |vm, item| vm.satisfies(test, item))?.matching;
                let elements = found.iter().filter_map(Value::downcast::<Self>).flat_map(|it| it.0.clone());
                Value::native(Self(elements.take(if name == "find" { 1 } else { usize::MAX }).collect()))
            }
            ("toInteger" | "toLong" | "toDouble" | "toBigDecimal" | "toBoolean", []) => {
                return strings::call(vm, &self.text().into(), name, args);
            }
            _ => return Ok(None),
        })
    }

    fn get(&self, _: &mut Vm, name: &str) -> MethodResult {
        let mut found = vec![];
        for element in &self.0 {
            match name.strip_prefix('@') {
                _ if name == "**" => depth_first(element, &mut found),
                Some(wanted) => found.extend(element.attributes.iter().filter(|it| it.name == wanted).cloned()),
                None => found.extend(element.children.iter().filter(|it| name == "*" || it.name == name).cloned()),
            }
        }
        returning(if name == "**" { Self::list_of(&found) } else { Value::native(Self(found)) })
    }

    fn value(&self) -> Option<Value> {
        Some(self.text().into())
    }
}
