//! The crate's functions on a system other than Linux, where there is no sandbox.

use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use crate::SandboxError;
use crate::error::Context;

pub fn run_helper() -> Option<ExitCode> {
    None
}

pub fn has_landlock() -> bool {
    false
}

pub fn build_skeleton(_: &[PathBuf], _: &dyn Fn(&Path) -> bool, _: &Path) -> Result<(), SandboxError> {
    Err(io::ErrorKind::Unsupported).context(|| "mirror the system's folders")
}

pub fn copy_configuration(_: &Path) -> Result<(), SandboxError> {
    Err(io::ErrorKind::Unsupported).context(|| "copy /etc")
}
