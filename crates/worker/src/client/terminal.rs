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
const LAST_OUTPUT: Duration = Duration::from_millis(300);

/// Ctrl-D. A line editor that starts up may swallow it, so it is repeated.
const END_OF_INPUT: &[u8] = &[4];
const END_REPEATED_AFTER: Duration = Duration::from_millis(200);

impl Worker {
    /// Runs a process on a terminal of its own, which gets this process's stdin and writes to `screen`.
    pub fn interact(&self, process: Process, cancel: &Cancel, screen: &mut dyn Write) -> Result<Exit, WorkerError> {
        let keyboard =
            Keyboard::take().map_err(|error| WorkerError::Refused(format!("cannot use the terminal: {error}")))?;
        let size = keyboard.size();
        let (channel, over) = (self.link.request(&Request::Interact { process, size })?, Cancel::default());
        std::thread::scope(|scope| {
            scope.spawn(|| self.pass_keys(&keyboard, size, &channel, &over));
            let exit = self.show(&channel, cancel, &over, screen);
            over.cancel();
            exit
        })
    }

    fn pass_keys(&self, keyboard: &Keyboard, mut size: TerminalSize, channel: &Channel, over: &Cancel) {
        let mut buffer = [0; 4096];
        while !over.is_canceled() {
            let typed =
                keyboard.read(&mut buffer).or_else(|| over.sleep(END_REPEATED_AFTER).ok().map(|()| END_OF_INPUT));
            if size != keyboard.size() {
                size = keyboard.size();
                let _ = self.link.request(&Request::Resize { channel: channel.id, size }).map(|answer| answer.next());
            }
            if channel.send_data(Kind::Data, typed.unwrap_or_default()).is_err() {
                return;
            }
        }
    }

    fn show(
        &self,
        channel: &Channel,
        cancel: &Cancel,
        over: &Cancel,
        screen: &mut dyn Write,
    ) -> Result<Exit, WorkerError> {
        let (mut code, mut until, mut output_ended) = (None, None, false);
        while code.is_none() || !output_ended {
            let frame = match cancel.recv(&channel.incoming, until) {
                Ok(Some(frame)) => frame,
                Ok(None) => break,
                Err(cause) => {
                    self.link.request(&Request::Signal { channel: channel.id, signal: Signal::Kill })?.next();
                    return Ok(Exit::Stopped(cause));
                }
            };
            channel.consumed(&frame);
            match frame.kind {
                Kind::Data => drop(screen.write_all(&frame.payload).and_then(|()| screen.flush())),
                Kind::End => output_ended = true,
                _ => {
                    // What is typed from now on is for whoever reads next.
                    over.cancel();
                    (code, until) = (Some(self.link.decode(Some(frame.payload))?), Some(Instant::now() + LAST_OUTPUT));
                }
            }
        }
        code.map(Exit::Code).ok_or_else(|| self.link.lost())
    }
}
