//! Source text, positions in it, and diagnostics about them. Nothing here does I/O.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod diagnostic;
mod file;
mod loader;
mod render;
mod silencing;
mod text;

pub use diagnostic::{Diagnostic, Diagnostics, Label, MissingSetting, Severity};
pub use file::{Location, SourceFile, Span};
pub use loader::{LoadError, Loader, MemoryLoader, Repository, RepositoryKind, has_yaml_extension, normalize_path};
pub use text::{DecodeError, MAX_FILE_BYTES, closest, counted, decode, is_typo_of, printable, quoted_if_short};
