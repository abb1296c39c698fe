//! What a script's surroundings supply.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use pipewright_source::Span;

use crate::{Class, Result, Thrown, Value, Vm};

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Calls in progress, or levels of data being printed or compared.
    pub depth: usize,
    /// Loop turns and calls that a branch may make without waiting for its host.
    pub turns: u64,
    /// How long the whole script may take, not counting what it does in [`Vm::untimed`].
    pub time: Option<Duration>,
    /// Compared with [`Host::memory_in_use`].
    pub memory_bytes: usize,
    /// Whether [`crate::UNKNOWN`] has its meaning.
    pub rehearsal: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self { depth: 2000, turns: 1_000_000_000, time: None, memory_bytes: 2 << 30, rehearsal: false }
    }
}

/// Each branch has its own, and may swap it for the length of a block.
pub trait Host: Any + Send + Sync {
    /// `println` and its kin.
    fn print(&self, vm: &mut Vm, text: &str) -> Result<()>;

    /// Milliseconds since 1970.
    fn now(&self) -> i64;

    fn random(&self) -> u64;

    /// The script has reached Groovy that this crate lacks. The exception follows, and the script may catch it.
    fn gap(&self, message: &str, at: Option<Span>);

    /// In a rehearsal, the script's course has depended on an unknown value.
    fn guessed(&self, _at: Option<Span>) {}

    /// An exception has reached a `try`, whose `catch` and `finally` come next.
    fn handling(&self, _thrown: &Thrown) {}

    /// A `catch` has ended, with `next` if it threw.
    fn handled(&self, _thrown: &Thrown, _next: Option<&Thrown>) {}

    /// Asked now and then while a script computes. An error is thrown in the script.
    fn poll(&self) -> Result<()> {
        Ok(())
    }

    fn memory_in_use(&self) -> usize {
        0
    }

    /// A call on `script` that none of its own methods fits.
    fn call(&self, _vm: &mut Vm, _script: &Value, _name: &str, _args: &[Value]) -> Result<Option<Value>> {
        Ok(None)
    }

    /// The last resort, when nothing has taken a call on a script.
    fn unknown_call(&self, _vm: &mut Vm, _name: &str, _args: &[Value], otherwise: Thrown) -> Result {
        Err(otherwise)
    }

    /// A name that is neither a field of `script` nor in its binding.
    fn property(&self, _vm: &mut Vm, _script: &Value, _name: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    /// The last resort, when a script reads a name that nothing has.
    fn unknown_property(&self, _vm: &mut Vm, _name: &str, otherwise: Thrown) -> Result {
        Err(otherwise)
    }

    /// A class that is not yet known, by its full name. The host may [`Vm::load`] it.
    fn class(&self, _vm: &mut Vm, _name: &str) -> Result<Option<Arc<Class>>> {
        Ok(None)
    }

    /// A static method of one of the host's classes. A constructor is called `new`, and a field has no `args`.
    fn class_member(
        &self,
        _vm: &mut Vm,
        _class: &Arc<Class>,
        _name: &str,
        _args: Option<&[Value]>,
    ) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Packages that every file imports, besides Groovy's.
    fn imports(&self) -> &[&str] {
        &[]
    }
}

/// An object written in Rust. An answer of `None` means that it has no such member.
pub trait Native: Any + Send + Sync {
    fn class_name(&self) -> &str;

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Result<Option<Value>>;

    /// Tried before `getName()`, and for `it[name]`. It also answers for `getName()`, if `call` does not.
    fn get(&self, _vm: &mut Vm, _name: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Tried before `setName(value)`. It says whether there is such a property.
    fn set(&self, _vm: &mut Vm, _name: &str, _value: &Value) -> Result<bool> {
        Ok(false)
    }

    /// What it is equal to, ordered by and printed as, unless `call` has a `toString`.
    fn value(&self) -> Option<Value> {
        None
    }
}
