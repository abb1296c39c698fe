//! Groovy exceptions, which travel through the interpreter as Rust errors.

use std::fmt;
use std::sync::Arc;

use pipewright_source::Span;

use crate::ast::Name;
use crate::class::MESSAGE;
use crate::{Class, Object, Value};

pub type Result<T = Value> = std::result::Result<T, Thrown>;

/// An exception that has been thrown and not yet caught.
#[derive(Clone)]
pub struct Thrown(pub Arc<Object>);

#[derive(Clone, Debug)]
pub struct StackFrame {
    /// The method's name, which is empty for a closure.
    pub function: Name,
    pub span: Span,
}

impl Thrown {
    /// `class` is the name of one of Java's or Groovy's exceptions.
    pub fn new(class: &str, message: impl Into<Value>) -> Self {
        Self::of(Class::java(class).unwrap_or_else(|| Class::missing(class)), message)
    }

    pub fn of(class: Arc<Class>, message: impl Into<Value>) -> Self {
        let object = Object::new(class, None);
        object.set_field(MESSAGE, message.into());
        Self(object)
    }

    /// An exception that ends the script. No `catch` matches it, though `finally` blocks run.
    pub fn halt(message: impl Into<Value>) -> Self {
        Self::new("Halt", message)
    }

    pub(crate) fn too_large(limit: usize, unit: &str) -> Self {
        Self::new("OutOfMemoryError", format!("the limit is {limit} {unit}"))
    }

    pub fn is_a(&self, class: &str) -> bool {
        self.0.class.is_a(class)
    }

    pub fn is_halt(&self) -> bool {
        self.is_a("pipewright.Halt")
    }

    pub fn message(&self) -> Option<String> {
        Some(self.0.field(MESSAGE)?.as_str()?.to_string())
    }

    /// The calls in progress when the exception was first thrown, innermost first.
    pub fn stack(&self) -> &[StackFrame] {
        self.0.stack.get().map_or(&[], Vec::as_slice)
    }
}

impl fmt::Display for Thrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.message() {
            Some(message) if self.is_halt() => f.write_str(&message),
            Some(message) => write!(f, "{}: {message}", self.0.class.name),
            None => f.write_str(&self.0.class.name),
        }
    }
}

impl fmt::Debug for Thrown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.function {
            "" | "run" => write!(f, "at {}", self.span.location()),
            name => write!(f, "at {} in {name}()", self.span.location()),
        }
    }
}
