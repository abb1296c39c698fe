//! The constructors of Java's and Groovy's classes.

use std::sync::Arc;

use bigdecimal::num_bigint::{BigInt, Sign};

use super::statics::{self, java_name, path, texts};
use super::utilities::{Atomic, Random};
use super::{MethodResult, builders, codecs, dates, json, locations, objects, returning, templates, xml};
use crate::Value::{self, Int, Str};
use crate::collections::Shared;
use crate::{Class, Map, Vm};

pub(crate) fn construct(vm: &mut Vm, class: &Arc<Class>, args: &[Value]) -> MethodResult {
    let name = java_name(class);
    let args: Vec<Value> = args.iter().map(Value::gstring_to_string).collect();
    // A collection's constructor copies a collection that it is given, and ignores a capacity.
    let content = args.first().filter(|it| it.size().is_some());
    let entries = content.and_then(Value::as_map).map(|map| map.entries()).unwrap_or_default();
    returning(match (name, args.as_slice()) {
        (_, [unknown]) if vm.is_unknown(unknown) => unknown.clone(),
        ("Tuple" | "Tuple2", _) => Value::list(args.clone()),
        (_, [] | [_]) if class.is_a("java.util.Set") => {
            Value::set(vm.items(&content.cloned().into())?, name == "TreeSet")
        }
        (_, [] | [_]) if class.is_a("java.util.Collection") => Value::list(vm.items(&content.cloned().into())?),
        (_, [] | [_]) if class.is_a("java.util.Map") => Value::Map(Map::of(entries, name == "TreeMap")),
        ("Expando", [] | [_]) => {
            Value::native(objects::Variables { map: Map::of(entries, false), class: "groovy.util.Expando" })
        }
        ("Object", []) => {
            let object = Value::Object(crate::Object::new(class.clone(), None));
            vm.mark_unserializable(&object, "java.lang.Object");
            object
        }
        ("String", [bytes @ Value::List(list), ..]) if list.element_type.as_deref() == Some("byte") => {
            String::from_utf8_lossy(&codecs::bytes_of(bytes)).into_owned().into()
        }
        ("String", [] | [Str(_)]) => texts(vm, &args)?.concat().into(),
        ("StringBuilder" | "StringBuffer" | "StringWriter", [] | [_]) => {
            builders::builder(args.first().and_then(Value::as_str).unwrap_or_default())
        }
        ("PrintWriter", [writer @ Value::Native(_)]) => writer.clone(),
        ("BigInteger", [Int(1), bytes]) => {
            Value::Big(BigInt::from_bytes_be(Sign::Plus, &codecs::bytes_of(bytes)).into())
        }
        (_, [_]) if class.is_a("java.lang.Number") || name == "Boolean" => {
            return statics::call(vm, class, "valueOf", &args);
        }
        ("Date", [] | [Int(_) | Value::Long(_)]) => {
            dates::date(args.first().map_or_else(|| vm.host.now(), Value::to_long))
        }
        ("SimpleDateFormat", [Str(pattern), ..]) => dates::formatter("java.text.SimpleDateFormat", pattern)?,
        ("Random", [] | [_]) => {
            Value::native(Random::new(args.first().map_or_else(|| vm.host.random(), |seed| seed.to_long() as u64)))
        }
        ("JsonSlurper" | "JsonSlurperClassic", []) => Value::native(json::Slurper { is_lazy: name == "JsonSlurper" }),
        ("JsonBuilder", [] | [_]) => Value::native(json::Builder(Shared::new(args.first().cloned().into()))),
        ("XmlSlurper", _) => Value::native(xml::Slurper),
        (_, []) if name.ends_with("TemplateEngine") => Value::native(templates::Template(None)),
        ("File", [_, ..]) => path(vm, true, &args)?,
        ("URL" | "URI", [Str(text)]) => locations::url(name, text)?,
        (_, [] | [_]) if name.starts_with("Atomic") => Value::native(Atomic::new(class, args.first().cloned())),
        _ => return Ok(None),
    })
}
