//! Choosing among overloads by the arguments' classes, and passing the arguments to the one chosen.
//!
//! How well a method fits is measured as a distance, and the smallest distance wins.

use std::sync::Arc;

use super::statements::Flow;
use super::{Activation, Frame, Slot, Vm};
use crate::ast::{Function, Param, Type};
use crate::{Class, Closure, Result, Value};

/// The distance of a parameter that takes anything.
const ANYTHING: usize = 100;
/// Added when an argument is left out or gathered as varargs, so that a method that needs neither wins.
const ARITY_PENALTY: usize = 10 * ANYTHING;
const GSTRING_TO_STRING: usize = 2;

pub(super) type Method<'a> = (&'a Arc<Class>, &'a Arc<Function>);

/// The method that fits `args` most closely. If several fit equally well, it is the first.
pub(super) fn best_overload<'a>(
    vm: &mut Vm,
    methods: impl IntoIterator<Item = Method<'a>>,
    args: &[Value],
) -> Result<Option<Method<'a>>> {
    let mut best = None;
    for (class, function) in methods {
        if let Some(distance) = vm.distance(class, function, args)?
            && best.is_none_or(|(least, _)| distance < least)
        {
            best = Some((distance, (class, function)));
        }
    }
    Ok(best.map(|(_, method)| method))
}

/// The type of the variable arguments that the last parameter gathers, if it is an array.
fn varargs_type(function: &Function) -> Option<&str> {
    function.params.last()?.variable.ty.as_ref()?.0.strip_suffix("[]")
}

/// Pairs each parameter with its arguments, or with `None` if it takes its default value.
/// Optional parameters are filled from the left. The result is `None` if the number of arguments does not fit.
fn match_arguments<'a>(
    function: &'a Function,
    mut args: &'a [Value],
) -> Option<impl Iterator<Item = (&'a Param, Option<&'a [Value]>)>> {
    let params = &function.params;
    let has_varargs = varargs_type(function).is_some();
    let required = params.iter().filter(|param| param.default.is_none()).count();
    let least = if has_varargs && params.last()?.default.is_none() { required - 1 } else { required };
    if args.len() < least || (args.len() > params.len() && !has_varargs) {
        return None;
    }
    let mut spare = args.len().saturating_sub(required);
    Some(params.iter().enumerate().map(move |(index, param)| {
        if param.default.is_some() {
            if spare == 0 {
                return (param, None);
            }
            spare -= 1;
        }
        let count = if has_varargs && index + 1 == params.len() { args.len() } else { args.len().min(1) };
        (param, args.split_off(..count))
    }))
}

/// Groovy lets a method's only argument be left out, and passes null for it.
fn with_implicit_null<'a>(function: &Function, args: &'a [Value]) -> &'a [Value] {
    static NULL: [Value; 1] = [Value::Null];
    match function.params.as_slice() {
        [only] if args.is_empty() && only.default.is_none() && varargs_type(function).is_none() => &NULL,
        _ => args,
    }
}

/// Whether `args` is the array itself, or null, rather than items to gather into one.
fn is_whole_array(args: &[Value]) -> bool {
    matches!(args, [Value::Null]) || matches!(args, [Value::List(list)] if list.is_array())
}

impl<'a> Frame<'a> {
    pub(super) fn new(
        function: &Function,
        this: &'a Value,
        class: &'a Arc<Class>,
        closure: Option<&'a Arc<Closure>>,
    ) -> Self {
        let slots = (0..function.slots).map(|_| Slot::Own(Value::Null)).collect();
        Self { slots, declared: Vec::new(), this, class, closure }
    }

    /// Passes arguments as Jenkins does to a closure: whatever their number and classes, and with no default values.
    fn bind_by_position(&mut self, function: &Function, args: &[Value]) {
        for (param, arg) in function.params.iter().zip(args) {
            self.slots[param.variable.slot] = Slot::Own(arg.clone());
        }
    }
}

impl Vm {
    /// How closely `function` fits the arguments, if it fits at all.
    fn distance(&mut self, class: &Arc<Class>, function: &Function, given: &[Value]) -> Result<Option<usize>> {
        let args = with_implicit_null(function, given);
        let Some(pairs) = match_arguments(function, args) else { return Ok(None) };
        let mut total = (args.len() - given.len()) * ARITY_PENALTY;
        for (param, args) in pairs {
            let mut ty = param.variable.ty.as_ref().map(|ty| &*ty.0);
            if let Some(element) = ty.and_then(|ty| ty.strip_suffix("[]"))
                && args.is_some_and(|args| !is_whole_array(args))
            {
                // Only the last parameter gathers its arguments into an array.
                if !function.params.last().is_some_and(|last| std::ptr::eq(last, param)) {
                    return Ok(None);
                }
                ty = Some(element);
                total += ARITY_PENALTY;
            }
            for arg in args.unwrap_or_default() {
                let distance = match ty {
                    Some(ty) => self.type_distance(class, ty, arg)?,
                    None => Some(ANYTHING),
                };
                let Some(distance) = distance else { return Ok(None) };
                total += distance;
            }
        }
        Ok(Some(total))
    }

    fn type_distance(&mut self, class: &Arc<Class>, ty: &str, arg: &Value) -> Result<Option<usize>> {
        // A number of one of these classes is accepted for any later one.
        const WIDENING: [&str; 6] = ["Integer", "Long", "BigInteger", "BigDecimal", "Float", "Double"];
        let wanted = self.resolve_class(class, ty)?;
        let rank = |name: &str| WIDENING.iter().position(|it| name.rsplit('.').next() == Some(it));
        Ok(match arg {
            _ if &*wanted.name == "java.lang.Object" => Some(ANYTHING),
            Value::Null if crate::syntax::is_primitive(ty) => None,
            Value::Null => Some(ANYTHING + 1),
            _ if self.is_unknown(arg) && &*wanted.name == "java.lang.String" => Some(ANYTHING),
            _ if self.is_unknown(arg) => Some(ANYTHING + 1),
            Value::GStr(_) if &*wanted.name == "java.lang.String" => Some(GSTRING_TO_STRING),
            // An unknown name in capitals is a type parameter, such as `T`.
            _ if wanted.is_missing && ty.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit()) => {
                Some(ANYTHING)
            }
            // The host's objects stand in for classes that do not exist here.
            Value::Native(_) | Value::Map(_) if wanted.is_missing && !ty.ends_with("[]") => Some(ANYTHING + 2),
            _ => arg.distance_to(&wanted).or_else(|| rank(&wanted.name)?.checked_sub(rank(arg.class_name())?)),
        })
    }

    /// Runs `function`, which `args` are known to fit.
    pub(super) fn enter(&mut self, frame: &mut Frame, function: &Function, args: &[Value]) -> Result {
        let work = |vm: &mut Self| vm.run_body(frame, function, args);
        match (&*function.name, function.is_non_cps) {
            ("", true) => self.natively("closure", work),
            ("", false) => self.as_cps(|| "a closure".into(), work),
            (name, true) => self.natively(name, work),
            (name, false) => self.as_cps(|| format!("the method `{name}`"), work),
        }
    }

    fn run_body(&mut self, frame: &mut Frame, function: &Function, args: &[Value]) -> Result {
        self.activate(frame, function, |vm, frame| {
            if frame.closure.is_some_and(|closure| vm.uses_cps() && closure.is_cps()) {
                frame.bind_by_position(function, args);
            } else {
                vm.bind(frame, function, args)?;
            }
            let (Flow::Next(value) | Flow::Return(value)) = vm.block(frame, &function.body)? else {
                return Ok(Value::Null);
            };
            match &function.returns {
                Some(Type(name)) if &**name == "void" => Ok(Value::Null),
                // Jenkins does not check what a method returns, and its scripts rely on that.
                returns => Ok(vm.coerce(frame.class, returns.as_ref(), value.clone()).unwrap_or(value)),
            }
        })
    }

    /// Runs `work` as a call of `function`, which appears in the stack trace of any exception.
    pub(super) fn activate(
        &mut self,
        frame: &mut Frame,
        function: &Function,
        work: impl FnOnce(&mut Self, &mut Frame) -> Result,
    ) -> Result {
        self.deeper(|vm| {
            let called_from = std::mem::replace(&mut vm.at, function.at);
            vm.calls.push(Activation { function: function.name.clone(), class: frame.class.clone(), called_from });
            let result = work(vm, frame).map_err(|thrown| vm.locate(thrown));
            vm.calls.pop();
            vm.at = called_from;
            result
        })
    }

    /// Declares the parameters of `function` in `frame`, with their arguments or default values.
    pub(super) fn bind(&mut self, frame: &mut Frame, function: &Function, args: &[Value]) -> Result<()> {
        for (param, args) in match_arguments(function, with_implicit_null(function, args)).into_iter().flatten() {
            let is_array = param.variable.ty.as_ref().is_some_and(|ty| ty.0.ends_with("[]"));
            let value = match (args, &param.default) {
                (Some(args), _) if is_array && !is_whole_array(args) => Value::list(args.to_vec()),
                (Some([arg]), _) => arg.clone(),
                (_, Some(default)) => self.eval(frame, default)?,
                _ => Value::Null,
            };
            self.declare(frame, &param.variable, value)?;
        }
        Ok(())
    }

    pub(super) fn run_method(
        &mut self,
        this: &Value,
        class: &Arc<Class>,
        function: &Function,
        args: &[Value],
    ) -> Result {
        let own_class = function.is_static.then(|| Value::Class(class.clone()));
        let mut frame = Frame::new(function, own_class.as_ref().unwrap_or(this), class, None);
        self.enter(&mut frame, function, args)
    }
}
