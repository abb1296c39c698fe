//! Seeing a process through to its end, however that comes.

use std::time::{Duration, Instant};

use super::{Link, Worker, WorkerError};
use crate::frame::{Frame, Kind};
use crate::mux::{Channel, WINDOW};
use crate::protocol::Request;
use crate::{Cancel, Cause, Process, Signal, Stream};

/// How long a step waits for a background child that still holds its output. Azure's agent waits as long.
const LINGER: Duration = Duration::from_secs(10);

/// The most that can have been written before an exit and not yet been read: the window and two full pipes.
const IN_FLIGHT: usize = WINDOW + (2 << 20);

/// A pause this long shows that what was in flight has arrived.
const DRAINED: Duration = Duration::from_millis(200);

/// Each signal, and how long the process then has. These are the waits of Azure's agent.
const STOPPING: [(Signal, Duration); 3] = [
    (Signal::Interrupt, Duration::from_millis(7500)),
    (Signal::Terminate, Duration::from_millis(2500)),
    (Signal::Kill, Duration::from_secs(2)),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    /// A signal counts as 128 plus its number, as in a shell.
    Code(i32),
    Stopped(Cause),
}

pub struct Running<'a> {
    link: &'a Link,
    channel: Channel,
    code: Option<i32>,
    output_ended: bool,
}

/// Why waiting for frames came to an end.
enum Woken {
    Done,
    Late,
    Canceled(Cause),
}

type Output<'a> = &'a mut dyn FnMut(Stream, &[u8]);

impl Worker {
    /// A failure to start shows when the process is waited for.
    pub fn spawn(&self, process: Process) -> Result<Running<'_>, WorkerError> {
        let channel = self.link.request(&Request::Spawn(process))?;
        Ok(Running { link: &self.link, channel, code: None, output_ended: false })
    }

    /// Runs a process to its end. A cancel signals its whole group: INT, then TERM, then KILL.
    pub fn run(&self, process: Process, cancel: &Cancel, output: Output<'_>) -> Result<Exit, WorkerError> {
        match cancel.cause() {
            Some(cause) => Ok(Exit::Stopped(cause)),
            None => self.spawn(process)?.wait(cancel, output, &mut Running::signal),
        }
    }
}

impl Running<'_> {
    /// Signals the process's group, and returns once that is done.
    pub fn signal(&self, signal: Signal) {
        if let Ok(answer) = self.link.request(&Request::Signal { channel: self.channel.id, signal }) {
            answer.next();
        }
    }

    /// Waits for the exit and the output. On a cancel, `send` delivers each signal.
    pub fn wait(
        mut self,
        cancel: &Cancel,
        output: Output<'_>,
        send: &mut dyn FnMut(&Self, Signal),
    ) -> Result<Exit, WorkerError> {
        let mut woken = self.pump(cancel, None, output, |running| running.code.is_some())?;
        if let Woken::Done = woken {
            woken = self.pump(cancel, Some(LINGER), output, |running| running.output_ended)?;
        }
        let exit = match woken {
            Woken::Canceled(cause) => {
                self.stop(cancel, output, send)?;
                Exit::Stopped(cause)
            }
            _ => Exit::Code(self.code.unwrap_or(-1)),
        };
        self.drain(output)?;
        Ok(exit)
    }

    fn stop(
        &mut self,
        cancel: &Cancel,
        output: Output<'_>,
        send: &mut dyn FnMut(&Self, Signal),
    ) -> Result<(), WorkerError> {
        for (signal, wait) in STOPPING {
            if self.code.is_some() && signal == Signal::Interrupt
                || cancel.haste().is_canceled() && signal != Signal::Kill
            {
                continue;
            }
            // Sent even after the exit: a shell's background children ignore INT, and share its group.
            send(self, signal);
            let patience = if signal == Signal::Kill { &Cancel::default() } else { cancel.haste() };
            let whole_group = signal == Signal::Terminate;
            self.pump(patience, Some(wait), output, |it| it.code.is_some() && (it.output_ended || !whole_group))?;
        }
        Ok(())
    }

    fn pump(
        &mut self,
        cancel: &Cancel,
        limit: Option<Duration>,
        output: Output<'_>,
        done: impl Fn(&Self) -> bool,
    ) -> Result<Woken, WorkerError> {
        let until = limit.map(|limit| Instant::now() + limit);
        while !done(self) {
            match cancel.recv(&self.channel.incoming, until) {
                Ok(Some(frame)) => self.take(frame, output)?,
                Ok(None) if until.is_some_and(|until| until <= Instant::now()) => return Ok(Woken::Late),
                Ok(None) => return Err(self.link.lost()),
                Err(cause) => return Ok(Woken::Canceled(cause)),
            }
        }
        Ok(Woken::Done)
    }

    /// Takes what was written before the end, which a slow consumer may not have got to within the waits.
    fn drain(&mut self, output: Output<'_>) -> Result<(), WorkerError> {
        let (mut left, mut patience) = (IN_FLIGHT, 2 * DRAINED);
        while !self.output_ended && left > 0 {
            let asked = Instant::now();
            let Ok(frame) = self.channel.incoming.recv_timeout(patience.min(DRAINED)) else { break };
            patience = patience.saturating_sub(asked.elapsed());
            left = left.saturating_sub(frame.payload.len());
            self.take(frame, output)?;
        }
        Ok(())
    }

    fn take(&mut self, frame: Frame, output: Output<'_>) -> Result<(), WorkerError> {
        self.channel.consumed(&frame);
        match frame.kind {
            Kind::Data => output(Stream::Stdout, &frame.payload),
            Kind::ErrorData => output(Stream::Stderr, &frame.payload),
            Kind::End => self.output_ended = true,
            _ => self.code = Some(self.link.decode(Some(frame.payload))?),
        }
        Ok(())
    }
}
