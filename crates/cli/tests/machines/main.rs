//! Back ends, pools and containers, through the real binary.
//!
//! The ignored tests need root and what their name says: `cargo test -- --ignored needs_bwrap`, `needs_docker` or
//! `needs_podman`. `PIPEWRIGHT_TEST_IMAGE` names an image with bash, git and busybox.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod containers;
mod guards;
mod host;
mod ordinary_user;
mod pools;
mod sandbox;
mod support;
