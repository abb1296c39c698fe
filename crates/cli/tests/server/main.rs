//! The server, through the real binary, with real repositories and a mock forge on loopback.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod accounts;
mod api;
mod benchmark;
mod branch_state;
mod browser;
mod confinement;
mod disk;
mod forge;
mod jenkins;
mod operation;
mod pages;
mod queue;
mod recovery;
mod site;
mod stalls;
mod statuses;
mod triggers;
mod webhooks;

use pipewright_testkit::{Project, project};

const FILE: &str = "azure-pipelines.yml";

/// A repository whose branch `main` has this Azure pipeline.
fn repository(yaml: &str) -> Project {
    project!().file(FILE, yaml).commit()
}
