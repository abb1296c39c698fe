//! Closures, and whom they ask about the names in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::overloads::best;
use super::{Frame, Slot, Vm};
use crate::ast::{Function, Name};
use crate::collections::Shared;
use crate::{Class, Result, Value};

// The values of `Closure.resolveStrategy`.
const OWNER_FIRST: i32 = 0;
const DELEGATE_FIRST: i32 = 1;
const OWNER_ONLY: i32 = 2;
const DELEGATE_ONLY: i32 = 3;

pub struct Closure {
    pub(crate) code: Code,
    /// What `code` works on, apart from its captured variables.
    pub(crate) operands: Shared<Vec<Value>>,
    pub(crate) this: Value,
    pub(crate) owner: Value,
    pub(crate) delegate: Shared<Value>,
    /// Whom to ask about a name: one of the constants above.
    pub(crate) strategy: AtomicI32,
}

#[derive(Clone)]
pub(crate) enum Code {
    Written {
        function: Arc<Function>,
        class: Arc<Class>,
        cells: Vec<Arc<Shared<Value>>>,
    },
    /// Of the owner.
    Method(Name),
    /// The first operand, with the others put among its arguments here; or at the end.
    Curried(Option<usize>),
    /// The first operand, and then the second on its result.
    Composed,
    /// The first operand; the second is the map of its results.
    Memoized,
}

impl Closure {
    pub(crate) fn value(code: Code, operands: Vec<Value>, this: Value, owner: Value) -> Value {
        let (operands, delegate) = (Shared::new(operands), Shared::new(owner.clone()));
        Value::Closure(Arc::new(Self { code, operands, this, owner, delegate, strategy: OWNER_FIRST.into() }))
    }

    pub(super) fn capture(frame: &mut Frame, function: &Arc<Function>) -> Value {
        let cells = function.captures.iter().map(|(outer, _)| {
            let slot = &mut frame.slots[*outer];
            let cell = match slot {
                Slot::Cell(cell) => cell.clone(),
                Slot::Own(value) => Arc::new(Shared::new(std::mem::take(value))),
            };
            *slot = Slot::Cell(cell.clone());
            cell
        });
        let code = Code::Written { function: function.clone(), class: frame.class.clone(), cells: cells.collect() };
        let owner = frame.closure.map_or_else(|| frame.this.clone(), |outer| Value::Closure(outer.clone()));
        Self::value(code, vec![], frame.this.clone(), owner)
    }

    pub(super) fn method(target: Value, name: Name) -> Value {
        Self::value(Code::Method(name), vec![], Value::Null, target)
    }

    /// Has `delegate` asked about names before the owner is.
    pub fn delegate_first(&self, delegate: Value) {
        *self.delegate.lock() = delegate;
        self.strategy.store(DELEGATE_FIRST, Relaxed);
    }

    pub(crate) fn copy(&self) -> Arc<Self> {
        let Self { code, operands, this, owner, delegate, strategy } = self;
        let (operands, delegate) = (Shared::new(operands.get()), Shared::new(delegate.get()));
        let strategy = strategy.load(Relaxed).into();
        Arc::new(Self { code: code.clone(), operands, this: this.clone(), owner: owner.clone(), delegate, strategy })
    }

    /// How many parameters it has.
    pub(crate) fn arity(self: &Arc<Self>) -> usize {
        let (mut closure, mut given) = (self.clone(), 0);
        loop {
            let operands = closure.operands.get();
            given += if matches!(closure.code, Code::Curried(_)) { operands.len() - 1 } else { 0 };
            match (&closure.code, operands.first()) {
                (Code::Written { function, .. }, _) => return function.params.len().saturating_sub(given),
                (_, Some(Value::Closure(inner))) => closure = inner.clone(),
                _ => return 1,
            }
        }
    }

    /// The one to ask about a name, if neither this closure nor any around it has a delegate of its own.
    pub(super) fn sole_audience(&self) -> Option<&Value> {
        let mut closure = self;
        loop {
            closure.owner.address().filter(|owner| closure.delegate.lock().address() == Some(*owner))?;
            let Value::Closure(outer) = &closure.owner else { return Some(&closure.owner) };
            closure = outer;
        }
    }

    /// Those to ask about a name, in order.
    pub(super) fn audience(&self) -> impl Iterator<Item = Value> {
        let owner = Some(self.owner.clone());
        let delegate = Some(self.delegate.get()).filter(|it| !it.is_null());
        let is_owner =
            delegate.as_ref().is_some_and(|it| it.address().is_some() && it.address() == self.owner.address());
        let order = match self.strategy.load(Relaxed) {
            _ if is_owner => [owner, None],
            DELEGATE_FIRST => [delegate, owner],
            OWNER_ONLY => [owner, None],
            DELEGATE_ONLY => [delegate, None],
            _ => [owner, delegate],
        };
        order.into_iter().flatten()
    }
}

impl Vm {
    /// Calls a closure, or anything else that has a `call`.
    pub fn invoke(&mut self, callee: &Value, args: &[Value]) -> Result {
        match callee {
            Value::Closure(closure) => self.call_closure(closure, args),
            other => self.call(other, "call", args),
        }
    }

    /// Calls a closure with no arguments, whatever parameters it declares.
    pub fn run_block(&mut self, block: &Value) -> Result {
        match block {
            Value::Closure(closure) if matches!(&closure.code, Code::Written { function, .. } if !function.implicit) => {
                self.call_closure(closure, &vec![Value::Null; closure.arity()])
            }
            _ => self.invoke(block, &[]),
        }
    }

    pub(crate) fn call_closure(&mut self, closure: &Arc<Closure>, args: &[Value]) -> Result {
        let Code::Written { function, class, cells } = &closure.code else {
            return self.deeper(|vm| vm.call_derived(closure, args));
        };
        let adapted;
        let args = match args {
            [_] if function.implicit => args,
            _ if args.len() == function.params.len() && function.params.iter().all(|it| it.variable.ty.is_none()) => {
                args
            }
            _ if best(self, [(class, function)], args)?.is_some() => args,
            [list @ Value::List(_)] if best(self, [(class, function)], &list.elements())?.is_some() => {
                adapted = list.elements();
                &adapted
            }
            [unknown] if self.is_unknown(unknown) => {
                adapted = vec![unknown.clone(); function.params.len()];
                &adapted
            }
            _ => return Err(self.no_such_method("groovy.lang.Closure", "call", args)),
        };
        let mut frame = Frame::new(function, &closure.this, class, Some(closure));
        for ((_, inner), cell) in function.captures.iter().zip(cells) {
            frame.slots[*inner] = Slot::Cell(cell.clone());
        }
        self.enter(&mut frame, function, args)
    }

    fn call_derived(&mut self, closure: &Closure, args: &[Value]) -> Result {
        match (&closure.code, closure.operands.get().as_slice()) {
            (Code::Method(name), _) => self.call(&closure.owner, name, args),
            (Code::Curried(place), [inner, given @ ..]) => {
                let (before, after) = args.split_at(place.unwrap_or(args.len()).min(args.len()));
                self.invoke(inner, &[before, given, after].concat())
            }
            (Code::Memoized, [inner, Value::Map(results)]) => match results.get(Value::list(args.to_vec())) {
                Some(result) => Ok(result),
                None => self
                    .invoke(inner, args)
                    .inspect(|result| _ = results.insert(Value::list(args.to_vec()), result.clone())),
            },
            (_, all) => all
                .iter()
                .try_fold(args.to_vec(), |args, next| Ok(vec![self.invoke(next, &args)?]))
                .map(|mut it| it.remove(0)),
        }
    }
}
