//! The interpreter, which walks the syntax tree.
//! Each parallel branch of a script has a [`Vm`], and all share a [`Runtime`].

mod anonymous;
mod assignments;
mod branches;
mod calls;
mod casts;
mod classes;
mod closures;
mod construction;
mod cps;
mod expressions;
mod growth;
mod limits;
mod names;
mod operators;
mod overloads;
mod properties;
mod serialization;
mod statements;
mod subscripts;
mod text;

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Instant;

use parking_lot::Mutex;
use pipewright_source::Span;
use rustc_hash::FxHashMap;

pub use branches::Branch;
pub use closures::Closure;
pub(crate) use closures::Code;
pub use properties::accessor_name;
pub use serialization::Unserializable;
pub(crate) use text::Style;

use crate::ast::{Name, TextRange};
use crate::collections::Shared;
use crate::library::PatternCache;
use crate::{Class, Host, Limits, Result, StackFrame, Text, Thrown, Unknown, Value};

const STACK_BYTES: usize = 96 << 20;

/// The state that all the branches of a script share.
pub(crate) struct Runtime {
    limits: Limits,
    /// The moment at which `limits.time` is used up.
    deadline: Mutex<Option<Instant>>,
    interpreter_lock: branches::InterpreterLock,
    running_branches: AtomicUsize,
    /// The loaded classes, by full name.
    classes: Mutex<FxHashMap<Name, Arc<Class>>>,
    pub patterns: PatternCache,
    unserializable: Mutex<serialization::Tracker>,
}

/// The interpreter of one branch of a script.
pub struct Vm {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) host: Arc<dyn Host>,
    context: cps::Context,
    /// The calls in progress, innermost last.
    calls: Vec<Activation>,
    /// The position in the source that the innermost call has reached.
    at: TextRange,
    /// How many calls of [`Vm::deeper`] are in progress.
    depth: usize,
    /// The address at which this thread's native stack started.
    stack_base: usize,
    /// The loop iterations and calls since the branch last waited.
    iterations: u64,
    /// The work done since the last poll, in bytes.
    work: usize,
    last_poll: Instant,
    /// How many times a dry run has depended on an unknown value.
    guesses: std::cell::Cell<u64>,
}

/// A call in progress, as a stack trace needs it.
#[derive(Clone)]
struct Activation {
    function: Name,
    class: Arc<Class>,
    called_from: TextRange,
}

/// The storage of a local variable. The value moves to a shared cell when a closure first captures it.
enum Slot {
    Own(Value),
    Cell(Arc<Shared<Value>>),
}

impl Slot {
    fn get(&self) -> Value {
        match self {
            Self::Own(value) => value.clone(),
            Self::Cell(cell) => cell.get(),
        }
    }

    /// The variable's cell, which is made on the first call.
    fn share(&mut self) -> Arc<Shared<Value>> {
        match self {
            Self::Cell(cell) => cell.clone(),
            Self::Own(value) => {
                let cell = Arc::new(Shared::new(std::mem::take(value)));
                *self = Self::Cell(cell.clone());
                cell
            }
        }
    }
}

/// The local variables and the context of one call.
struct Frame<'a> {
    slots: Vec<Slot>,
    /// The slots of the variables that are in scope, in the order of their declaration.
    declared: Vec<usize>,
    /// The instance, or the class in a static method.
    this: &'a Value,
    /// The class in which the running code is written.
    class: &'a Arc<Class>,
    closure: Option<&'a Arc<Closure>>,
}

/// The address of the top of the native stack.
fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

impl Vm {
    /// The current host, if it is a `T`.
    pub fn host<T: Host>(&self) -> Option<Arc<T>> {
        (self.host.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    /// Runs `work` with another host.
    pub fn with_host<T>(&mut self, host: Arc<dyn Host>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.host, host);
        let result = work(self);
        self.host = outer;
        result
    }

    /// The position in the source that the script has reached.
    pub fn span(&self) -> Option<Span> {
        Some(self.at.span(&self.calls.last()?.class.source.as_ref()?.unit.file))
    }

    /// The calls in progress, innermost first.
    pub fn stack(&self) -> Vec<StackFrame> {
        let mut frames = vec![];
        let mut at = self.at;
        for call in self.calls.iter().rev() {
            if let Some(source) = &call.class.source {
                frames.push(StackFrame { function: call.function.clone(), span: at.span(&source.unit.file) });
            }
            at = call.called_from;
        }
        frames
    }

    /// Records the current stack in an exception, unless it already has one.
    pub fn locate(&self, thrown: Thrown) -> Thrown {
        thrown.0.stack.get_or_init(|| self.stack());
        thrown
    }

    /// Reports a feature of Groovy, or of the system that the host imitates, that is not implemented here.
    /// It throws an exception, except in a dry run, which continues with an unknown value.
    pub fn unsupported(&self, what: &str) -> Result {
        self.unsupported_as("UnsupportedOperationException", what)
    }

    /// Like `unsupported`, but throws the given class of exception.
    pub(crate) fn unsupported_as(&self, exception: &str, what: &str) -> Result {
        let message = format!("pipewright does not support {what}");
        self.host.report_unsupported(&message, self.span());
        if self.is_dry_run() { Ok(Unknown.into()) } else { Err(Thrown::new(exception, message)) }
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.runtime.limits.dry_run
    }

    /// Whether this is a dry run and `value` is one that it cannot know.
    pub fn is_unknown(&self, value: &Value) -> bool {
        self.is_dry_run() && value.as_text().is_some_and(Text::holds_unknown)
    }

    /// Records that the script's control flow has depended on an unknown value.
    pub fn record_guess(&self) {
        self.guesses.set(self.guesses.get() + 1);
        self.host.report_guess(self.span());
    }
}
