//! Reading and assigning to `target[index]`.

use super::Vm;
use crate::{Result, Unknown, Value};

impl Vm {
    /// Reads `target[index]`.
    pub(crate) fn index(&mut self, target: &Value, index: &Value) -> Result {
        let Value::Map(map) = target else { return self.call(target, "getAt", std::slice::from_ref(index)) };
        // A GString is looked up first as the String with its text, and then as itself.
        if let Some(value) = index.as_str().and_then(|name| map.get_named(name)).or_else(|| map.get(index.clone())) {
            return Ok(value);
        }
        match map.default.get() {
            _ if self.is_unknown(index) => Ok(Unknown.into()),
            Some(default) => self.natively("withDefault", |vm| {
                let value = vm.invoke(&default, &[index.gstring_to_string()])?;
                map.insert(index.gstring_to_string(), value.clone());
                Ok(value)
            }),
            None => Ok(Value::Null),
        }
    }

    /// Assigns to `target[index]`.
    pub(crate) fn set_index(&mut self, target: &Value, index: &Value, value: &Value) -> Result<()> {
        /// Adding an entry to a map counts as this many items of work.
        const ENTRY_COST: usize = 4;
        let Value::Map(map) = target else {
            return self.call(target, "putAt", &[index.clone(), value.clone()]).map(drop);
        };
        map.check_writable()?;
        self.reserve_items(map.len(), ENTRY_COST)?;
        match index.as_str() {
            Some(name) => map.insert_named(name, value.clone()),
            None => map.insert(index.clone(), value.clone()),
        };
        Ok(())
    }
}
