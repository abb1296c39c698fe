//! `+=` on a collection. Groovy makes a longer copy each time, which makes a loop take quadratic time.
//! Where no script could tell the difference, the items are added in place.

use std::sync::Arc;

use super::assignments::LValue;
use super::{Frame, Vm};
use crate::ast::Access;
use crate::collections::Flavor;
use crate::{Result, Value};

/// How many references there are to `collection`, if it is of a kind that can grow in place.
fn reference_count(collection: &Value) -> Option<usize> {
    match collection {
        _ if collection.flavor() != Flavor::Plain => None,
        Value::List(list) if !list.is_array() => Some(Arc::strong_count(list)),
        Value::Set(map) | Value::Map(map) if map.default.lock().is_none() => Some(Arc::strong_count(map)),
        _ => None,
    }
}

/// The value that `lvalue` holds, if assigning to it does nothing but replace that value.
fn stored(frame: &Frame, lvalue: &LValue) -> Option<Value> {
    match lvalue {
        LValue::Local(variable) => Some(frame.slots[variable.slot].get()),
        LValue::Name(name) => stored_in(frame.this, name),
        LValue::Member(_, _, member) if member.access == Access::Spread => None,
        LValue::Member(target, name, _) => stored_in(target, name),
        LValue::Element(target, key) => target.as_map()?.get(key.gstring_to_string()),
    }
}

fn stored_in(target: &Value, name: &str) -> Option<Value> {
    let Value::Object(object) = target else { return target.as_map()?.get(name) };
    let Some((_, field)) = object.class.field(name) else { return object.binding.as_ref()?.get(name) };
    let setter = super::properties::accessor_name("set", name);
    let has_setter = object.class.find_in_hierarchy(&mut |_, source| source.methods.get(&*setter)).is_some();
    if field.is_final || has_setter { None } else { object.field(name) }
}

impl Vm {
    /// Turns `old` into `old + operand`, which is about to be assigned to `lvalue`, if nothing else refers to it.
    /// It returns whether it did.
    pub(super) fn grow_in_place(
        &mut self,
        frame: &Frame,
        lvalue: &LValue,
        old: &Value,
        operand: &Value,
    ) -> Result<bool> {
        // One reference is `old` itself, and the other must be the one in `lvalue`.
        if reference_count(old) != Some(2) || stored(frame, lvalue).and_then(|it| it.address()) != old.address() {
            return Ok(false);
        }
        let method = match (old, operand) {
            (Value::Map(_), Value::Map(_)) => "putAll",
            (Value::Map(_), _) => return Ok(false),
            _ if operand.is_sequence() => "addAll",
            _ => "add",
        };
        self.call(old, method, std::slice::from_ref(operand))?;
        Ok(true)
    }
}
