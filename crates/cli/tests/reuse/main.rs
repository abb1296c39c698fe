//! `--reuse`, resuming after an edit, and the caches that are kept between runs, through the real binary.
//!
//! Checkpoints need the sandbox. Without it, these tests see whole jobs being reused, and resumed jobs starting over.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod checkpoints;
mod containers;
mod downloads;
mod history;
mod jenkins;
mod jobs;
mod random;
mod resuming;

use std::collections::BTreeMap;
use std::path::Path;

use pipewright_testkit::{Output, Project, Value, json, project};

/// Makes a step slow enough for a checkpoint.
const SLOW: &str = "sleep 2";

/// A step that says its name when it runs.
fn step(name: &str, script: &str) -> Value {
    json!({"bash": format!("set -e; echo '@@ {name}'; {script}"), "displayName": name})
}

fn slow_step(name: &str, script: &str) -> Value {
    step(name, &format!("{SLOW}; {script}"))
}

/// JSON is YAML, and saves the scripts from being indented.
fn pipeline(document: Value) -> Project {
    project!().file("azure-pipelines.yml", format!("{document:#}"))
}

fn in_sandbox(project: Project) -> Project {
    project.env("PIPEWRIGHT_BACKEND", "sandbox")
}

fn reuse(project: &Project) -> Output {
    project.run(&["--reuse"])
}

fn resume(project: &Project, arguments: &[&str]) -> Output {
    project.pipewright(&[&["resume", "--json"], arguments].concat())
}

/// The content of each file below a folder, by its path there.
fn contents(folder: &Path) -> BTreeMap<String, String> {
    let files = walkdir::WalkDir::new(folder).into_iter().flatten().filter(|entry| entry.file_type().is_file());
    let read = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(folder).unwrap().display().to_string();
        (name, String::from_utf8_lossy(&std::fs::read(entry.path()).unwrap()).into_owned())
    };
    files.map(read).collect()
}

fn artifacts_of(project: &Project, run: u32) -> BTreeMap<String, String> {
    contents(&project.state().join(format!("runs/{run}/artifacts")))
}

fn size_of(folder: &Path) -> u64 {
    pipewright_engine::upkeep::size_of(folder)
}
