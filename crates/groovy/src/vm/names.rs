//! Reading and assigning to bare names that are not local variables: classes, fields, and a script's variables.

use super::properties::CLOSURE_PROPERTIES;
use super::{Frame, Vm};
use crate::ast::Name;
use crate::{Class, Result, Value};

impl Vm {
    /// Evaluates a name that is not a local variable. `before_dot` allows it to be a class that does not exist here.
    pub(super) fn get_name(&mut self, frame: &Frame, name: &Name, before_dot: bool) -> Result {
        let like_class =
            name.starts_with(char::is_uppercase) || name.ends_with("[]") || crate::syntax::is_primitive(name);
        if like_class && let Some(class) = self.find_class(frame.class, name)? {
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
        match self.find_class(frame.class, name)? {
            Some(class) => Ok(Value::Class(class)),
            None if before_dot && like_class && name.contains(char::is_lowercase) => {
                Ok(Value::Class(Class::missing(name)))
            }
            None => self.missing_property(frame.this, name),
        }
    }

    /// Reads a name as a property of `this` or, in a closure, of its owner or delegate.
    pub(super) fn variable(&mut self, frame: &Frame, name: &str) -> Result<Option<Value>> {
        if let Some(closure) = frame.closure {
            return match closure.sole_lookup_target() {
                Some(owner) if !CLOSURE_PROPERTIES.contains(&name) => self.try_get(owner, name),
                _ => self.try_get(&Value::Closure(closure.clone()), name),
            };
        }
        // A class's own code reads its fields directly, without their getters.
        if frame.class.field(name).is_some()
            && let Some(value) = self.get_field(frame.this, name)?
        {
            return Ok(Some(value));
        }
        self.try_get(frame.this, name)
    }

    /// Assigns to a name that is not a local variable.
    pub(super) fn set_name(&mut self, frame: &Frame, name: &str, value: &Value) -> Result<()> {
        if let Some(closure) = frame.closure {
            if let Some(owner) = closure.sole_lookup_target()
                && !CLOSURE_PROPERTIES.contains(&name)
            {
                let is_set = self.try_set(owner, name, value)?;
                if is_set {
                    return Ok(());
                }
            }
            return self.set(&Value::Closure(closure.clone()), name, value);
        }
        if frame.class.field(name).is_some() {
            let is_set = self.set_field(frame.this, name, value)?;
            if is_set {
                return Ok(());
            }
        }
        self.set(frame.this, name, value)
    }
}
