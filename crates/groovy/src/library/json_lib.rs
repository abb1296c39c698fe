//! The values of json-lib, which Jenkins's `readJSON` returns. They are maps and lists whose `toString` gives JSON.

use std::sync::Arc;

use super::{MethodResult, returning, to_json};
use crate::collections::Flavor;
use crate::{List, Map, Native, Value, Vm};

/// JSON's `null`. It is an object, so it is not `== null`, and it counts as true.
pub(super) struct JsonNull;

impl Native for JsonNull {
    fn class_name(&self) -> &str {
        "net.sf.json.JSONNull"
    }

    fn call(&self, _: &mut Vm, _: &Value, name: &str, args: &[Value]) -> MethodResult {
        match (name, args) {
            ("toString", []) => returning("null"),
            ("equals", [other]) => {
                returning(other.is_null() || other.as_str() == Some("null") || other.downcast::<Self>().is_some())
            }
            _ => Ok(None),
        }
    }
}

/// Turns parsed JSON into json-lib's values.
pub fn to_json_lib(plain: &Value) -> Value {
    match plain {
        Value::Null => Value::native(JsonNull),
        Value::Decimal(_) => Value::Double(plain.to_double()),
        Value::List(list) => {
            let items = list.to_vec().iter().map(to_json_lib).collect();
            Value::List(Arc::new(List::with_flavor(Flavor::JsonLib, items)))
        }
        Value::Map(map) => {
            let entries = map.entries().into_iter().map(|(key, value)| (key, to_json_lib(&value)));
            Value::Map(Map::with_flavor(Flavor::JsonLib, entries))
        }
        scalar => scalar.clone(),
    }
}

/// The methods that a `JSONObject` or a `JSONArray` has beyond those of a map or a list.
pub(super) fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    match (name, args) {
        ("toString", [] | [Value::Int(_)]) => {
            let indent = args.first().map_or(0, Value::to_long);
            returning(to_json(vm, this, usize::try_from(indent).unwrap_or(0))?)
        }
        ("has", [_]) => super::call(vm, this, "containsKey", args),
        ("getString", [key]) => {
            let value = vm.index(this, key)?;
            vm.call(&value, "toString", &[]).map(Some)
        }
        ("getInt" | "getBoolean" | "getJSONObject" | "getJSONArray" | "opt", [key]) => vm.index(this, key).map(Some),
        _ => Ok(None),
    }
}
