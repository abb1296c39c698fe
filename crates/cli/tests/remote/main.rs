//! Jobs on other machines. Each service must be on this machine, since the tests watch its processes.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod common;
mod kubernetes;
mod slurm;
mod ssh;
