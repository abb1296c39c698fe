//! Method dispatch: finding the method that a call refers to.

use std::sync::Arc;

use super::overloads::best_overload;
use super::{Frame, Vm};
use crate::ast::{Access, Call, Expr, ExprKind};
use crate::class::OUTER;
use crate::{Class, Result, Thrown, Unknown, Value, library};

/// Dispatch takes two passes, so that a method declared by a closure's owner or delegate
/// wins over a fallback in either of them.
#[derive(Clone, Copy, PartialEq)]
enum Pass {
    /// Looks for methods that a class declares, or that the library gives it.
    Declared,
    /// Looks for closures held in properties, `methodMissing`, `invokeMethod` and the host's methods.
    Dynamic,
}

/// The property that an accessor refers to: `name` for `getName`, if `prefix` is `get`.
pub(super) fn property_of(method: &str, prefix: &str) -> Option<String> {
    let mut rest = method.strip_prefix(prefix)?.chars();
    let first = rest.next().filter(|c| c.is_uppercase())?;
    let is_acronym = rest.as_str().starts_with(char::is_uppercase);
    Some(if is_acronym { method[prefix.len()..].into() } else { first.to_lowercase().chain(rest).collect() })
}

impl Vm {
    pub(super) fn eval_call(&mut self, frame: &mut Frame, call: &Call) -> Result {
        let target = match &call.target {
            Some(target) => Some(self.receiver(frame, target)?),
            None => None,
        };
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
            Some(this) if matches!(call.target, Some(Expr { kind: ExprKind::Super, .. })) => {
                self.call_super(frame, &this, name, &args)
            }
            Some(target) => self.call(&target, name, &args),
        }
    }

    fn call_super(&mut self, frame: &Frame, this: &Value, name: &str, args: &[Value]) -> Result {
        for parent in frame.class.supertypes() {
            if let Some(value) = self.call_declared(this, parent, name, args)? {
                return Ok(value);
            }
        }
        match library::call(self, this, name, args)? {
            Some(value) => Ok(value),
            None => self.missing_method(this, name, args),
        }
    }

    /// Calls `target.name(args)`.
    pub fn call(&mut self, target: &Value, name: &str, args: &[Value]) -> Result {
        match self.try_call(target, name, args)? {
            Some(value) => Ok(value),
            None => self.missing_method(target, name, args),
        }
    }

    /// Like `call`, but returns `None` if there is no such method.
    pub fn try_call(&mut self, target: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        match self.dispatch(target, name, args, Pass::Declared)? {
            None => self.dispatch(target, name, args, Pass::Dynamic),
            found => Ok(found),
        }
    }

    /// Calls a method that is written without a receiver.
    fn call_unqualified(&mut self, frame: &Frame, name: &str, args: &[Value]) -> Result {
        let targets: Vec<Value> = match frame.closure {
            Some(closure) => closure.lookup_targets().collect(),
            None => vec![frame.this.clone()],
        };
        for pass in [Pass::Declared, Pass::Dynamic] {
            for target in &targets {
                if let Some(value) = self.dispatch_through_closures(target, name, args, pass)? {
                    return Ok(value);
                }
            }
            if pass == Pass::Declared {
                for (class, member) in self.static_imports(frame.class, name)? {
                    if let Some(value) = self.dispatch(&class, &member, args, pass)? {
                        return Ok(value);
                    }
                }
            }
        }
        self.missing_method(frame.this, name, args)
    }

    /// Like `dispatch`, but an enclosing closure passes the call on to its own owner and delegate.
    fn dispatch_through_closures(
        &mut self,
        target: &Value,
        name: &str,
        args: &[Value],
        pass: Pass,
    ) -> Result<Option<Value>> {
        let Value::Closure(outer) = target else { return self.dispatch(target, name, args, pass) };
        for target in outer.lookup_targets() {
            if let Some(value) = self.deeper(|vm| vm.dispatch_through_closures(&target, name, args, pass))? {
                return Ok(Some(value));
            }
        }
        Ok(None)
    }

    /// Calls a method that is written in Groovy, in `class` or one of its supertypes.
    pub(crate) fn call_declared(
        &mut self,
        this: &Value,
        class: &Arc<Class>,
        name: &str,
        args: &[Value],
    ) -> Result<Option<Value>> {
        let only_static = matches!(this, Value::Class(_));
        let mut methods = vec![];
        class.visit_hierarchy(|class, source| {
            for method in source.methods.get(name).into_iter().flatten() {
                if !method.is_abstract && (method.is_static || !only_static) {
                    methods.push((class, method));
                }
            }
        });
        let Some((class, function)) = best_overload(self, methods, args)? else { return Ok(None) };
        self.initialize(class)?;
        self.run_method(this, class, function, args).map(Some)
    }

    fn dispatch(&mut self, target: &Value, name: &str, args: &[Value], pass: Pass) -> Result<Option<Value>> {
        if pass == Pass::Dynamic {
            return self.call_dynamic(target, name, args);
        }
        if let Some(value) = library::call_with_unknown(self, target, name, args)? {
            return Ok(Some(value));
        }
        let found = match target {
            Value::Object(object) => self.call_declared(target, &object.class, name, args)?,
            Value::Class(class) if class.source.is_some() => self.call_declared(target, class, name, args)?,
            Value::Class(class) => self.host.clone().class_member(self, class, name, Some(args))?,
            Value::Native(object) => object.call(self, target, name, args)?,
            _ => None,
        };
        if found.is_some() {
            return Ok(found);
        }
        if let Some(value) = self.call_accessor(target, name, args)? {
            return Ok(Some(value));
        }
        self.call_library(target, name, args)
    }

    /// Calls the getter or setter that Groovy generates for a property.
    fn call_accessor(&mut self, target: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        if !matches!(target, Value::Object(_) | Value::Class(_) | Value::Native(_)) || name == "getClass" {
            return Ok(None);
        }
        let property = match args {
            [] => property_of(name, "get").or_else(|| property_of(name, "is")),
            [_] => property_of(name, "set"),
            _ => None,
        };
        let Some(property) = property else { return Ok(None) };
        Ok(match (target, args) {
            (Value::Native(object), [value]) => object.set(self, &property, value)?.then_some(Value::Null),
            (Value::Native(object), _) => object.get(self, &property)?,
            (_, [value]) => self.set_field(target, &property, value)?.then_some(Value::Null),
            (Value::Object(object), _) => self.get_field(target, &property)?.or_else(|| object.field(&property)),
            _ => self.get_field(target, &property)?,
        })
    }

    /// Tries the fallbacks of [`Pass::Dynamic`], and then the outer class.
    fn call_dynamic(&mut self, target: &Value, name: &str, args: &[Value]) -> Result<Option<Value>> {
        let held = match target {
            Value::Map(map) => map.get(name).filter(|it| matches!(it, Value::Closure(_))),
            Value::Object(object) => object.field(name).or_else(|| object.binding.as_ref()?.get(name)),
            _ => self.get_field(target, name)?,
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
        match outer_of(target) {
            Some(outer) => self.try_call(&outer, name, args),
            None => Ok(None),
        }
    }

    /// Handles a call that no method matches.
    /// It is unsupported if real Groovy may have the method, and otherwise a mistake.
    pub(crate) fn missing_method(&mut self, target: &Value, name: &str, args: &[Value]) -> Result {
        if args.iter().any(|arg| self.is_unknown(arg)) && !matches!(target, Value::Object(_)) {
            return Ok(Unknown.into());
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
                self.unsupported_as("MissingMethodException", &format!("{class}.{name}({})", argument_types(args)))
            }
            _ => Err(self.no_such_method(class, name, args)),
        }
    }

    pub fn no_such_method(&self, class: &str, name: &str, args: &[Value]) -> Thrown {
        let message = format!(
            "No signature of method: {class}.{name}() is applicable for argument types: ({})",
            argument_types(args)
        );
        Thrown::new("MissingMethodException", message)
    }
}

/// The arguments' class names, for an error message.
pub(super) fn argument_types(args: &[Value]) -> String {
    args.iter().map(|arg| if arg.is_null() { "null" } else { arg.class_name() }).collect::<Vec<_>>().join(", ")
}

/// The enclosing instance or class, whose members an inner class can also use.
pub(super) fn outer_of(target: &Value) -> Option<Value> {
    let outer_class = |class: &Class| class.source.as_ref()?.outer.clone().map(Value::Class);
    match target {
        Value::Object(object) => object.field(OUTER).or_else(|| outer_class(&object.class)),
        Value::Class(class) => outer_class(class),
        _ => None,
    }
}
