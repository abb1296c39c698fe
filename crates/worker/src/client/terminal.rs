//! Joining the user's terminal to a process on the job's machine.

use std::io::Write;
use std::time::{Duration, Instant};

use super::{Worker, WorkerError};
use crate::frame::Kind;
use crate::mux::Channel;
use crate::os::Keyboard;
use crate::protocol::{Request, TerminalSize};
use crate::{Cancel, Exit, Process, Signal};

/// How long output is awaited after the exit, since a background child may hold the terminal for good.
const OUTPUT_TIMEOUT: Duration = Duration::from_millis(300);

/// This is Ctrl-D. A line editor that starts up may swallow it, so it is repeated.
const END_OF_INPUT: &[u8] = &[4];
const END_OF_INPUT_INTERVAL: Duration = Duration::from_millis(200);

impl Worker {
    /// Runs a process on a terminal of its own, which gets this process's stdin and writes to `screen`.
    pub fn interact(&self, process: Process, cancel: &Cancel, screen: &mut dyn Write) -> Result<Exit, WorkerError> {
        let keyboard =
            Keyboard::take().map_err(|error| WorkerError::Refused(format!("cannot use the terminal: {error}")))?;
        let size = keyboard.size();
        let channel = self.connection.request(&Request::Interact { process, size })?;
        let stop_input = Cancel::default();
        std::thread::scope(|scope| {
            scope.spawn(|| self.forward_input(&keyboard, size, &channel, &stop_input));
            let exit = self.forward_output(&channel, cancel, &stop_input, screen);
            stop_input.cancel();
            exit
        })
    }

    /// Sends keys and changes of the window's size to the process, until `stop_input` is canceled.
    fn forward_input(&self, keyboard: &Keyboard, mut size: TerminalSize, channel: &Channel, stop_input: &Cancel) {
        let mut buffer = [0; 4096];
        while !stop_input.is_canceled() {
            let typed = match keyboard.read(&mut buffer) {
                Some(typed) => typed,
                None => match stop_input.sleep(END_OF_INPUT_INTERVAL) {
                    Ok(()) => END_OF_INPUT,
                    Err(_) => &[],
                },
            };
            if size != keyboard.size() {
                size = keyboard.size();
                if let Ok(answer) = self.connection.request(&Request::Resize { channel: channel.id, size }) {
                    answer.next();
                }
            }
            if channel.send_data(Kind::Data, typed).is_err() {
                return;
            }
        }
    }

    /// Writes the process's output to `screen` until the process has exited.
    fn forward_output(
        &self,
        channel: &Channel,
        cancel: &Cancel,
        stop_input: &Cancel,
        screen: &mut dyn Write,
    ) -> Result<Exit, WorkerError> {
        let mut code = None;
        let mut until = None;
        let mut output_ended = false;
        while code.is_none() || !output_ended {
            let frame = match cancel.recv(&channel.incoming, until) {
                Ok(Some(frame)) => frame,
                Ok(None) => break,
                Err(cause) => {
                    self.connection.request(&Request::Signal { channel: channel.id, signal: Signal::Kill })?.next();
                    return Ok(Exit::Stopped(cause));
                }
            };
            channel.consumed(&frame);
            match frame.kind {
                Kind::Data => {
                    let _ = screen.write_all(&frame.payload).and_then(|()| screen.flush());
                }
                Kind::End => output_ended = true,
                _ => {
                    // What is typed from now on is for whoever reads next.
                    stop_input.cancel();
                    code = Some(self.connection.decode(Some(frame.payload))?);
                    until = Some(Instant::now() + OUTPUT_TIMEOUT);
                }
            }
        }
        code.map(Exit::Code).ok_or_else(|| self.connection.lost())
    }
}
