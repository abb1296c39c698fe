//! Converting a value to a type: on assignment, in a cast, and with `as`.

use std::sync::Arc;

use super::Vm;
use crate::ast::Type;
use crate::{Class, Map, Result, Thrown, Value, library};

/// The distance from any class to `Object`, which is greater than that to any real supertype.
const OBJECT_DISTANCE: usize = 50;
/// The distance from a list or map to a collection class that it only stands in for.
const STAND_IN_DISTANCE: usize = 9;

/// What a variable of this type holds before it is assigned.
pub(super) fn default_value(ty: Option<&Type>) -> Value {
    match ty.map(|ty| &*ty.0) {
        Some("int" | "short" | "byte") => Value::Int(0),
        Some("long") => Value::Long(0),
        Some("double") => Value::Double(0.0),
        Some("float") => Value::Float(0.0),
        Some("boolean") => Value::Bool(false),
        Some("char") => Value::Char('\0'),
        _ => Value::Null,
    }
}

impl Value {
    pub(crate) fn class(&self) -> Arc<Class> {
        match self {
            Value::Object(object) => object.class.clone(),
            _ => Class::java(self.class_name()).unwrap_or_else(|| Class::new(self.class_name(), vec![])),
        }
    }

    /// How many levels of inheritance lie between this value's class and `class`, if the value is an instance of it.
    pub(crate) fn distance_to(&self, class: &Class) -> Option<usize> {
        match self {
            Value::Null => None,
            _ if &*class.name == self.class_name() => Some(0),
            _ if &*class.name == "java.lang.Object" => Some(OBJECT_DISTANCE),
            Value::List(list) if list.is_array() => class.name.ends_with("[]").then_some(0),
            // There is only one kind of list and one kind of map, which stand in for these classes too.
            Value::List(_)
                if class.source.is_none()
                    && matches!(class.simple_name(), "LinkedList" | "Stack" | "Queue" | "Deque") =>
            {
                Some(STAND_IN_DISTANCE)
            }
            Value::Map(_)
                if matches!(&*class.name, "java.util.Properties" | "java.util.concurrent.ConcurrentHashMap") =>
            {
                Some(STAND_IN_DISTANCE)
            }
            _ => self.class().distance_to(&class.name),
        }
    }
}

impl Vm {
    /// Converts `value` for a variable, field or result that is declared as `ty` in `class`.
    pub(super) fn coerce(&mut self, class: &Arc<Class>, ty: Option<&Type>, value: Value) -> Result {
        match (ty.map(|ty| &*ty.0), &value) {
            (None, _)
            | (Some("int"), Value::Int(_))
            | (Some("long"), Value::Long(_))
            | (Some("String"), Value::Str(_)) => Ok(value),
            (Some(ty), _) => self.cast(class, ty, value, false),
        }
    }

    /// Converts `value` to the type that `ty` names in the class `context`.
    /// `explicit` is true for the `as` operator, which also parses text.
    pub(super) fn cast(&mut self, context: &Arc<Class>, ty: &str, value: Value, explicit: bool) -> Result {
        match (&value, ty.strip_suffix("[]")) {
            _ if self.is_unknown(&value) => Ok(value),
            (Value::Null, _) if ty == "boolean" => Ok(false.into()),
            (Value::Null, _) if crate::syntax::is_primitive(ty) => Err(self.cannot_cast(&value, ty)),
            (Value::Null, _) => Ok(value),
            (Value::List(list), Some(_)) if list.is_array() && !explicit => Ok(value),
            (_, Some(element)) => {
                let items = self.items(&value)?.into_iter().map(|item| self.cast(context, element, item, explicit));
                Ok(Value::array(element, items.collect::<Result<Vec<_>>>()?))
            }
            _ => {
                let class = self.resolve_class(context, ty)?;
                self.convert(&class, &value, explicit)?.ok_or_else(|| {
                    self.cannot_cast(&value, if crate::syntax::is_primitive(ty) { ty } else { &class.name })
                })
            }
        }
    }

    /// Like `cast`, to a class that is already resolved. It returns `None` if there is no such conversion.
    pub(crate) fn convert(&mut self, class: &Arc<Class>, value: &Value, explicit: bool) -> Result<Option<Value>> {
        if class.is_missing || value.distance_to(class).is_some() {
            return Ok(Some(value.clone()));
        }
        let single_char = value.as_str().and_then(|text| text.parse::<char>().ok());
        let is_iterable = value.is_sequence() || (explicit && value.as_str().is_some());
        // A class written in Groovy gets the empty name, so that it is not taken for a built-in one.
        let builtin_name = if class.source.is_some() { "" } else { class.simple_name() };
        Ok(Some(match (builtin_name, value) {
            ("String", _) => self.text(value)?.into(),
            ("Boolean", _) => self.truth(value)?.into(),
            ("Character", _) => {
                return Ok(single_char.or_else(|| char::from_u32(value.as_int()? as u32)).map(Value::Char));
            }
            (name, _) if class.is_a("java.lang.Number") => match (value, value.as_str()) {
                (_, Some(text)) if explicit => library::parse_number(name, text.trim())?,
                (_, Some(_)) => return single_char.map(|c| Value::Int(c as i32).to_number(name)).transpose(),
                _ if value.is_number() || matches!(value, Value::Char(_)) => value.to_number(name)?,
                _ => return Ok(None),
            },
            (name, _) if is_iterable && class.is_a("java.util.Set") => {
                Value::set(self.items(value)?, matches!(name, "TreeSet" | "SortedSet"))
            }
            _ if is_iterable && class.is_a("java.util.Collection") => Value::list(self.items(value)?),
            (name, Value::Map(map)) if class.source.is_none() && class.is_a("java.util.Map") => {
                Value::Map(Map::of(map.entries(), matches!(name, "TreeMap" | "SortedMap")))
            }
            (_, Value::Str(_) | Value::GStr(_)) if class.is_enum() => {
                self.call(&Value::Class(class.clone()), "valueOf", std::slice::from_ref(value))?
            }
            ("Comparator", Value::Closure(_)) => value.clone(),
            ("", Value::Map(_)) => self.construct(class, std::slice::from_ref(value))?,
            ("", Value::List(args)) => self.construct(class, &args.to_vec())?,
            (_, Value::Object(object)) if explicit => {
                return self.call_declared(value, &object.class, "asType", &[Value::Class(class.clone())]);
            }
            _ => return Ok(None),
        }))
    }

    pub(crate) fn cannot_cast(&mut self, value: &Value, ty: &str) -> Thrown {
        let text = self.text(value).unwrap_or_default();
        let class = if value.is_null() { "null" } else { value.class_name() };
        Thrown::new("GroovyCastException", format!("Cannot cast object '{text}' with class '{class}' to class '{ty}'"))
    }
}
