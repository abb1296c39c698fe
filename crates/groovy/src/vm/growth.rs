//! `+=` on a collection. Groovy makes a longer copy each time; where no script could tell, this adds in place.

use std::sync::Arc;

use super::expressions::Place;
use super::{Frame, Vm};
use crate::ast::Access;
use crate::{Result, Value};

fn holders(collection: &Value) -> Option<usize> {
    match collection {
        Value::List(list) if list.element.is_none() => Some(Arc::strong_count(list)),
        Value::Set(map) | Value::Map(map) if map.default.lock().is_none() => Some(Arc::strong_count(map)),
        _ => None,
    }
}

/// What `place` holds, if assigning to it does nothing but replace that.
fn stored(frame: &Frame, place: &Place) -> Option<Value> {
    match place {
        Place::Local(variable) => Some(frame.slots[variable.slot].get()),
        Place::Name(name) => stored_in(frame.this, name),
        Place::Member(_, _, member) if member.access == Access::Spread => None,
        Place::Member(target, name, _) => stored_in(target, name),
        Place::Element(target, key) => target.as_map()?.get(key.settled()),
    }
}

fn stored_in(target: &Value, name: &str) -> Option<Value> {
    let Value::Object(object) = target else { return target.as_map()?.get(name) };
    let Some((_, field)) = object.class.field(name) else { return object.binding.as_ref()?.get(name) };
    let setter = super::properties::accessor("set", name);
    let has_setter = object.class.search(&mut |_, source| source.methods.get(&*setter)).is_some();
    object.field(name).filter(|_| !field.is_final && !has_setter)
}

impl Vm {
    /// Turns `old` into `old + operand`, which is about to be assigned to `place`, if nothing else holds it.
    pub(super) fn grow(&mut self, frame: &Frame, place: &Place, old: &Value, operand: &Value) -> Result<bool> {
        // One holder is `old` itself.
        if holders(old) != Some(2) || stored(frame, place).and_then(|it| it.address()) != old.address() {
            return Ok(false);
        }
        let method = match (old, operand) {
            (Value::Map(_), Value::Map(_)) => "putAll",
            (Value::Map(_), _) => return Ok(false),
            _ if operand.is_sequence() => "addAll",
            _ => "add",
        };
        self.call(old, method, std::slice::from_ref(operand)).map(|_| true)
    }
}
