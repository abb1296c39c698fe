//! Running a process on the worker: streaming its output, waiting for its exit, and stopping it on a cancel.

use std::time::{Duration, Instant};

use super::{Connection, Worker, WorkerError};
use crate::frame::{Frame, Kind};
use crate::mux::{Channel, WINDOW};
use crate::protocol::Request;
use crate::{Cancel, Cause, Process, Signal, Stream};

/// How long a step waits for a background child that still holds its output. Azure's agent waits as long.
const OUTPUT_TIMEOUT: Duration = Duration::from_secs(10);

/// The most that can have been written before an exit and not yet been read: the window and two full pipes.
const MAX_IN_FLIGHT_BYTES: usize = WINDOW + (2 << 20);

/// A pause of this length in the output shows that what was in flight has arrived.
const DRAIN_PAUSE: Duration = Duration::from_millis(200);

/// The signals that stop a process, each with the grace period that follows it. The periods are those of Azure's agent.
const STOP_SEQUENCE: [(Signal, Duration); 3] = [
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
    connection: &'a Connection,
    channel: Channel,
    code: Option<i32>,
    output_ended: bool,
}

/// Why [`Running::receive_until`] returned.
enum WaitOutcome {
    Done,
    TimedOut,
    Canceled(Cause),
}

type Output<'a> = &'a mut dyn FnMut(Stream, &[u8]);

impl Worker {
    /// A failure to start shows when the process is waited for.
    pub fn spawn(&self, process: Process) -> Result<Running<'_>, WorkerError> {
        let channel = self.connection.request(&Request::Spawn(process))?;
        Ok(Running { connection: &self.connection, channel, code: None, output_ended: false })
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
        if let Ok(answer) = self.connection.request(&Request::Signal { channel: self.channel.id, signal }) {
            answer.next();
        }
    }

    /// Waits for the exit and the output. On a cancel, `send_signal` is called to deliver each signal.
    pub fn wait(
        mut self,
        cancel: &Cancel,
        output: Output<'_>,
        send_signal: &mut dyn FnMut(&Self, Signal),
    ) -> Result<Exit, WorkerError> {
        let mut outcome = self.receive_until(cancel, None, output, |running| running.code.is_some())?;
        if let WaitOutcome::Done = outcome {
            outcome = self.receive_until(cancel, Some(OUTPUT_TIMEOUT), output, |running| running.output_ended)?;
        }
        let exit = match outcome {
            WaitOutcome::Canceled(cause) => {
                self.stop(cancel, output, send_signal)?;
                Exit::Stopped(cause)
            }
            WaitOutcome::Done | WaitOutcome::TimedOut => Exit::Code(self.code.unwrap_or(-1)),
        };
        self.drain(output)?;
        Ok(exit)
    }

    fn stop(
        &mut self,
        cancel: &Cancel,
        output: Output<'_>,
        send_signal: &mut dyn FnMut(&Self, Signal),
    ) -> Result<(), WorkerError> {
        let force_token = cancel.force_token();
        for (signal, grace_period) in STOP_SEQUENCE {
            // TERM and KILL are sent even after the exit, since a shell's background children ignore INT and
            // share its group.
            if self.code.is_some() && signal == Signal::Interrupt {
                continue;
            }
            if force_token.is_canceled() && signal != Signal::Kill {
                continue;
            }
            send_signal(self, signal);
            // A forced stop cuts every grace period short, except for the wait after KILL.
            let wait_token = if signal == Signal::Kill { &Cancel::default() } else { force_token };
            let waits_for_group = signal == Signal::Terminate;
            let has_stopped = |running: &Self| running.code.is_some() && (running.output_ended || !waits_for_group);
            self.receive_until(wait_token, Some(grace_period), output, has_stopped)?;
        }
        Ok(())
    }

    /// Handles incoming frames until `done` holds, `limit` passes or `cancel` is canceled.
    fn receive_until(
        &mut self,
        cancel: &Cancel,
        limit: Option<Duration>,
        output: Output<'_>,
        done: impl Fn(&Self) -> bool,
    ) -> Result<WaitOutcome, WorkerError> {
        let until = limit.map(|limit| Instant::now() + limit);
        while !done(self) {
            match cancel.recv(&self.channel.incoming, until) {
                Ok(Some(frame)) => self.handle_frame(frame, output)?,
                Ok(None) if until.is_some_and(|until| until <= Instant::now()) => return Ok(WaitOutcome::TimedOut),
                Ok(None) => return Err(self.connection.lost()),
                Err(cause) => return Ok(WaitOutcome::Canceled(cause)),
            }
        }
        Ok(WaitOutcome::Done)
    }

    /// Receives the output that was still in flight at the end, which a slow consumer may not have reached in time.
    fn drain(&mut self, output: Output<'_>) -> Result<(), WorkerError> {
        let mut bytes_left = MAX_IN_FLIGHT_BYTES;
        let mut time_left = 2 * DRAIN_PAUSE;
        while !self.output_ended && bytes_left > 0 {
            let wait_start = Instant::now();
            let Ok(frame) = self.channel.incoming.recv_timeout(time_left.min(DRAIN_PAUSE)) else { break };
            time_left = time_left.saturating_sub(wait_start.elapsed());
            bytes_left = bytes_left.saturating_sub(frame.payload.len());
            self.handle_frame(frame, output)?;
        }
        Ok(())
    }

    fn handle_frame(&mut self, frame: Frame, output: Output<'_>) -> Result<(), WorkerError> {
        self.channel.consumed(&frame);
        match frame.kind {
            Kind::Data => output(Stream::Stdout, &frame.payload),
            Kind::ErrorData => output(Stream::Stderr, &frame.payload),
            Kind::End => self.output_ended = true,
            _ => self.code = Some(self.connection.decode(Some(frame.payload))?),
        }
        Ok(())
    }
}
