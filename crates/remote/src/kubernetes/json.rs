//! Reading and changing manifests, which may have any shape.

use serde_json::{Map, Value};

/// Lists whose items are told apart by a key, as in Kubernetes's own strategic merge.
const KEYED_LISTS: [(&str, &str); 7] = [
    ("containers", "name"),
    ("initContainers", "name"),
    ("volumes", "name"),
    ("env", "name"),
    ("imagePullSecrets", "name"),
    ("volumeMounts", "mountPath"),
    ("hostAliases", "hostnames"),
];

/// None if it is not a list.
pub fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// Lays `top` over `base`. Where both have a value, `top` wins; a null in `top` says nothing.
pub fn merge(base: &mut Value, top: Value) {
    let Value::Object(members) = top else {
        if !top.is_null() {
            *base = top;
        }
        return;
    };
    if !base.is_object() {
        *base = Map::new().into();
    }
    for (name, value) in members.into_iter().filter(|(_, value)| !value.is_null()) {
        let key = KEYED_LISTS.iter().find(|(list, _)| *list == name).map(|(_, key)| *key);
        match (key, value) {
            (Some(key), Value::Array(added)) => merge_items(&mut base[name], key, added),
            (_, value) => merge(&mut base[name], value),
        }
    }
}

pub fn with_defaults(value: Value, mut defaults: Value) -> Value {
    merge(&mut defaults, value);
    defaults
}

fn merge_items(list: &mut Value, key: &str, added: Vec<Value>) {
    let mut all = take_objects(list);
    for item in added {
        let at = all.iter().position(|known| known[key] == item[key]).unwrap_or_else(|| {
            all.push(Value::Null);
            all.len() - 1
        });
        merge(&mut all[at], item);
    }
    *list = all.into();
}

/// Empties a list. What is not an object could be no container, volume or variable.
pub fn take_objects(list: &mut Value) -> Vec<Value> {
    let Value::Array(items) = list.take() else { return Vec::new() };
    items.into_iter().filter(Value::is_object).collect()
}

/// Every plain value and empty object below `value`, with its dotted path. A list's items have the list's own.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(members) if !members.is_empty() => {
            let below = |name: &str, path: String| if path.is_empty() { name.into() } else { format!("{name}.{path}") };
            let all = members.iter().flat_map(|(name, value)| leaves(value).into_iter().map(move |leaf| (name, leaf)));
            all.map(|(name, (path, leaf))| (below(name, path), leaf)).collect()
        }
        _ => vec![(String::new(), value)],
    }
}
