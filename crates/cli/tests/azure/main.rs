//! Azure pipelines through the real binary.

mod choosing;
mod deployments;
mod jobs;
mod output;
mod plans;
mod steps;
mod warnings;

use pipewright_testkit::Project;

const FILE: &str = "azure-pipelines.yml";

fn pipeline(yaml: &str) -> Project {
    Project::new(env!("CARGO_BIN_EXE_pipewright")).file(FILE, yaml).commit()
}
