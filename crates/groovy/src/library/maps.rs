//! Methods of maps.

use std::sync::Arc;

use super::items::Partition;
use super::{MethodResult, returning, sequences};
use crate::Value::{self, Closure};
use crate::{Map, Vm};

/// The methods that change a map.
const WRITERS: [&str; 11] = [
    "clear",
    "computeIfAbsent",
    "leftShift",
    "put",
    "putAll",
    "putAt",
    "putIfAbsent",
    "remove",
    "removeAll",
    "retainAll",
    "setProperty",
];

pub fn call(vm: &mut Vm, this: &Value, map: &Arc<Map>, name: &str, args: &[Value]) -> MethodResult {
    let values = || map.entries().into_iter().map(|(_, value)| value);
    let store = |key: &Value, value: Value| {
        map.insert(key.clone(), value.clone());
        value
    };
    if WRITERS.contains(&name) {
        map.check_writable()?;
    }
    vm.reserve_items(map.len(), 1)?;
    returning(match (name, args) {
        ("size", []) => map.len().into(),
        ("isEmpty", []) => (map.len() == 0).into(),
        ("get", [Value::Str(name)]) if let Some(value) = map.get_named(name) => value,
        ("put", [Value::Str(name), value]) => map.insert_named(name, value.clone()).into(),
        ("get", [key]) if map.default.lock().is_none() => map.get(key.clone()).into(),
        ("get" | "getAt" | "getProperty", [key]) => vm.index(this, key)?,
        ("get", [key, default]) => match map.get(key.clone()) {
            Some(present) => present,
            None => {
                map.check_writable()?;
                store(key, default.clone())
            }
        },
        ("getOrDefault" | "getProperty", [key, default]) => map.get(key.clone()).unwrap_or_else(|| default.clone()),
        ("put" | "setProperty", [key, value]) => map.insert(key.clone(), value.clone()).into(),
        ("putAt", [key, value]) => store(&key.gstring_to_string(), value.clone()),
        ("putIfAbsent" | "computeIfAbsent", [key, value]) => match map.get(key.clone()).filter(|it| !it.is_null()) {
            Some(present) => present,
            None if name == "putIfAbsent" => map.insert(key.clone(), value.clone()).into(),
            None => store(key, vm.invoke(value, std::slice::from_ref(key))?),
        },
        ("remove", [key]) => map.remove(key.clone()).into(),
        ("clear", []) => {
            map.replace([]);
            Value::Null
        }
        ("containsKey", [key]) => map.get(key.clone()).is_some().into(),
        ("containsValue", [value]) => {
            return super::call(vm, &Value::list(values()), "contains", std::slice::from_ref(value));
        }
        ("isCase", [key]) => {
            let value = vm.index(this, key)?;
            vm.truth(&value)?.into()
        }
        ("keySet" | "stringPropertyNames", []) => Value::set(map.keys(), map.sorted),
        ("firstKey" | "lastKey", []) => vm.call(&Value::list(map.keys()), name.trim_end_matches("Key"), &[])?,
        ("values", []) => Value::list(values()),
        ("entrySet", []) => Value::list(vm.items(this)?),
        ("putAll" | "leftShift" | "plus", [other]) if other.size().is_some() || other.as_pair().is_some() => {
            vm.reserve_items(map.len(), if name == "plus" { map.len() } else { 0 })?;
            let target = if name == "plus" { Map::of(map.entries(), map.sorted) } else { map.clone() };
            target.insert_all(vm.items(other)?.iter().filter_map(Value::as_pair));
            Value::Map(target)
        }
        ("subMap", keys) => {
            let keys = match keys {
                [all] if all.is_sequence() => vm.items(all)?,
                _ => keys.to_vec(),
            };
            Value::map(keys.into_iter().filter_map(|key| Some((key.clone(), map.get(key)?))))
        }
        ("removeAll" | "retainAll", [test @ Closure(_)]) => {
            let Partition { matching, rest } = vm.partition(this, |vm, entry| vm.satisfies(test, entry))?;
            let before = map.len();
            let kept = if name == "retainAll" { matching } else { rest };
            map.replace(kept.iter().filter_map(Value::as_pair));
            (map.len() != before).into()
        }
        ("withDefault", [default @ Closure(_)]) => {
            *map.default.lock() = Some(default.clone());
            this.clone()
        }
        ("sort", []) => Value::Map(Map::of(map.entries(), true)),
        ("asImmutable", []) => Value::Map(Map::read_only(map.entries())),
        ("clone", []) => Value::Map(Map::of(map.entries(), map.sorted)),
        ("asSynchronized", []) => this.clone(),
        ("toMapString", []) => vm.text(this)?.into(),
        _ => return sequences::shared_with_maps(vm, this, name, args),
    })
}
