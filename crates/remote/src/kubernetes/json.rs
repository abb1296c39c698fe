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

/// The items of a list. Any other value has no items.
pub fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

/// Merges `top` into `base`. Where both have a value, `top` wins. A null in `top` leaves `base` as it is.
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
        let index = match all.iter().position(|known| known[key] == item[key]) {
            Some(index) => index,
            None => {
                all.push(Value::Null);
                all.len() - 1
            }
        };
        merge(&mut all[index], item);
    }
    *list = all.into();
}

/// Takes the objects out of a list, leaving null. Other items are dropped: they cannot be containers, volumes or
/// variables.
pub fn take_objects(list: &mut Value) -> Vec<Value> {
    let Value::Array(items) = list.take() else { return Vec::new() };
    items.into_iter().filter(Value::is_object).collect()
}

/// Every scalar and empty object below `value`, with its dotted path. Paths hold no list indices.
pub fn leaves(value: &Value) -> Vec<(String, &Value)> {
    match value {
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(members) if !members.is_empty() => {
            let mut all = Vec::new();
            for (name, member) in members {
                for (below, leaf) in leaves(member) {
                    let path = if below.is_empty() { name.clone() } else { format!("{name}.{below}") };
                    all.push((path, leaf));
                }
            }
            all
        }
        _ => vec![(String::new(), value)],
    }
}
