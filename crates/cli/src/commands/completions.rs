//! `pipewright completions`

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::failure::Status;
use crate::output::terminal;

#[derive(clap::Args)]
pub struct Arguments {
    /// The shell that will read the script
    shell: Shell,
}

pub fn execute(arguments: Arguments) -> Status {
    // The generator panics if it cannot write, so it does not get stdout itself.
    let mut script = Vec::new();
    clap_complete::generate(arguments.shell, &mut Cli::command(), "pipewright", &mut script);
    terminal::print_bytes(&script);
    Status::Success
}
