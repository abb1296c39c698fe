//! The `pipewright` command.

mod commands;
mod debugger;
mod discover;
mod failure;
mod flags;
mod history;
mod invocation;
mod manual;
mod output;
mod pairs;
mod preflight;
mod project;
mod restart;
mod session;
mod signals;
mod watch;

use std::process::ExitCode;

use clap::Parser;

use commands::Command;

/// Runs Azure Pipelines YAML and Jenkinsfiles, unmodified, on your own machines
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

fn main() -> ExitCode {
    // Every job starts a worker, which has no use for the rest of the command line's machinery.
    let done = match std::env::args_os().nth(1) {
        Some(first) if first == pipewright_worker::SUBCOMMAND => {
            pipewright_worker::serve().map(|never| match never {}).map_err(failure::Failure::system)
        }
        Some(first) if first == pipewright_server::runner::SUBCOMMAND => commands::serve::execute_run(),
        _ => parse().command.execute(),
    };
    let status = done.unwrap_or_else(failure::Failure::report);
    output::terminal::lost_output().map_or(status, |cause| failure::Failure::system(cause).report()).into()
}

/// The examples are put together only when help may be shown, which spares every other start the work.
fn parse() -> Cli {
    Cli::try_parse().unwrap_or_else(|plain| manual::with_examples().try_get_matches().err().unwrap_or(plain).exit())
}
