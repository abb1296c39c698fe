//! Finding the method that a call means.

use std::sync::Arc;

use super::overloads::best;
use super::{Frame, Vm};
use crate::ast::{Access, Call, ExprKind};
use crate::class::OUTER;
use crate::{Class, Result, Thrown, UNKNOWN, Value, library};

/// A closure asks its owner and delegate for a declared method before it lets either improvise one.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    Declared,
    Improvised,
}

/// `name` for `getName`, if `prefix` is `get`.
pub(super) fn property_of(method: &str, prefix: &str) -> Option<String> {
    let mut rest = method.strip_prefix(prefix)?.chars();
    let first = rest.next().filter(|c| c.is_uppercase())?;
    let is_acronym = rest.as_str().starts_with(char::is_uppercase);
    Some(if is_acronym { method[prefix.len()..].into() } else { first.to_lowercase().chain(rest).collect() })
}

impl Vm {
    pub(super) fn eval_call(&mut self, frame: &mut Frame, call: &Call) -> Result {
        let target = call.target.as_ref().map(|target| self.receiver(frame, target)).transpose()?;
        if matches!((&target, call.access), (Some(Value::Null), Access::Safe | Access::Spread)) {
            return Ok(Value::Null);
        }
        let computed;
        let name: &str = match &call.name.kind {
            ExprKind::Literal(Value::Str(name)) => name,
            _ => {
                computed = self.member_name(frame, &call.name)?;
                &computed
            }
        };
        let args = self.eval_all(frame, &call.args)?;
        self.at = call.name.at;
        match target {
            None => self.call_unqualified(frame, name, &args),
            Some(target) if call.access == Access::Spread => {
                self.spread(&target, |vm, item| vm.call(item, name, &args))
            }
            Some(this) if matches!(call.target.as_ref().map(|it| &it.kind), Some(ExprKind::Super)) => {
                for parent in frame.class.supertypes() {
                    if let Some(value) = self.call_declared(&this, parent, name, &args)? {
                        return Ok(value);
                    }
                }
                library::call(self, &this, name, &args)?.map_or_else(|| self.missing_method(&this, name, &args), Ok)
            }
            Some(target) => self.call(&target, name, &args),
        }
    }

    pub fn call(&mut self, target: &Value, name: &str, args: &[Value]) -> Result {
        self.try_call(target, name, args)?.map_or_else(|| self.missing_method(target, name, args), Ok)
    }

    pub fn try_call(&mut self, target: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        match self.dispatch(target, name, args, Pass::Declared)? {
            None => self.dispatch(target, name, args, Pass::Improvised),
            found => Ok(found),
        }
    }

    fn call_unqualified(&mut self, frame: &Frame, name: &str, args: &[Value]) -> Result {
        let audience: Vec<Value> = frame.closure.map_or_else(|| vec![frame.this.clone()], |it| it.audience().collect());
        for pass in [Pass::Declared, Pass::Improvised] {
            for target in &audience {
                if let Some(value) = self.ask(target, name, args, pass)? {
                    return Ok(value);
                }
            }
            for (class, member) in if pass == Pass::Declared { self.static_imports(frame.class, name)? } else { vec![] }
            {
                if let Some(value) = self.dispatch(&class, &member, args, pass)? {
                    return Ok(value);
                }
            }
        }
        self.missing_method(frame.this, name, args)
    }

    /// Like `dispatch`, but an outer closure only hands the question on.
    fn ask(&mut self, target: &Value, name: &str, args: &[Value], pass: Pass) -> Result<Option<Value>> {
        let Value::Closure(outer) = target else { return self.dispatch(target, name, args, pass) };
        for target in outer.audience() {
            if let Some(value) = self.deeper(|vm| vm.ask(&target, name, args, pass))? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// A method written in Groovy, in `class` or above it.
    pub(crate) fn call_declared(
        &mut self,
        this: &Value,
        class: &Arc<Class>,
        name: &str,
        args: &[Value],
    ) -> Result<Option<Value>> {
        let (mut methods, only_static) = (vec![], matches!(this, Value::Class(_)));
        class.search(&mut |class, source| {
            let named = source.methods.get(name).into_iter().flatten();
            methods.extend(named.filter(|it| !it.is_abstract && (it.is_static || !only_static)).map(|it| (class, it)));
            None::<()>
        });
        let Some((class, function)) = best(self, methods, args)? else { return Ok(None) };
        self.initialize(class)?;
        self.run_method(this, class, function, args).map(Some)
    }

    fn dispatch(&mut self, target: &Value, name: &str, args: &[Value], pass: Pass) -> Result<Option<Value>> {
        if pass == Pass::Improvised {
            return self.improvise(target, name, args);
        }
        if let Some(value) = library::rehearse(self, target, name, args)? {
            return Ok(Some(value));
        }
        let found = match target {
            Value::Object(object) => self.call_declared(target, &object.class, name, args)?,
            Value::Class(class) if class.source.is_some() => self.call_declared(target, class, name, args)?,
            Value::Class(class) => self.host.clone().class_member(self, class, name, Some(args))?,
            Value::Native(object) => object.call(self, target, name, args)?,
            _ => None,
        };
        match found {
            None => self
                .accessor(target, name, args)?
                .map_or_else(|| library::call(self, target, name, args), |it| Ok(Some(it))),
            found => Ok(found),
        }
    }

    /// The getters and setters that a property comes with.
    fn accessor(&mut self, target: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let property = match args {
            _ if !matches!(target, Value::Object(_) | Value::Class(_) | Value::Native(_)) || name == "getClass" => None,
            [] => property_of(name, "get").or_else(|| property_of(name, "is")),
            [_] => property_of(name, "set"),
            _ => None,
        };
        let Some(property) = property else { return Ok(None) };
        Ok(match (target, args) {
            (Value::Native(object), [value]) => object.set(self, &property, value)?.then_some(Value::Null),
            (Value::Native(object), _) => object.get(self, &property)?,
            (_, [value]) => self.set_field(target, &property, value)?.then_some(Value::Null),
            (Value::Object(object), _) => self.own_field(target, &property, true)?.or_else(|| object.field(&property)),
            _ => self.own_field(target, &property, true)?,
        })
    }

    fn improvise(&mut self, target: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let held = match target {
            Value::Map(map) => map.get(name).filter(|it| matches!(it, Value::Closure(_))),
            Value::Object(object) => object.field(name).or_else(|| object.binding.as_ref()?.get(name)),
            _ => self.own_field(target, name, true)?,
        };
        if let Some(held @ (Value::Closure(_) | Value::Object(_) | Value::Native(_))) = held
            && let Some(value) = self.deeper(|vm| vm.try_call(&held, "call", args))?
        {
            return Ok(Some(value));
        }
        if let Value::Object(object) = target {
            for hook in ["methodMissing", "invokeMethod"] {
                let args = [name.into(), Value::array("Object", args.to_vec())];
                if let Some(value) = self.call_declared(target, &object.class, hook, &args)? {
                    return Ok(Some(value));
                }
            }
            if object.binding.is_some() {
                return self.host.clone().call(self, target, name, args);
            }
        }
        outer_of(target).map_or(Ok(None), |outer| self.try_call(&outer, name, args))
    }

    pub(crate) fn missing_method(&mut self, target: &Value, name: &str, args: &[Value]) -> Result {
        if args.iter().any(|arg| self.is_unknown(arg)) && !matches!(target, Value::Object(_)) {
            return Ok(UNKNOWN.into());
        }
        let class = if let Value::Class(class) = target { &class.name } else { target.class_name() };
        match target {
            Value::Null => {
                Err(Thrown::new("NullPointerException", format!("Cannot invoke method {name}() on null object")))
            }
            Value::Object(script) if script.binding.is_some() => {
                let otherwise = self.no_such_method(class, name, args);
                self.host.clone().unknown_call(self, name, args, otherwise)
            }
            Value::Str(_) | Value::GStr(_) if args.iter().any(Value::is_null) && library::may_exist(target, name) => {
                Err(Thrown::new("NullPointerException", format!("an argument of {name}() is null")))
            }
            _ if library::may_exist(target, name) => {
                self.gap_as("MissingMethodException", &format!("{class}.{name}({})", classes(args)))
            }
            _ => Err(self.no_such_method(class, name, args)),
        }
    }

    pub(crate) fn no_such_method(&self, class: &str, name: &str, args: &[Value]) -> Thrown {
        let message =
            format!("No signature of method: {class}.{name}() is applicable for argument types: ({})", classes(args));
        Thrown::new("MissingMethodException", message)
    }
}

pub(super) fn classes(args: &[Value]) -> String {
    args.iter().map(|arg| if arg.is_null() { "null" } else { arg.class_name() }).collect::<Vec<_>>().join(", ")
}

/// The instance or class that an inner class's code may also speak of.
pub(super) fn outer_of(target: &Value) -> Option<Value> {
    let outer_class = |class: &Class| class.source.as_ref()?.outer.clone().map(Value::Class);
    match target {
        Value::Object(object) => object.field(OUTER).or_else(|| outer_class(&object.class)),
        Value::Class(class) => outer_class(class),
        _ => None,
    }
}
