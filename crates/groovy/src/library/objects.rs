//! Methods that every object has, and those of scripts, exceptions, enums and entries.

use std::sync::Arc;

use super::{MethodResult, first_match, format, returning, strings};
use crate::Value::{self, Closure};
use crate::class::{CAUSE, ENUM_NAME, MESSAGE, SUPPRESSED};
use crate::collections::Key;
use crate::vm::Style;
use crate::{Map, Native, Object, Thrown, Vm};

pub fn call(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    let own = match (this, name, args) {
        (Value::Object(object), ..) if object.class.is_a("java.lang.Throwable") => {
            exception(vm, this, object, name, args)
        }
        (Value::Object(object), ..) => instance(vm, this, object, name, args),
        (Value::Entry(entry), "getKey", []) => returning(entry.pair.get().0),
        (Value::Entry(entry), "getValue", []) => returning(entry.pair.get().1),
        (Value::Entry(entry), "setValue", [value]) => {
            entry.pair.lock().1 = value.clone();
            returning(entry.map.as_ref().and_then(|map| map.insert(entry.pair.get().0, value.clone())))
        }
        (Value::Null, "plus", [other]) if other.as_str().is_some() => vm.concatenate(this, other).map(Some),
        (Value::Null, "plus", [other]) => {
            Err(Thrown::new("NullPointerException", format!("Cannot execute null+{}", vm.text(other)?)))
        }
        _ => Ok(None),
    };
    first_match!(own, universal(vm, this, name, args))
}

/// The methods of `Object`, with those that Groovy adds to it.
fn universal(vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
    let text_argument = if this.is_null() { None } else { args.first().and_then(Value::as_str) };
    returning(match (name, args, text_argument) {
        ("toString", [], _) => vm.default_text(this)?.into(),
        ("inspect", [], _) => vm.styled_text(this, Style::Quoted)?.into(),
        ("getClass", [], _) => Value::Class(this.class()),
        ("equals", [other], _) if this.size().is_some() => vm.equal(this, other)?.into(),
        ("equals", [other], _) => (Key::of(this) == Key::of(other)).into(),
        ("isCase", [other], _) => vm.java_equals(this, other)?.into(),
        ("is", [other], _) => match (this.address(), other.address()) {
            // Immutable values have no identity, so equal ones count as the same object.
            (None, None) => vm.java_equals(this, other)?.into(),
            (address, other_address) => (address == other_address).into(),
        },
        ("compareTo", [other], _) if !this.is_null() => (vm.compare(this, other)? as i32).into(),
        ("hashCode", [], _) => this.as_int().map_or(strings::hash_code(&vm.default_text(this)?), |it| it as i32).into(),
        ("asBoolean", [], _) => vm.truth(this)?.into(),
        ("asType", [Value::Class(class)], _) => {
            vm.convert(class, this, true)?.ok_or_else(|| vm.cannot_cast(this, &class.name))?
        }
        ("with" | "identity", [Closure(block)], _) => {
            let block = block.copy();
            block.delegate_first(this.clone());
            vm.call_closure(&block, std::slice::from_ref(this))?
        }
        ("getAt" | "getProperty", [_], Some(property)) => vm.deeper(|vm| vm.get(this, property))?,
        ("putAt" | "setProperty", [_, value], Some(property)) => vm.deeper(|vm| vm.set(this, property, value))?.into(),
        ("hasProperty", [_], Some(property)) => match this {
            Value::Object(object) => object.class.field(property).map(|_| true).into(),
            Value::Map(_) => Value::Null,
            _ => vm.try_get(this, property)?.map(|_| true).into(),
        },
        ("invokeMethod", [_, given], Some(method)) => {
            let given = if matches!(given, Value::List(_)) { given.elements() } else { vec![given.clone()] };
            vm.deeper(|vm| vm.call(this, method, &given))?
        }
        ("println" | "print", [] | [_], _) => {
            let text = args.first().map_or(Ok(String::new()), |it| vm.text(it))?;
            vm.host.clone().print(vm, &text)?.into()
        }
        ("sprintf" | "printf", [_, rest @ ..], Some(template)) => {
            let values = if let [Value::List(list)] = rest { list.to_vec() } else { rest.to_vec() };
            let text = format::format(vm, template, &values)?;
            if name == "printf" { vm.host.clone().print(vm, &text)?.into() } else { text.into() }
        }
        _ => return Ok(None),
    })
}

/// The methods of scripts, enum constants and other instances of classes written in Groovy.
fn instance(vm: &mut Vm, this: &Value, object: &Arc<Object>, name: &str, args: &[Value]) -> MethodResult {
    returning(match (name, args, &object.binding) {
        ("getBinding", [], Some(binding)) => {
            Value::native(Variables { map: binding.clone(), class: "groovy.lang.Binding" })
        }
        ("run", [], Some(_)) => vm.run_script(this)?,
        ("name", [], _) if object.class.is_enum() => object.field(ENUM_NAME).into(),
        ("ordinal", [], _) if object.class.is_enum() => object.ordinal().into(),
        ("getProperties", [], None) => {
            Value::map(object.properties().into_iter().chain([("class".into(), Value::Class(object.class.clone()))]))
        }
        ("respondsTo", [method, ..], _) => {
            let overloads = object.class.find_in_hierarchy(&mut |_, source| source.methods.get(method.as_str()?));
            Value::list(if overloads.is_some() { vec![method.clone()] } else { vec![] })
        }
        ("clone", [], None) => {
            let copy = Object::new(object.class.clone(), None);
            *copy.fields.lock() = object.fields.get();
            Value::Object(copy)
        }
        _ => return Ok(None),
    })
}

fn exception(vm: &mut Vm, this: &Value, object: &Arc<Object>, name: &str, args: &[Value]) -> MethodResult {
    let frames = || Thrown(object.clone()).stack().iter().map(ToString::to_string).collect::<Vec<_>>();
    returning(match (name, args) {
        ("getMessage" | "getLocalizedMessage", []) => object.field(MESSAGE).into(),
        ("getCause", []) => object.field(CAUSE).into(),
        ("initCause", [cause]) => {
            object.set_field(CAUSE, cause.clone());
            this.clone()
        }
        ("getSuppressed", []) => Value::array("Throwable", object.field(SUPPRESSED).unwrap_or_default().elements()),
        ("addSuppressed", [other]) => {
            let earlier = object.field(SUPPRESSED).unwrap_or_default().elements();
            object.set_field(SUPPRESSED, Value::list(earlier.into_iter().chain([other.clone()])));
            Value::Null
        }
        ("getStackTrace", []) => Value::array("StackTraceElement", frames()),
        ("printStackTrace", [] | [_]) => {
            let text = [vec![vm.text(this)?], frames()].concat().join("\n\t");
            match args.first() {
                Some(writer) => vm.call(writer, "println", &[text.into()])?,
                None => vm.host.clone().print(vm, &text)?.into(),
            }
        }
        _ => return Ok(None),
    })
}

/// A script's `Binding`, or an `Expando`.
pub struct Variables {
    pub map: Arc<Map>,
    pub class: &'static str,
}

impl Native for Variables {
    fn class_name(&self) -> &str {
        self.class
    }

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> MethodResult {
        returning(match (name, args, self.map.get(name)) {
            (_, _, Some(Closure(method))) => {
                *method.delegate.lock() = this.clone();
                vm.call_closure(&method, args)?
            }
            ("hasVariable", [variable], _) => self.map.get(variable.gstring_to_string()).is_some().into(),
            ("getVariable", [variable], _) => self
                .map
                .get(variable.gstring_to_string())
                .ok_or_else(|| Thrown::new("MissingPropertyException", variable.gstring_to_string()))?,
            ("setVariable", [variable, value], _) => {
                self.map.insert(variable.gstring_to_string(), value.clone()).into()
            }
            ("getVariables" | "getProperties", [], _) => Value::Map(self.map.clone()),
            _ => return Ok(None),
        })
    }

    fn get(&self, _: &mut Vm, name: &str) -> MethodResult {
        match self.map.get(name) {
            // Any property of an `Expando` that was never set is null. `properties` is left to its getter.
            None if self.class.ends_with("Expando") && name != "properties" => returning(Value::Null),
            found => Ok(found),
        }
    }

    fn set(&self, _: &mut Vm, name: &str, value: &Value) -> crate::Result<bool> {
        self.map.insert(name, value.clone());
        Ok(true)
    }
}
