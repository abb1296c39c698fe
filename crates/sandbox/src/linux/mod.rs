//! The helper programs, which are all the `pipewright` binary under another name or subcommand.

mod capabilities;
mod configuration;
mod dpkg_hook;
mod landlock_rules;
mod loopback;
mod mounts;
mod namespaces;
mod ownership;
mod skeleton;
mod sudo;

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};

use crate::error::Context;
use crate::{Confinement, DPKG_HOOK_LINK, SUBCOMMAND, SUDO_LINK, SandboxError, Spec};
pub use configuration::copy_configuration;
pub use landlock_rules::has_landlock;
pub use skeleton::build_skeleton;

type Result<T = ()> = std::result::Result<T, SandboxError>;

/// Does the work of the helper that the command line names, if it names one. The process must have only one thread.
pub fn run_helper() -> Option<ExitCode> {
    let mut arguments = std::env::args_os();
    let called_as = arguments.next()?;
    let is_called_as = |link: &str| Path::new(&called_as).file_name() == Path::new(link).file_name();
    let (prefix, result) = if is_called_as(SUDO_LINK) {
        ("sudo: ", sudo::run())
    } else if is_called_as(DPKG_HOOK_LINK) {
        ("pipewright: ", dpkg_hook::run())
    } else if arguments.next()? == SUBCOMMAND {
        ("", start_sandbox(arguments.next()))
    } else {
        return None;
    };
    let Err(error) = result else { return Some(ExitCode::SUCCESS) };
    let _ = writeln!(io::stderr(), "{prefix}{error}");
    Some(ExitCode::FAILURE)
}

fn start_sandbox(spec_file: Option<OsString>) -> Result {
    let Some(spec_file) = spec_file else { return probe() };
    let json = std::fs::read(spec_file).context(|| "read the sandbox's spec")?;
    let spec: Spec = serde_json::from_slice(&json).context(|| "parse the sandbox's spec")?;
    match &spec.confinement {
        Confinement::Namespaces { mounts, sudo_only, offline } => {
            namespaces::enter(*offline)?;
            mounts::build_root(mounts, sudo_only.as_ref())?;
            capabilities::restrict()?;
        }
        Confinement::Landlock { readable, writable } => landlock_rules::restrict(readable, writable)?,
    }
    match replace_process(Command::new(&spec.program).args(&spec.arguments))? {}
}

/// A security module may let a process make namespaces and then deny all that it does in them, so this makes mounts
/// too.
fn probe() -> Result {
    namespaces::enter(false)?;
    let read_only_root = crate::Mount { path: "/".into(), kind: crate::MountKind::ReadOnly };
    let proc = crate::Mount { path: "/proc".into(), kind: crate::MountKind::Proc };
    mounts::build_root(&[read_only_root, proc], None)
}

fn replace_process(command: &mut Command) -> Result<Infallible> {
    Err(command.exec()).context(|| format!("run {}", command.get_program().display()))
}
