//! One file a subcommand.

mod check;
mod doctor;
mod init;
mod plan;
mod report;
mod run;
mod trust;

use clap::Subcommand;

use crate::failure::{Failure, Status};

#[derive(Subcommand)]
pub enum Command {
    /// Run a pipeline
    Run(run::Arguments),
    /// Show what would run, and where
    Plan(plan::Arguments),
    /// Find mistakes, and run nothing
    Check(check::Arguments),
    /// Write a run as one self-contained HTML page
    Report(report::Arguments),
    /// Draft a pipewright.toml from what the pipeline lacks here
    Init(init::Arguments),
    /// Let this project's pipewright.toml, as it is now, set anything
    Trust,
    /// Show what this machine can run, and how to get the rest
    Doctor,
}

impl Command {
    pub fn execute(self) -> Result<Status, Failure> {
        match self {
            Self::Run(arguments) => run::execute(arguments),
            Self::Plan(arguments) => plan::execute(arguments),
            Self::Check(arguments) => check::execute(arguments),
            Self::Report(arguments) => report::execute(arguments),
            Self::Init(arguments) => init::execute(arguments),
            Self::Trust => trust::execute(),
            Self::Doctor => doctor::execute(),
        }
    }
}
