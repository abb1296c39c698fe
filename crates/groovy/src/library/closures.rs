//! Methods of closures.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{MethodResult, returning};
use crate::vm::Code;
use crate::{Closure, Value, Vm};

pub fn call(vm: &mut Vm, this: &Value, closure: &Arc<Closure>, name: &str, args: &[Value]) -> MethodResult {
    let derive = |code, first: &Value, rest: &[Value]| {
        Closure::value(code, [std::slice::from_ref(first), rest].concat(), Value::Null, Value::Null)
    };
    let copy = || Value::Closure(closure.copy());
    returning(match (name, args) {
        ("call" | "doCall", _) | ("run", []) => vm.call_closure(closure, args)?,
        ("isCase", [value]) => vm.satisfies(this, value)?.into(),
        ("curry", _) => derive(Code::Curried(Some(0)), &copy(), args),
        ("rcurry", _) => derive(Code::Curried(None), &copy(), args),
        ("ncurry", [Value::Int(index @ 0..), given @ ..]) => {
            derive(Code::Curried(Some(*index as usize)), &copy(), given)
        }
        ("rightShift", [Value::Closure(_)]) => derive(Code::Composed, this, args),
        ("leftShift", [first @ Value::Closure(_)]) => derive(Code::Composed, first, std::slice::from_ref(this)),
        ("leftShift", [_]) => vm.call_closure(closure, args)?,
        ("memoize", []) => derive(Code::Memoized, this, &[Value::Map(Arc::default())]),
        ("clone", []) => copy(),
        ("rehydrate", [delegate, owner, new_this]) => {
            let copy = Closure::value(closure.code.clone(), closure.operands.get(), new_this.clone(), owner.clone());
            vm.set(&copy, "delegate", delegate)?;
            copy
        }
        ("getDelegate", []) => closure.delegate.get(),
        ("setDelegate" | "setResolveStrategy", [value]) => {
            // A curried closure passes the setting on to the closure that it wraps.
            if matches!(closure.code, Code::Curried(_))
                && let Some(inner) = closure.operands.get().first()
            {
                vm.deeper(|vm| vm.call(inner, name, args))?;
            }
            match name {
                "setDelegate" => *closure.delegate.lock() = value.clone(),
                _ => closure.strategy.store(value.to_long() as i32, Relaxed),
            }
            Value::Null
        }
        ("getResolveStrategy", []) => closure.strategy.load(Relaxed).into(),
        ("getOwner", []) => closure.owner.clone(),
        ("getThisObject", []) => closure.this.clone(),
        ("getMaximumNumberOfParameters", []) => closure.arity().into(),
        _ => return Ok(None),
    })
}
