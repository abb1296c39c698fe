//! The tree walker. A [`Vm`] is one branch's stack; the branches of a script share a [`Runtime`].

mod branches;
mod calls;
mod casts;
mod classes;
mod closures;
mod construction;
mod expressions;
mod growth;
mod operators;
mod overloads;
mod properties;
mod statements;
mod text;

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pipewright_source::Span;
use rustc_hash::FxHashMap;

pub use branches::Branch;
pub use closures::Closure;
pub(crate) use closures::Code;
pub(crate) use text::Style;

use crate::ast::{At, Name};
use crate::collections::Shared;
use crate::library::Patterns;
use crate::value::{MAX_ITEMS, MAX_TEXT_BYTES};
use crate::{Class, Host, Limits, Result, StackFrame, Text, Thrown, UNKNOWN, Value};

const STACK_BYTES: usize = 96 << 20;
/// Left for the deepest expression, and for the host.
const STACK_RESERVE: usize = 24 << 20;
/// What a turn counts as, in bytes of work.
const TURN_COST: usize = 256;
const WORK_BETWEEN_POLLS: usize = 4 << 20;
/// One turn can do much work that nothing counts, so the clock decides too.
const TIME_BETWEEN_POLLS: Duration = Duration::from_millis(50);

pub(crate) struct Runtime {
    limits: Limits,
    /// When `limits.time` is used up.
    deadline: Mutex<Option<Instant>>,
    baton: branches::Baton,
    classes: Mutex<FxHashMap<Name, Arc<Class>>>,
    pub patterns: Patterns,
}

pub struct Vm {
    pub(crate) runtime: Arc<Runtime>,
    pub(crate) host: Arc<dyn Host>,
    calls: Vec<Activation>,
    /// The place that the innermost call has reached.
    at: At,
    depth: usize,
    stack_base: usize,
    turns: u64,
    work: usize,
    last_poll: Instant,
    guesses: std::cell::Cell<u64>,
}

#[derive(Clone)]
struct Activation {
    function: Name,
    class: Arc<Class>,
    called_from: At,
}

/// A variable moves to a cell when a closure first shares it.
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
}

struct Frame<'a> {
    slots: Vec<Slot>,
    /// An instance, or the class in a static method.
    this: &'a Value,
    /// The class in whose text the code stands.
    class: &'a Arc<Class>,
    closure: Option<&'a Arc<Closure>>,
}

fn stack_position() -> usize {
    let marker = 0u8;
    std::ptr::from_ref(std::hint::black_box(&marker)).addr()
}

impl Vm {
    pub fn host<T: Host>(&self) -> Option<Arc<T>> {
        (self.host.clone() as Arc<dyn Any + Send + Sync>).downcast().ok()
    }

    pub fn with_host<T>(&mut self, host: Arc<dyn Host>, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.host, host);
        let result = work(self);
        self.host = outer;
        result
    }

    /// Where the script is now.
    pub fn span(&self) -> Option<Span> {
        Some(self.at.span(&self.calls.last()?.class.source.as_ref()?.unit.file))
    }

    /// Innermost first.
    pub fn stack(&self) -> Vec<StackFrame> {
        let mut at = self.at;
        let frames = self.calls.iter().rev().filter_map(|call| {
            let span = std::mem::replace(&mut at, call.called_from).span(&call.class.source.as_ref()?.unit.file);
            Some(StackFrame { function: call.function.clone(), span })
        });
        frames.collect()
    }

    /// Gives an exception this stack, unless it has one.
    pub fn locate(&self, thrown: Thrown) -> Thrown {
        thrown.0.stack.get_or_init(|| self.stack());
        thrown
    }

    /// Reports something that Groovy or the host's original has and we lack. A rehearsal goes on without it.
    pub fn gap(&self, what: &str) -> Result {
        self.gap_as("UnsupportedOperationException", what)
    }

    pub(crate) fn gap_as(&self, exception: &str, what: &str) -> Result {
        let message = format!("pipewright does not support {what}");
        self.host.gap(&message, self.span());
        if self.is_rehearsal() { Ok(UNKNOWN.into()) } else { Err(Thrown::new(exception, message)) }
    }

    pub(crate) fn is_rehearsal(&self) -> bool {
        self.runtime.limits.rehearsal
    }

    pub fn is_unknown(&self, value: &Value) -> bool {
        self.is_rehearsal() && value.as_text().is_some_and(Text::holds_unknown)
    }

    pub fn guess(&self) {
        self.guesses.set(self.guesses.get() + 1);
        self.host.guessed(self.span());
    }

    /// Counts a loop's turn or a call.
    pub(crate) fn tick(&mut self) -> Result<()> {
        self.turns += 1;
        self.charge(TURN_COST)
    }

    /// Counts bytes made or read, so that limits and interruptions are noticed in good time.
    pub(crate) fn charge(&mut self, bytes: usize) -> Result<()> {
        self.work += bytes;
        if self.work < WORK_BETWEEN_POLLS && self.last_poll.elapsed() < TIME_BETWEEN_POLLS {
            return Ok(());
        }
        let Limits { turns, memory_bytes, .. } = self.runtime.limits;
        if self.turns > turns {
            return Err(Thrown::halt(format!("the script made more than {turns} loop turns and calls without a step")));
        }
        if self.host.memory_in_use() > memory_bytes {
            return Err(Thrown::halt(format!("the script uses more than the limit of {} MiB", memory_bytes >> 20)));
        }
        self.check_deadline()?;
        self.work = 0;
        self.last_poll = Instant::now();
        self.host.poll()
    }

    fn check_deadline(&self) -> Result<()> {
        match (*self.runtime.deadline.lock(), self.runtime.limits.time) {
            (Some(deadline), Some(limit)) if Instant::now() > deadline => {
                Err(Thrown::halt(format!("the script computed for more than the limit of {} s", limit.as_secs())))
            }
            _ => Ok(()),
        }
    }

    /// Does `work`, such as cloning a library, without counting its time against the script's.
    pub fn untimed<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let done = work();
        if let Some(deadline) = &mut *self.runtime.deadline.lock() {
            *deadline += started.elapsed();
        }
        done
    }

    pub(crate) fn room_for_text(&mut self, bytes: usize) -> Result<()> {
        self.room_to_extend_text(bytes, bytes)
    }

    /// Before a string grows to `total` bytes, which counts as `work`.
    fn room_to_extend_text(&mut self, total: usize, work: usize) -> Result<()> {
        if total > MAX_TEXT_BYTES {
            return Err(Thrown::too_large(MAX_TEXT_BYTES, "bytes in a string"));
        }
        self.charge(work)
    }

    /// Before a collection grows by `added` to `total`.
    pub(crate) fn room_for_items(&mut self, total: usize, added: usize) -> Result<()> {
        if total > MAX_ITEMS {
            return Err(Thrown::too_large(MAX_ITEMS, "items in a collection"));
        }
        self.charge(added * size_of::<Value>())
    }

    /// Guards every recursion whose depth a script decides.
    pub fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let limit = self.runtime.limits.depth;
        if self.depth >= limit || self.stack_base.abs_diff(stack_position()) > STACK_BYTES - STACK_RESERVE {
            return Err(Thrown::new(
                "StackOverflowError",
                format!("calls or data nest too deep; the limit is {limit}"),
            ));
        }
        self.tick()?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }
}
