//! `pipewright serve`

use std::net::SocketAddr;

use pipewright_backend::survey;
use pipewright_model::Backend;
use pipewright_server::{FirstUser, Listening, Options, runner};

use crate::discover::dialect_of;
use crate::failure::{Failure, Status};
use crate::output::terminal;
use crate::project::state_folder;

#[derive(clap::Args)]
pub struct Arguments {
    /// The address and port; port 0 takes any that is free
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// Where jobs run unless a project says otherwise; `host` lets them read and change all that the server can
    /// [default: sandbox]
    #[arg(long, value_name = "B")]
    backend: Option<Backend>,
}

impl From<pipewright_server::Error> for Failure {
    fn from(error: pipewright_server::Error) -> Self {
        if error.http_status() < 500 { Self::invalid(error) } else { Self::system(error) }
    }
}

pub fn execute(Arguments { listen, backend }: Arguments) -> Result<Status, Failure> {
    let program = std::env::current_exe().map_err(Failure::system)?;
    let server = Listening::open(&state_folder()?, Options { listen, backend, program, dialect_of })?;
    let how = match &server.first_user {
        Some(FirstUser { name, password }) => {
            format!("as {name} with the password {password}\nThe password is not shown again.")
        }
        None => "with your account; `pipewright admin user reset NAME` makes a new password.".into(),
    };
    terminal::print(&format!("Listening on http://{}\nSign in at {}/ {how}\n", server.address()?, server.url()));
    if !listen.ip().is_loopback() {
        terminal::say("warning: passwords and tokens cross the network unencrypted; put a proxy with TLS in front");
    }
    if let Err(why) = survey::sandbox() {
        terminal::say(&format!(
            "warning: there is no sandbox, so only jobs sent to the back end `host` can run: {why}"
        ));
    }
    server.serve()?;
    Ok(Status::Success)
}

/// The process that the server starts for each run.
pub fn execute_run() -> Result<Status, Failure> {
    runner::serve(std::env::current_exe().map_err(Failure::system)?, dialect_of)?;
    Ok(Status::Success)
}
