//! Asking a scheduler's client a question, with a timeout.

use std::io::{Read, Write};
use std::process::Command;
use std::time::Duration;

use pipewright_model::MachineError;

use crate::bootstrap;

pub struct Response {
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// Runs `command` with `input` on its stdin. It is killed if it takes longer than `timeout`.
pub fn query(command: Command, input: &str, timeout: Duration) -> Result<Response, MachineError> {
    let mut client = bootstrap::spawn(command)?;
    let Some((mut stdin, mut stdout)) = client.take_streams() else {
        return Err(MachineError::Failed(client.kill()));
    };
    let input = input.to_string();
    let (sender, answers) = crossbeam_channel::bounded(1);
    std::thread::Builder::new().spawn(move || {
        // If the client does not take its input, its stderr says why.
        let _ = stdin.write_all(input.as_bytes());
        drop(stdin);
        let mut answer = Vec::new();
        sender.send(stdout.read_to_end(&mut answer).map(|_| answer))
    })?;
    let answer = answers.recv_timeout(timeout);
    // Its stdout ends only when it exits, so its stderr is complete too, unless it has timed out.
    let stderr = client.kill();
    let Ok(answer) = answer else {
        let why = format!("the cluster did not answer within {} s. {stderr}", timeout.as_secs());
        return Err(MachineError::Unreachable(why.trim_end().into()));
    };
    Ok(Response { stdout: answer?, stderr })
}
