//! One file a subcommand.

mod check;
mod doctor;
mod init;
mod lsp;
mod plan;
mod report;
mod run;
mod test;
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
    /// Run the pipelines' unit tests, which start no command
    Test(test::Arguments),
    /// Serve an editor through the Language Server Protocol, on stdin and stdout
    Lsp(lsp::Arguments),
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
            Self::Test(arguments) => test::execute(arguments),
            Self::Lsp(_) => lsp::execute(),
            Self::Init(arguments) => init::execute(arguments),
            Self::Trust => trust::execute(),
            Self::Doctor => doctor::execute(),
        }
    }
}
