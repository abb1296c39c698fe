//! Names, properties and elements: reading and writing.

use std::sync::Arc;

use super::calls::outer_of;
use super::{Frame, Vm};
use crate::ast::Name;
use crate::{Class, Result, Thrown, UNKNOWN, Value, library};

/// The names that a closure answers itself, and does not pass on.
const CLOSURE_PROPERTIES: [&str; 6] =
    ["delegate", "owner", "thisObject", "resolveStrategy", "maximumNumberOfParameters", "class"];

pub(super) fn accessor(prefix: &str, name: &str) -> String {
    let (mut rest, mut method) = (name.chars(), String::with_capacity(prefix.len() + name.len()));
    method.push_str(prefix);
    method.extend(rest.next().into_iter().flat_map(char::to_uppercase));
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
    /// A name that is not a local. `before_dot` allows it to be a class that does not exist here.
    pub(super) fn name(&mut self, frame: &Frame, name: &Name, before_dot: bool) -> Result {
        let like_class =
            name.starts_with(char::is_uppercase) || name.ends_with("[]") || crate::syntax::is_primitive(name);
        if like_class && let Some(class) = self.lookup(frame.class, name)? {
            return Ok(Value::Class(class));
        }
        if let Some(value) = self.variable(frame, name)? {
            return Ok(value);
        }
        for (class, member) in self.static_imports(frame.class, name)? {
            if let Some(value) = self.try_get(&class, &member)? {
                return Ok(value);
            }
        }
        match self.lookup(frame.class, name)? {
            Some(class) => Ok(Value::Class(class)),
            None if before_dot && like_class && name.contains(char::is_lowercase) => {
                Ok(Value::Class(Class::missing(name)))
            }
            None => self.missing_property(frame.this, name),
        }
    }

    pub(super) fn variable(&mut self, frame: &Frame, name: &str) -> Result<Option<Value>> {
        match frame.closure {
            Some(closure) => match closure.sole_audience().filter(|_| !CLOSURE_PROPERTIES.contains(&name)) {
                Some(owner) => self.try_get(owner, name),
                None => self.try_get(&Value::Closure(closure.clone()), name),
            },
            None => match self.own_field(frame.this, name, frame.class.field(name).is_some())? {
                None => self.try_get(frame.this, name),
                found => Ok(found),
            },
        }
    }

    pub(super) fn set_name(&mut self, frame: &Frame, name: &str, value: &Value) -> Result<()> {
        match frame.closure {
            Some(closure) => match closure.sole_audience().filter(|_| !CLOSURE_PROPERTIES.contains(&name)) {
                Some(owner) if self.try_set(owner, name, value)? => Ok(()),
                _ => self.set(&Value::Closure(closure.clone()), name, value),
            },
            None if frame.class.field(name).is_some() && self.set_field(frame.this, name, value)? => Ok(()),
            None => self.set(frame.this, name, value),
        }
    }

    /// A field of an instance or class, if `wanted`.
    pub(crate) fn own_field(&mut self, target: &Value, name: &str, wanted: bool) -> Result<Option<Value>> {
        let Some((class, field)) = class_of(target).filter(|_| wanted).and_then(|class| class.field(name)) else {
            return Ok(None);
        };
        self.initialize(class)?;
        Ok(match (target, &class.source) {
            (_, Some(source)) if field.is_static => source.statics.lock().get(name).cloned(),
            (Value::Object(object), _) => object.field(name),
            _ => None,
        })
    }

    pub(super) fn set_field(&mut self, target: &Value, name: &str, value: &Value) -> Result<bool> {
        let Some((class, field)) = class_of(target).and_then(|class| class.field(name)) else { return Ok(false) };
        self.initialize(class)?;
        let value = self.assignable(class, field.ty.as_ref(), value.clone())?;
        match (target, &class.source) {
            (_, Some(source)) if field.is_static => source.statics.lock().insert(field.name.clone(), value),
            (Value::Object(object), _) => object.fields.lock().insert(field.name.clone(), value),
            _ => return Ok(false),
        };
        Ok(true)
    }

    pub fn get(&mut self, target: &Value, name: &str) -> Result {
        self.try_get(target, name)?.map_or_else(|| self.missing_property(target, name), Ok)
    }

    fn missing_property(&mut self, target: &Value, name: &str) -> Result {
        match target {
            Value::Null => {
                Err(Thrown::new("NullPointerException", format!("Cannot get property '{name}' on null object")))
            }
            Value::Object(script) if script.binding.is_some() => {
                self.host.clone().unknown_property(self, name, no_such_property(target, name))
            }
            _ if library::may_exist(target, &accessor("get", name)) => {
                let class = class_of(target).map_or(target.class_name(), |class| &class.name);
                self.gap_as("MissingPropertyException", &format!("{class}.{name}"))
            }
            _ => Err(no_such_property(target, name)),
        }
    }

    pub fn try_get(&mut self, target: &Value, name: &str) -> Result<Option<Value>> {
        let own = match target {
            _ if self.is_unknown(target) => Some(UNKNOWN.into()),
            Value::Null => return Ok(None),
            Value::Map(_) => Some(self.index(target, &name.into())?),
            Value::Object(_) | Value::Class(_) => self.declared_property(target, name)?,
            Value::Native(object) => object.get(self, name)?,
            Value::List(list) if list.element.is_some() && name == "length" => Some(list.items.lock().len().into()),
            Value::Closure(closure) if !CLOSURE_PROPERTIES.contains(&name) => {
                return closure
                    .audience()
                    .find_map(|it| self.deeper(|vm| vm.try_get(&it, name)).transpose())
                    .transpose();
            }
            _ => None,
        };
        if own.is_some() {
            return Ok(own);
        }
        for getter in [accessor("get", name), accessor("is", name)] {
            let native =
                if let Value::Native(object) = target { object.call(self, target, &getter, &[])? } else { None };
            if let Some(value) = native.map_or_else(|| library::call(self, target, &getter, &[]), |it| Ok(Some(it)))? {
                return Ok(Some(value));
            }
        }
        match target {
            Value::Object(object) => {
                match self.call_declared(target, &object.class, "propertyMissing", &[name.into()])? {
                    None if object.binding.is_some() => self.host.clone().property(self, target, name),
                    None => outer_of(target).map_or(Ok(None), |outer| self.try_get(&outer, name)),
                    found => Ok(found),
                }
            }
            _ if target.is_sequence() => {
                let items = self.items(target)?.into_iter().filter(|item| !item.is_null());
                let values = self.deeper(|vm| items.map(|item| vm.get(&item, name)).collect::<Result<Vec<_>>>())?;
                Ok(Some(Value::list(values)))
            }
            _ => outer_of(target).map_or(Ok(None), |outer| self.try_get(&outer, name)),
        }
    }

    fn declared_property(&mut self, target: &Value, name: &str) -> Result<Option<Value>> {
        let Some(class) = class_of(target) else { return Ok(None) };
        let has_getters = class.search(&mut |_, source| source.has_getters.then_some(())).is_some();
        for getter in ["get", "is"].iter().filter(|_| has_getters).map(|prefix| accessor(prefix, name)) {
            let takes_nothing = |it: &Arc<crate::ast::Function>| it.params.iter().all(|param| param.default.is_some());
            if class
                .search(&mut |_, source| source.methods.get(&*getter)?.iter().find(|it| takes_nothing(it)))
                .is_some()
                && let Some(value) = self.call_declared(target, class, &getter, &[])?
            {
                return Ok(Some(value));
            }
        }
        Ok(match (self.own_field(target, name, true)?, target) {
            (None, Value::Object(object)) => {
                object.binding.as_ref().and_then(|it| it.get_named(name)).or_else(|| object.field(name))
            }
            (None, _) => match self.class_named(&format!("{}${name}", class.name))? {
                Some(inner) => Some(Value::Class(inner)),
                None => library::constant(class, name)
                    .map_or_else(|| self.host.clone().class_member(self, class, name, None), |it| Ok(Some(it)))?,
            },
            (found, _) => found,
        })
    }

    pub fn set(&mut self, target: &Value, name: &str, value: &Value) -> Result<()> {
        match target {
            _ if self.try_set(target, name, value)? => Ok(()),
            Value::Null => {
                Err(Thrown::new("NullPointerException", format!("Cannot set property '{name}' on null object")))
            }
            Value::Native(_) => self.gap(&format!("setting {}.{name}", target.class_name())).map(drop),
            _ => Err(no_such_property(target, name)),
        }
    }

    fn try_set(&mut self, target: &Value, name: &str, value: &Value) -> Result<bool> {
        let (setter, args) = (|| accessor("set", name), std::slice::from_ref(value));
        Ok(match (target, class_of(target)) {
            _ if self.is_unknown(target) => true,
            (Value::Map(_), _) => self.set_index(target, &name.into(), value).map(|()| true)?,
            (Value::Native(object), _) => {
                object.set(self, name, value)? || object.call(self, target, &setter(), args)?.is_some()
            }
            (Value::Closure(closure), _) if !matches!(name, "delegate" | "resolveStrategy") => {
                let mut attempts = closure.audience().map(|it| self.deeper(|vm| vm.try_set(&it, name, value)));
                attempts.find(|done| !matches!(done, Ok(false))).unwrap_or(Ok(false))?
            }
            (Value::Object(object), _) if object.class.field(name).is_none() && object.binding.is_some() => {
                object.binding.iter().for_each(|binding| _ = binding.insert_named(name, value.clone()));
                true
            }
            (_, Some(class)) => {
                if self.call_declared(target, class, &setter(), args)?.is_some() {
                    return Ok(true);
                }
                if class.field(name).is_some_and(|(_, field)| field.is_final) {
                    let message = format!("Cannot set readonly property: {name} for class: {}", class.name);
                    return Err(Thrown::new("ReadOnlyPropertyException", message));
                }
                self.set_field(target, name, value)?
                    || self.call_declared(target, class, "propertyMissing", &[name.into(), value.clone()])?.is_some()
                    || outer_of(target).map_or(Ok(false), |outer| self.try_set(&outer, name, value))?
            }
            _ => library::call(self, target, &setter(), args)?.is_some(),
        })
    }

    pub(crate) fn index(&mut self, target: &Value, index: &Value) -> Result {
        let Value::Map(map) = target else { return self.call(target, "getAt", std::slice::from_ref(index)) };
        // A GString finds the String with its text, and failing that itself.
        if let Some(value) = index.as_str().and_then(|name| map.get_named(name)).or_else(|| map.get(index.clone())) {
            return Ok(value);
        }
        match map.default.get() {
            _ if self.is_unknown(index) => Ok(UNKNOWN.into()),
            Some(default) => {
                self.invoke(&default, &[index.settled()]).inspect(|it| _ = map.insert(index.settled(), it.clone()))
            }
            None => Ok(Value::Null),
        }
    }

    pub(crate) fn set_index(&mut self, target: &Value, index: &Value, value: &Value) -> Result<()> {
        let Value::Map(map) = target else {
            return self.call(target, "putAt", &[index.clone(), value.clone()]).map(drop);
        };
        self.room_for_items(map.len(), 4)?;
        match index.as_str() {
            Some(name) => map.insert_named(name, value.clone()),
            None => map.insert(index.clone(), value.clone()),
        };
        Ok(())
    }
}
