//! A parser and tree-walking interpreter for Groovy 2.4. A script reaches the outside world only through a [`Host`].
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.
//!
//! `syntax` turns text into a syntax tree, `vm` interprets it, and `library` holds the methods of Java's and Groovy's
//! own types, with a file for each type. Start at [`parse`] and [`Vm::start`].

mod class;
mod collections;
mod error;
mod host;
mod java_classes;
mod library;
mod string;
mod syntax;
mod unknown;
mod value;
mod vm;

pub use class::{Class, Object};
pub use collections::{List, Map};
pub use error::{Result, StackFrame, Thrown};
pub use host::{Host, Limits, Native};
pub use library::{Random, compile_pattern, from_json, methods_of, to_json, to_json_lib};
pub use string::Text;
pub use syntax::{ast, parse};
pub use unknown::Unknown;
pub use value::Value;
pub use vm::{Branch, Closure, Unserializable, Vm, accessor_name};
