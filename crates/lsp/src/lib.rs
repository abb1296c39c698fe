//! A language server on the same front ends as `check`. It starts no step and opens no connection.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod convert;
mod diagnostics;
mod notifications;
mod overlay;
mod requests;
mod server;
mod workspace;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pipewright_config::Settings;
use pipewright_engine::Dialect;
use pipewright_model::Revision;
use pipewright_source::{Diagnostic, Loader};

pub use server::{ServerError, serve};

/// A project as it is on disk.
pub struct Project {
    pub settings: Settings,
    pub revision: Revision,
    pub loader: Arc<dyn Loader>,
    /// Its pipelines, templates and library sources.
    pub files: Vec<String>,
    /// The error in the project's settings, if there is one. The project is then opened without them.
    pub settings_error: Option<Diagnostic>,
}

/// The command line's way of finding projects and pipelines, so that the editor and `check` agree.
pub trait Host {
    /// Returns the root of the project that a file lies in, and its path from there.
    fn locate(&self, file: &Path) -> Option<(PathBuf, String)>;

    fn open(&self, root: &Path) -> Option<Project>;

    /// Whether the name or the text makes it one of a project's `files`.
    fn is_pipeline(&self, root: &Path, file: &str, text: &str) -> bool;

    /// Returns the dialect that the file is written in.
    fn dialect(&self, file: &str, text: &str) -> &'static dyn Dialect;
}
