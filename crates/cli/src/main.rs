//! The `pipewright` command.

mod commands;
mod debugger;
mod discover;
mod failure;
mod flags;
mod history;
mod invocation;
mod output;
mod pairs;
mod preflight;
mod project;
mod remote;
mod session;
mod signals;
mod watch;

use std::process::ExitCode;

use clap::Parser;

use commands::Command;

/// Runs Azure Pipelines YAML and Jenkinsfiles, unmodified, on your own machines
#[derive(Parser)]
#[command(
    version,
    after_help = "Examples:
  pipewright run                      run this repository's pipeline, uncommitted edits included
  pipewright run -j 'Linux*'          run some jobs, and what they depend on
  pipewright plan --branch refs/tags/v1
                                      see what a tag would run
  pipewright check .                  find mistakes in every pipeline and template"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    // Every job starts a worker, which has no use for the rest of the command line's machinery.
    let done = match std::env::args_os().nth(1) {
        Some(first) if first == pipewright_worker::SUBCOMMAND => {
            pipewright_worker::serve().map(|never| match never {}).map_err(failure::Failure::trouble)
        }
        Some(first) if first == pipewright_server::runner::SUBCOMMAND => commands::serve::execute_run(),
        _ => Cli::parse().command.execute(),
    };
    done.unwrap_or_else(failure::Failure::report).into()
}
