//! Letting programs believe that they can act for other users.
//!
//! A package that adds a user gives files to that user, or runs a command as it. Only one user exists in the namespace,
//! so these calls would fail. With this filter they succeed and do nothing.

use seccompiler::{BpfProgram, SeccompAction, SeccompFilter};

use super::super::Result;
use crate::SandboxError;

const IGNORED_CALLS: &[libc::c_long] = &[
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_setuid,
    libc::SYS_setgid,
    libc::SYS_setreuid,
    libc::SYS_setregid,
    libc::SYS_setresuid,
    libc::SYS_setresgid,
    libc::SYS_setgroups,
];

pub fn ignore_changes_of_user() -> Result {
    install_filter().map_err(|error| SandboxError::Seccomp(error.to_string()))
}

#[allow(clippy::useless_conversion, reason = "a system call's number has 32 bits on some processors")]
fn install_filter() -> seccompiler::Result<()> {
    // An empty list of conditions matches every call, and the error number 0 is success.
    let rules = IGNORED_CALLS.iter().map(|call| (i64::from(*call), Vec::new())).collect();
    let architecture = std::env::consts::ARCH.try_into()?;
    let filter = SeccompFilter::new(rules, SeccompAction::Allow, SeccompAction::Errno(0), architecture)?;
    seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
}
