//! The interface between the interpreter and the program that embeds it, which is called the host.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use pipewright_source::Span;

use crate::{Class, Result, Thrown, Value, Vm};

/// The resources that a script may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How deep calls may nest, and data that is being printed or compared.
    pub depth: usize,
    /// How many loop iterations and calls a branch may make without waiting for its host.
    pub iterations: u64,
    /// How long the whole script may take, not counting what it does in [`Vm::untimed`].
    pub time: Option<Duration>,
    /// The longest time between two polls of the host. One iteration can do much work that nothing counts.
    pub poll_interval: Duration,
    /// The script is halted when [`Host::memory_in_use`] exceeds this.
    pub memory_bytes: usize,
    /// Whether this is a dry run, in which a string that contains [`crate::Unknown`] is an unknown value.
    pub dry_run: bool,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            depth: 2000,
            iterations: 1_000_000_000,
            time: None,
            poll_interval: Duration::from_millis(50),
            memory_bytes: 2 << 30,
            dry_run: false,
        }
    }
}

/// Everything outside the script. Each parallel branch has its own host, and may swap it for the length of a block.
pub trait Host: Any + Send + Sync {
    /// Writes the output of `println`, `print` and `printf`.
    fn print(&self, vm: &mut Vm, text: &str) -> Result<()>;

    /// The time, in milliseconds since 1970.
    fn now(&self) -> i64;

    fn random(&self) -> u64;

    /// Reports that the script used a feature that is not implemented here.
    /// An exception follows, which the script may catch.
    fn report_unsupported(&self, message: &str, at: Option<Span>);

    /// Reports that, in a dry run, the script's control flow depended on an unknown value.
    fn report_guess(&self, _at: Option<Span>) {}

    /// Whether scripts run as they do on Jenkins's CPS engine, and not as plain Groovy.
    fn uses_cps(&self) -> bool {
        false
    }

    /// Reports that the native method `caller` was abandoned, because it called the CPS code that `callee` describes.
    fn report_mismatch(&self, _caller: &str, _callee: &str, _at: Option<Span>) {}

    /// Reports that an exception has reached a `try`, whose `catch` and `finally` run next.
    fn handling(&self, _thrown: &Thrown) {}

    /// Reports that a `catch` block has ended. `next` is the exception that the block threw, if any.
    fn handled(&self, _thrown: &Thrown, _next: Option<&Thrown>) {}

    /// Called at intervals while a script computes. An error is thrown in the script, which interrupts it.
    fn poll(&self) -> Result<()> {
        Ok(())
    }

    fn memory_in_use(&self) -> usize {
        0
    }

    /// Handles a call on `script` that matches none of its own methods. `None` means that the host has no such method.
    fn call(&self, _vm: &mut Vm, _script: &Value, _name: &str, _args: &[Value]) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Called last, when nothing has handled a call on a script. `otherwise` is the exception that Groovy would throw.
    fn unknown_call(&self, _vm: &mut Vm, _name: &str, _args: &[Value], otherwise: Thrown) -> Result {
        Err(otherwise)
    }

    /// Reads a property that is neither a field of `script` nor in its binding.
    fn property(&self, _vm: &mut Vm, _script: &Value, _name: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Called last, when a script reads a name that nothing defines.
    /// `otherwise` is the exception that Groovy would throw.
    fn unknown_property(&self, _vm: &mut Vm, _name: &str, otherwise: Thrown) -> Result {
        Err(otherwise)
    }

    /// Finds a class that is not yet loaded, by its full name. The host may [`Vm::load`] it.
    fn class(&self, _vm: &mut Vm, _name: &str) -> Result<Option<Arc<Class>>> {
        Ok(None)
    }

    /// Calls a static method of one of the host's classes. A constructor is named `new`, and a field has no `args`.
    fn class_member(
        &self,
        _vm: &mut Vm,
        _class: &Arc<Class>,
        _name: &str,
        _args: Option<&[Value]>,
    ) -> Result<Option<Value>> {
        Ok(None)
    }

    /// The packages that every file imports, besides Groovy's default imports.
    fn imports(&self) -> &[&str] {
        &[]
    }
}

/// An object implemented in Rust. Its methods return `None` if it has no such member.
pub trait Native: Any + Send + Sync {
    fn class_name(&self) -> &str;

    fn call(&self, vm: &mut Vm, this: &Value, name: &str, args: &[Value]) -> Result<Option<Value>>;

    /// Reads a property. This is tried before `getName()`, and serves `it[name]`.
    /// It also serves `getName()` if `call` does not.
    fn get(&self, _vm: &mut Vm, _name: &str) -> Result<Option<Value>> {
        Ok(None)
    }

    /// Writes a property, and returns whether it exists. This is tried before `setName(value)`.
    fn set(&self, _vm: &mut Vm, _name: &str, _value: &Value) -> Result<bool> {
        Ok(false)
    }

    /// The value by which the object is compared and ordered. It is printed too, unless `call` has a `toString`.
    fn value(&self) -> Option<Value> {
        None
    }
}
