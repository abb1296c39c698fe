//! The language server and pipeline tests, through the real binary.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod azure;
mod client;
mod jenkins;
mod pipeline_tests;
