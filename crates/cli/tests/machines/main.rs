//! Back ends, pools and containers, through the real binary.
//!
//! The ignored tests need root and what their name says: `cargo test -- --ignored needs_sandbox`, `needs_docker` or
//! `needs_podman`. `PIPEWRIGHT_TEST_IMAGE` names an image with bash, git and busybox.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod containers;
mod fallback;
mod guards;
mod host;
mod hosted_image;
mod ordinary_user;
mod pools;
mod preflight;
mod registries;
mod sandbox;
mod sudo;
mod support;
