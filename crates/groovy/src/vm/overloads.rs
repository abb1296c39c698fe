//! Choosing among methods by the arguments' classes, and passing the arguments.

use std::sync::Arc;

use super::statements::Flow;
use super::{Activation, Frame, Slot, Vm};
use crate::ast::{Function, Param, Type};
use crate::{Class, Closure, Result, Value};

/// The distance of a parameter that takes anything.
const ANYTHING: usize = 100;

pub(super) type Method<'a> = (&'a Arc<Class>, &'a Arc<Function>);

/// The closest fit; of equals, the first.
pub(super) fn best<'a>(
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

/// The type of the extra arguments that the last parameter gathers.
fn gathered(function: &Function) -> Option<&str> {
    function.params.last()?.variable.ty.as_ref()?.0.strip_suffix("[]")
}

/// Each parameter with its arguments; with none if it takes its default. Defaults are dropped from the right.
fn pair<'a>(
    function: &'a Function,
    mut args: &'a [Value],
) -> Option<impl Iterator<Item = (&'a Param, Option<&'a [Value]>)>> {
    let (params, gathers) = (&function.params, gathered(function).is_some());
    let required = params.iter().filter(|param| param.default.is_none()).count();
    let least = required - usize::from(gathers && params.last()?.default.is_none());
    if args.len() < least || args.len() > params.len() && !gathers {
        return None;
    }
    let mut optional = args.len().saturating_sub(required);
    Some(params.iter().enumerate().map(move |(index, param)| {
        if param.default.is_some() {
            let Some(left) = optional.checked_sub(1) else { return (param, None) };
            optional = left;
        }
        let count = if gathers && index + 1 == params.len() { args.len() } else { args.len().min(1) };
        (param, args.split_off(..count))
    }))
}

/// A lone parameter may be left out, and is then null.
fn padded<'a>(function: &Function, args: &'a [Value]) -> &'a [Value] {
    static NULL: [Value; 1] = [Value::Null];
    match function.params.as_slice() {
        [only] if args.is_empty() && only.default.is_none() && gathered(function).is_none() => &NULL,
        _ => args,
    }
}

fn is_whole_array(args: &[Value]) -> bool {
    matches!(args, [Value::Null]) || matches!(args, [Value::List(list)] if list.element.is_some())
}

impl<'a> Frame<'a> {
    pub(super) fn new(
        function: &Function,
        this: &'a Value,
        class: &'a Arc<Class>,
        closure: Option<&'a Arc<Closure>>,
    ) -> Self {
        Self { slots: (0..function.slots).map(|_| Slot::Own(Value::Null)).collect(), this, class, closure }
    }
}

impl Vm {
    fn distance(&mut self, class: &Arc<Class>, function: &Function, given: &[Value]) -> Result<Option<usize>> {
        let args = padded(function, given);
        let Some(pairs) = pair(function, args) else { return Ok(None) };
        let mut total = (args.len() - given.len()) * 10 * ANYTHING;
        for (param, args) in pairs {
            let mut ty = param.variable.ty.as_ref().map(|ty| &*ty.0);
            if let Some(element) =
                ty.and_then(|ty| ty.strip_suffix("[]")).filter(|_| args.is_some_and(|it| !is_whole_array(it)))
            {
                if !function.params.last().is_some_and(|last| std::ptr::eq(last, param)) {
                    return Ok(None);
                }
                (ty, total) = (Some(element), total + 10 * ANYTHING);
            }
            for arg in args.unwrap_or_default() {
                let Some(distance) = ty.map_or(Ok(Some(ANYTHING)), |ty| self.type_distance(class, ty, arg))? else {
                    return Ok(None);
                };
                total += distance;
            }
        }
        Ok(Some(total))
    }

    fn type_distance(&mut self, class: &Arc<Class>, ty: &str, arg: &Value) -> Result<Option<usize>> {
        const WIDENING: [&str; 6] = ["Integer", "Long", "BigInteger", "BigDecimal", "Float", "Double"];
        let wanted = self.resolve(class, ty)?;
        let rank = |name: &str| WIDENING.iter().position(|it| name.rsplit('.').next() == Some(it));
        Ok(match arg {
            _ if &*wanted.name == "java.lang.Object" => Some(ANYTHING),
            Value::Null if crate::syntax::is_primitive(ty) => None,
            Value::Null => Some(ANYTHING + 1),
            _ if self.is_unknown(arg) => Some(ANYTHING + usize::from(&*wanted.name != "java.lang.String")),
            Value::GStr(_) if &*wanted.name == "java.lang.String" => Some(2),
            // A type parameter, such as `T`.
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
        self.activate(frame, function, |vm, frame| {
            vm.bind(frame, function, args)?;
            let (Flow::Next(value) | Flow::Return(value)) = vm.block(frame, &function.body)? else {
                return Ok(Value::Null);
            };
            match &function.returns {
                Some(Type(name)) if &**name == "void" => Ok(Value::Null),
                // Jenkins does not check what a method returns, and its scripts rely on that.
                returns => Ok(vm.assignable(frame.class, returns.as_ref(), value.clone()).unwrap_or(value)),
            }
        })
    }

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

    pub(super) fn bind(&mut self, frame: &mut Frame, function: &Function, args: &[Value]) -> Result<()> {
        for (param, args) in pair(function, padded(function, args)).into_iter().flatten() {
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
        self.enter(&mut Frame::new(function, own_class.as_ref().unwrap_or(this), class, None), function, args)
    }
}
