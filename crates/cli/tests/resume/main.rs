//! The history, resuming, shells and explanations, through the real binary.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

mod history;

use std::process::{Child, Stdio};

use pipewright_testkit::{Project, Value, project, wait_until};

/// JSON is YAML, and saves the scripts from being indented.
fn pipeline(document: Value) -> Project {
    project!().file("azure-pipelines.yml", format!("{document:#}")).commit()
}

/// Starts a run, and returns once its log has the line `ready`.
fn start_until_ready(project: &Project, run: &str) -> Child {
    let child = project.command(&["run"]).stdout(Stdio::null()).spawn().unwrap();
    wait_until("the run is ready", || project.pipewright(&["logs", run, "--grep", "^ready$"]).code == Some(0));
    child
}
