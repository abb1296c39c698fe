//! Closures: capturing variables, calling, and choosing between the owner and the delegate.

use std::sync::Arc;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

use super::overloads::best_overload;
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
    /// The closures and values that a curried, composed or memoized closure was made from. See [`Code`].
    pub(crate) operands: Shared<Vec<Value>>,
    pub(crate) this: Value,
    pub(crate) owner: Value,
    pub(crate) delegate: Shared<Value>,
    /// The `resolveStrategy`, which says whether names are looked up in the owner, the delegate or both.
    pub(crate) strategy: AtomicI32,
}

/// What a closure does when it is called.
#[derive(Clone)]
pub(crate) enum Code {
    /// Runs a `{ }` of the script. `cells` are its captured variables, and then any that it only keeps alive.
    Literal { function: Arc<Function>, class: Arc<Class>, cells: Vec<Arc<Shared<Value>>> },
    /// Calls this method of the owner, as `owner.&name` does.
    Method(Name),
    /// Calls the first operand, with the other operands inserted among the arguments at this index, or else at the end.
    Curried(Option<usize>),
    /// Calls the first operand, and then the second on its result.
    Composed,
    /// Calls the first operand, and caches its results in the second, which is a map.
    Memoized,
}

impl Closure {
    pub(crate) fn value(code: Code, operands: Vec<Value>, this: Value, owner: Value) -> Value {
        let operands = Shared::new(operands);
        let delegate = Shared::new(owner.clone());
        Value::Closure(Arc::new(Self { code, operands, this, owner, delegate, strategy: OWNER_FIRST.into() }))
    }

    /// Makes a closure from a literal, sharing with it the variables of `frame` that it uses.
    pub(super) fn capture(vm: &Vm, frame: &mut Frame, function: &Arc<Function>) -> Value {
        let mut cells: Vec<_> = function.captures.iter().map(|(outer, _)| frame.slots[*outer].share()).collect();
        // On Jenkins a closure holds its whole scope, which matters only for values that cannot be serialised.
        if vm.uses_cps() && !function.is_non_cps {
            let unserializable = frame.slots.iter_mut().filter(|slot| vm.is_marked_unserializable(&slot.get()));
            cells.extend(unserializable.map(Slot::share));
        }
        let code = Code::Literal { function: function.clone(), class: frame.class.clone(), cells };
        let owner = frame.closure.map_or_else(|| frame.this.clone(), |outer| Value::Closure(outer.clone()));
        Self::value(code, vec![], frame.this.clone(), owner)
    }

    pub(super) fn method(target: Value, name: Name) -> Value {
        Self::value(Code::Method(name), vec![], Value::Null, target)
    }

    /// Whether it is a literal that Jenkins would rewrite in continuation-passing style.
    pub(super) fn is_cps(&self) -> bool {
        matches!(&self.code, Code::Literal { function, .. } if !function.is_non_cps)
    }

    /// Sets the delegate, and has names looked up in it before the owner.
    pub fn delegate_first(&self, delegate: Value) {
        *self.delegate.lock() = delegate;
        self.strategy.store(DELEGATE_FIRST, Relaxed);
    }

    pub(crate) fn copy(&self) -> Arc<Self> {
        Arc::new(Self {
            code: self.code.clone(),
            operands: Shared::new(self.operands.get()),
            this: self.this.clone(),
            owner: self.owner.clone(),
            delegate: Shared::new(self.delegate.get()),
            strategy: self.strategy.load(Relaxed).into(),
        })
    }

    /// How many parameters the closure has, not counting those that were curried.
    pub(crate) fn arity(self: &Arc<Self>) -> usize {
        let mut closure = self.clone();
        let mut given = 0;
        loop {
            let operands = closure.operands.get();
            if matches!(closure.code, Code::Curried(_)) {
                given += operands.len() - 1;
            }
            match (&closure.code, operands.first()) {
                (Code::Literal { function, .. }, _) => return function.params.len().saturating_sub(given),
                (_, Some(Value::Closure(inner))) => closure = inner.clone(),
                _ => return 1,
            }
        }
    }

    /// The only object in which names are looked up, if neither this closure nor any around it has a separate delegate.
    pub(super) fn sole_lookup_target(&self) -> Option<&Value> {
        let mut closure = self;
        loop {
            let owner_address = closure.owner.address()?;
            if closure.delegate.lock().address() != Some(owner_address) {
                return None;
            }
            let Value::Closure(outer) = &closure.owner else { return Some(&closure.owner) };
            closure = outer;
        }
    }

    /// The objects in which a name is looked up, in the order that the resolve strategy gives.
    pub(super) fn lookup_targets(&self) -> impl Iterator<Item = Value> {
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
    /// Calls a closure, or any other value that has a `call` method.
    pub fn invoke(&mut self, callee: &Value, args: &[Value]) -> Result {
        match callee {
            Value::Closure(closure) => self.call_closure(closure, args),
            other => self.call(other, "call", args),
        }
    }

    /// Calls a closure that the host has no arguments for. Any parameters that it declares are null.
    pub fn run_block(&mut self, block: &Value) -> Result {
        if let Value::Closure(closure) = block
            && let Code::Literal { function, .. } = &closure.code
            && !function.implicit
        {
            return self.call_closure(closure, &vec![Value::Null; closure.arity()]);
        }
        self.invoke(block, &[])
    }

    pub(crate) fn call_closure(&mut self, closure: &Arc<Closure>, args: &[Value]) -> Result {
        let Code::Literal { function, class, cells } = &closure.code else {
            return self.deeper(|vm| match closure.code {
                Code::Composed => vm.natively(">>", |vm| vm.call_derived(closure, args)),
                Code::Memoized => vm.natively("memoize", |vm| vm.call_derived(closure, args)),
                _ => vm.call_derived(closure, args),
            });
        };
        let adapted;
        let args = match args {
            [_] if function.implicit => args,
            [unknown] if self.is_unknown(unknown) => {
                adapted = vec![unknown.clone(); function.params.len()];
                &adapted
            }
            _ if self.uses_cps() && closure.is_cps() => args,
            _ if args.len() == function.params.len() && function.params.iter().all(|it| it.variable.ty.is_none()) => {
                args
            }
            _ if best_overload(self, [(class, function)], args)?.is_some() => args,
            // A single list is spread over several parameters.
            [list @ Value::List(_)] if best_overload(self, [(class, function)], &list.elements())?.is_some() => {
                adapted = list.elements();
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

    /// Calls a method pointer, or a curried, composed or memoized closure.
    fn call_derived(&mut self, closure: &Closure, args: &[Value]) -> Result {
        match (&closure.code, closure.operands.get().as_slice()) {
            (Code::Method(name), _) => self.call(&closure.owner, name, args),
            (Code::Curried(index), [inner, given @ ..]) => {
                let (before, after) = args.split_at(index.unwrap_or(args.len()).min(args.len()));
                self.invoke(inner, &[before, given, after].concat())
            }
            (Code::Memoized, [inner, Value::Map(cache)]) => {
                if let Some(cached) = cache.get(Value::list(args.to_vec())) {
                    return Ok(cached);
                }
                let result = self.invoke(inner, args)?;
                cache.insert(Value::list(args.to_vec()), result.clone());
                Ok(result)
            }
            (_, composed) => {
                let mut values = args.to_vec();
                for next in composed {
                    values = vec![self.invoke(next, &values)?];
                }
                Ok(values.remove(0))
            }
        }
    }
}
