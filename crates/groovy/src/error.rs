//! Exceptions on their way up.

use std::fmt;
use std::sync::Arc;

use pipewright_source::Span;

use crate::ast::Name;
use crate::class::MESSAGE;
use crate::{Class, Object, Value};

pub type Result<T = Value> = std::result::Result<T, Thrown>;

#[derive(Clone)]
pub struct Thrown(pub Arc<Object>);

#[derive(Clone, Debug)]
pub struct StackFrame {
    /// Empty for a closure.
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

    /// Ends the script. No `catch` takes it, though `finally` blocks run.
    pub fn halt(message: impl Into<Value>) -> Self {
        Self::new("Halt", message)
    }

    pub(crate) fn too_large(limit: usize, of: &str) -> Self {
        Self::new("OutOfMemoryError", format!("the limit is {limit} {of}"))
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

    /// Innermost first.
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
