//! Jobs on other machines. Each service must be on this machine, since the tests watch its processes.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod common;
mod containers;
mod cost;
mod faults;
mod kubernetes;
mod pods;
mod slurm;
mod ssh;
