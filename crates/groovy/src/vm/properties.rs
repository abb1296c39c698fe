//! Reading and writing an object's properties, through its accessors or its fields.

use std::sync::Arc;

use super::Vm;
use super::calls::outer_of;
use crate::ast::Function;
use crate::{Class, Result, Thrown, Unknown, Value, library};

/// The properties of a closure itself. Any other name is looked up in its owner and delegate.
pub(super) const CLOSURE_PROPERTIES: [&str; 6] =
    ["delegate", "owner", "thisObject", "resolveStrategy", "maximumNumberOfParameters", "class"];

/// The name of a property's accessor: `getName` for `get` and `name`.
pub fn accessor_name(prefix: &str, name: &str) -> String {
    let mut rest = name.chars();
    let mut method = String::with_capacity(prefix.len() + name.len());
    method.push_str(prefix);
    if let Some(first) = rest.next() {
        method.extend(first.to_uppercase());
    }
    method + rest.as_str()
}

fn no_such_property(target: &Value, name: &str) -> Thrown {
    let class = if let Value::Class(class) = target { &class.name } else { target.class_name() };
    Thrown::new("MissingPropertyException", format!("No such property: {name} for class: {class}"))
}

/// The class of an instance, or a class itself.
fn class_of(target: &Value) -> Option<&Arc<Class>> {
    match target {
        Value::Object(object) => Some(&object.class),
        Value::Class(class) => Some(class),
        _ => None,
    }
}

impl Vm {
    /// Reads a declared field of an instance or class, bypassing any getter.
    pub(crate) fn get_field(&mut self, target: &Value, name: &str) -> Result<Option<Value>> {
        let Some((class, field)) = class_of(target).and_then(|class| class.field(name)) else { return Ok(None) };
        self.initialize(class)?;
        Ok(match (target, &class.source) {
            (_, Some(source)) if field.is_static => source.statics.lock().get(name).cloned(),
            (Value::Object(object), _) => object.field(name),
            _ => None,
        })
    }

    /// Writes a declared field, bypassing any setter. It returns whether there is such a field.
    pub(super) fn set_field(&mut self, target: &Value, name: &str, value: &Value) -> Result<bool> {
        let Some((class, field)) = class_of(target).and_then(|class| class.field(name)) else { return Ok(false) };
        self.initialize(class)?;
        let value = self.coerce(class, field.ty.as_ref(), value.clone())?;
        self.note_variable(&field.name, &value);
        if field.is_transient {
            self.exempt_from_saving(vec![value.clone()]);
        }
        match (target, &class.source) {
            (_, Some(source)) if field.is_static => source.statics.lock().insert(field.name.clone(), value),
            (Value::Object(object), _) => object.fields.lock().insert(field.name.clone(), value),
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// Reads `target.name`.
    pub fn get(&mut self, target: &Value, name: &str) -> Result {
        match self.try_get(target, name)? {
            Some(value) => Ok(value),
            None => self.missing_property(target, name),
        }
    }

    pub(super) fn missing_property(&mut self, target: &Value, name: &str) -> Result {
        match target {
            Value::Null => {
                Err(Thrown::new("NullPointerException", format!("Cannot get property '{name}' on null object")))
            }
            Value::Object(script) if script.binding.is_some() => {
                self.host.clone().unknown_property(self, name, no_such_property(target, name))
            }
            _ if library::may_exist(target, &accessor_name("get", name)) => {
                let class = class_of(target).map_or(target.class_name(), |class| &class.name);
                self.unsupported_as("MissingPropertyException", &format!("{class}.{name}"))
            }
            _ => Err(no_such_property(target, name)),
        }
    }

    /// Like `get`, but returns `None` if there is no such property.
    pub fn try_get(&mut self, target: &Value, name: &str) -> Result<Option<Value>> {
        let own = match target {
            _ if self.is_unknown(target) => Some(Unknown.into()),
            Value::Null => return Ok(None),
            Value::Map(_) => Some(self.index(target, &name.into())?),
            Value::Object(_) | Value::Class(_) => self.declared_property(target, name)?,
            Value::Native(object) => object.get(self, name)?,
            Value::List(list) if list.is_array() && name == "length" => Some(list.items.lock().len().into()),
            Value::Closure(closure) if !CLOSURE_PROPERTIES.contains(&name) => {
                for candidate in closure.lookup_targets() {
                    if let Some(value) = self.deeper(|vm| vm.try_get(&candidate, name))? {
                        return Ok(Some(value));
                    }
                }
                return Ok(None);
            }
            _ => None,
        };
        if own.is_some() {
            return Ok(own);
        }
        for getter in [accessor_name("get", name), accessor_name("is", name)] {
            if let Value::Native(object) = target
                && let Some(value) = object.call(self, target, &getter, &[])?
            {
                return Ok(Some(value));
            }
            if let Some(value) = library::call(self, target, &getter, &[])? {
                return Ok(Some(value));
            }
        }
        self.fallback_property(target, name)
    }

    /// Reads a property that has no field or getter.
    /// It may come from `propertyMissing`, the host, a list's items or the outer class.
    fn fallback_property(&mut self, target: &Value, name: &str) -> Result<Option<Value>> {
        if let Value::Object(object) = target {
            if let Some(value) = self.call_declared(target, &object.class, "propertyMissing", &[name.into()])? {
                return Ok(Some(value));
            }
            if object.binding.is_some() {
                return self.host.clone().property(self, target, name);
            }
        }
        if target.is_sequence() {
            let items = self.items(target)?.into_iter().filter(|item| !item.is_null());
            let values = self.deeper(|vm| items.map(|item| vm.get(&item, name)).collect::<Result<Vec<_>>>())?;
            return Ok(Some(Value::list(values)));
        }
        match outer_of(target) {
            Some(outer) => self.try_get(&outer, name),
            None => Ok(None),
        }
    }

    /// Reads a getter or field, and then a script's variable, or a class's inner class or constant.
    fn declared_property(&mut self, target: &Value, name: &str) -> Result<Option<Value>> {
        let Some(class) = class_of(target) else { return Ok(None) };
        if let Some(value) = self.call_getter(target, class, name)? {
            return Ok(Some(value));
        }
        if let Some(value) = self.get_field(target, name)? {
            return Ok(Some(value));
        }
        if let Value::Object(object) = target {
            let variable = object.binding.as_ref().and_then(|binding| binding.get_named(name));
            return Ok(variable.or_else(|| object.field(name)));
        }
        if let Some(inner) = self.class_named(&format!("{}${name}", class.name))? {
            return Ok(Some(Value::Class(inner)));
        }
        if let Some(constant) = library::constant(class, name) {
            return Ok(Some(constant));
        }
        self.host.clone().class_member(self, class, name, None)
    }

    /// Calls the getter of the property `name`, if one is written in Groovy.
    fn call_getter(&mut self, target: &Value, class: &Arc<Class>, name: &str) -> Result<Option<Value>> {
        let has_getters = class.find_in_hierarchy(&mut |_, source| source.has_getters.then_some(())).is_some();
        if !has_getters {
            return Ok(None);
        }
        let needs_no_arguments = |method: &&Arc<Function>| method.params.iter().all(|param| param.default.is_some());
        for prefix in ["get", "is"] {
            let getter = accessor_name(prefix, name);
            let declared =
                class.find_in_hierarchy(&mut |_, source| source.methods.get(&*getter)?.iter().find(needs_no_arguments));
            if declared.is_some()
                && let Some(value) = self.call_declared(target, class, &getter, &[])?
            {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// Assigns to `target.name`.
    pub fn set(&mut self, target: &Value, name: &str, value: &Value) -> Result<()> {
        if self.try_set(target, name, value)? {
            return Ok(());
        }
        match target {
            Value::Null => {
                Err(Thrown::new("NullPointerException", format!("Cannot set property '{name}' on null object")))
            }
            Value::Native(_) => self.unsupported(&format!("setting {}.{name}", target.class_name())).map(drop),
            _ => Err(no_such_property(target, name)),
        }
    }

    /// Like `set`, but returns whether there is such a property.
    pub(super) fn try_set(&mut self, target: &Value, name: &str, value: &Value) -> Result<bool> {
        if self.is_unknown(target) {
            return Ok(true);
        }
        let args = std::slice::from_ref(value);
        match target {
            Value::Map(_) => {
                self.set_index(target, &name.into(), value)?;
                Ok(true)
            }
            Value::Native(object) => {
                if object.set(self, name, value)? {
                    return Ok(true);
                }
                Ok(object.call(self, target, &accessor_name("set", name), args)?.is_some())
            }
            Value::Closure(closure) if !matches!(name, "delegate" | "resolveStrategy") => {
                for candidate in closure.lookup_targets() {
                    if self.deeper(|vm| vm.try_set(&candidate, name, value))? {
                        return Ok(true);
                    }
                }
                Ok(false)
            }
            Value::Object(object)
                if let Some(binding) = &object.binding
                    && object.class.field(name).is_none() =>
            {
                binding.insert_named(name, value.clone());
                Ok(true)
            }
            _ if let Some(class) = class_of(target) => self.set_declared_property(target, class, name, value),
            _ => Ok(library::call(self, target, &accessor_name("set", name), args)?.is_some()),
        }
    }

    /// Tries a setter, a field, `propertyMissing` and then the outer class. It returns whether one took the value.
    fn set_declared_property(&mut self, target: &Value, class: &Arc<Class>, name: &str, value: &Value) -> Result<bool> {
        if self.call_declared(target, class, &accessor_name("set", name), std::slice::from_ref(value))?.is_some() {
            return Ok(true);
        }
        if class.field(name).is_some_and(|(_, field)| field.is_final) {
            let message = format!("Cannot set readonly property: {name} for class: {}", class.name);
            return Err(Thrown::new("ReadOnlyPropertyException", message));
        }
        if self.set_field(target, name, value)? {
            return Ok(true);
        }
        if self.call_declared(target, class, "propertyMissing", &[name.into(), value.clone()])?.is_some() {
            return Ok(true);
        }
        match outer_of(target) {
            Some(outer) => self.try_set(&outer, name, value),
            None => Ok(false),
        }
    }
}
