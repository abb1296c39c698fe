//! Jenkinsfiles through the real binary.

#![cfg(unix)]

mod arguments;
mod changes;
mod checks;
mod containers;
mod continuations;
mod declarative;
mod libraries;
mod lints;
mod outside;
mod plans;
mod scripted;
mod steps;
mod tools;
mod utilities;
mod validation;

use pipewright_testkit::{Project, project};

fn jenkinsfile(text: &str) -> Project {
    project!().file("Jenkinsfile", text).commit()
}

/// What a script prints inside a `node`. It must succeed. `say` marks a line.
#[track_caller]
fn prints(body: &str) -> Vec<String> {
    jenkinsfile(&format!("def say(text) {{ echo \"@@ $text\" }}\nnode {{\n{body}\n}}")).run(&[]).code(0).prints()
}
