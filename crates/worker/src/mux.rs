//! A multiplexer: many channels over one pair of streams. The engine and the worker both use it.
//!
//! Each channel has flow control: a sender needs credit from the receiver before it sends data. The thread that reads
//! the stream therefore never waits for a slow consumer, and a signal can overtake the output of its own process.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use parking_lot::{Condvar, Mutex};
use serde::Serialize;

use crate::frame::{Frame, FrameError, Kind, MAX_DATA_BYTES, MAX_MESSAGE_BYTES};

/// How many bytes of one channel's data may be in flight at once.
pub(crate) const WINDOW: usize = 1 << 20;

/// A receiver returns credit once it has consumed this many bytes.
const CREDIT_THRESHOLD: usize = WINDOW / 4;

/// A small frame is charged this much credit, so that the window also bounds the number of frames.
const MIN_FRAME_COST: usize = 256;

/// The other end counts as dead after this many heartbeat intervals in which nothing arrives.
const MAX_MISSED_HEARTBEATS: u32 = 6;

/// The credit that a data frame uses up.
fn cost(payload: &[u8]) -> usize {
    payload.len().max(MIN_FRAME_COST)
}

pub(crate) struct Mux {
    /// The outgoing stream, or `None` once this end has closed it.
    output: Mutex<Option<Output>>,
    /// The open channels by id, or `None` once the connection is gone.
    channels: Mutex<Option<HashMap<u32, Inbox>>>,
    /// Whether any frame has arrived since the last heartbeat check.
    received_recently: AtomicBool,
    /// Whether data is compressed, which pays only over a network.
    compress: AtomicBool,
}

struct Output {
    stream: Box<dyn Write + Send>,
    buffer: Vec<u8>,
}

/// The dispatcher's side of a [`Channel`]. Dropping it wakes and fails the channel's senders.
struct Inbox {
    frames: Sender<Frame>,
    flow: Arc<Flow>,
}

/// A channel's flow control, in both directions.
struct Flow {
    /// How much this end may still send, or `None` once the channel is closed.
    credit: Mutex<Option<usize>>,
    changed: Condvar,
    /// How much this end has received and not yet returned as credit.
    owed: AtomicUsize,
}

impl Drop for Inbox {
    fn drop(&mut self) {
        *self.flow.credit.lock() = None;
        self.flow.changed.notify_all();
    }
}

impl Mux {
    pub fn new(stream: impl Write + Send + 'static) -> Arc<Self> {
        Arc::new(Self {
            output: Mutex::new(Some(Output { stream: Box::new(stream), buffer: Vec::new() })),
            channels: Mutex::new(Some(HashMap::new())),
            received_recently: AtomicBool::new(true),
            compress: AtomicBool::new(false),
        })
    }

    pub fn open(self: &Arc<Self>, id: u32) -> Channel {
        let (frames, incoming) = unbounded();
        let flow = Arc::new(Flow { credit: Mutex::new(Some(WINDOW)), changed: Condvar::new(), owed: 0.into() });
        let inbox = Inbox { frames, flow: Arc::clone(&flow) };
        if let Some(channels) = self.channels.lock().as_mut() {
            channels.insert(id, inbox);
        }
        Channel { mux: Arc::clone(self), id, incoming, flow, consumed_bytes: 0.into() }
    }

    fn send(&self, kind: Kind, channel: u32, payload: &[u8]) -> io::Result<()> {
        let mut output = self.output.lock();
        let Output { stream, buffer } = output.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        buffer.clear();
        Frame::encode(kind, channel, payload, self.compress.load(Relaxed), buffer);
        stream.write_all(buffer)
    }

    /// Sends an `End` frame on a channel that is not open at this end. It gives up after `timeout`, so that a blocked
    /// stream cannot keep the process from exiting.
    pub fn try_send_end(self: &Arc<Self>, channel: u32, timeout: Duration) {
        let mux = Arc::clone(self);
        let (done, sent) = unbounded();
        let _ = std::thread::Builder::new().spawn(move || done.send(mux.send(Kind::End, channel, &[])));
        let _ = sent.recv_timeout(timeout);
    }

    /// Hands frames to their channels until the connection ends, and says why it did.
    pub fn dispatch(self: &Arc<Self>, input: impl Read, mut on_request: impl FnMut(Channel, Vec<u8>)) -> FrameError {
        let mut input = BufReader::new(input);
        let error = loop {
            let frame = match Frame::read(&mut input) {
                Ok(frame) => frame,
                Err(error) => break error,
            };
            self.received_recently.store(true, Relaxed);
            if frame.kind == Kind::Request {
                on_request(self.open(frame.channel), frame.payload);
            } else if let Err(error) = self.deliver(frame) {
                break error;
            }
        };
        self.close_channels();
        error
    }

    fn deliver(&self, frame: Frame) -> Result<(), FrameError> {
        let mut channels = self.channels.lock();
        let Some(channels) = channels.as_mut() else { return Ok(()) };
        let Some(inbox) = channels.get(&frame.channel) else { return Ok(()) };
        match frame.kind {
            Kind::Close => {
                channels.remove(&frame.channel);
            }
            Kind::Credit => {
                let amount = frame.payload.try_into().map(u32::from_le_bytes).map_err(|_| FrameError::Malformed)?;
                if let Some(credit) = inbox.flow.credit.lock().as_mut() {
                    *credit = credit.saturating_add(amount as usize);
                }
                inbox.flow.changed.notify_all();
            }
            Kind::Data | Kind::ErrorData => {
                let owed_before = inbox.flow.owed.fetch_add(cost(&frame.payload), Relaxed);
                if owed_before > WINDOW {
                    // The sender has ignored its credit.
                    return Err(FrameError::Malformed);
                }
                let _ = inbox.frames.send(frame);
            }
            Kind::Heartbeat => {}
            Kind::Request | Kind::Reply | Kind::End => {
                let _ = inbox.frames.send(frame);
            }
        }
        Ok(())
    }

    /// Ends every channel, so that nobody goes on waiting.
    pub fn close_channels(&self) {
        *self.channels.lock() = None;
    }

    /// Closes the outgoing stream, which tells the other end to shut down.
    pub fn close_output(&self) {
        *self.output.lock() = None;
    }

    /// Sets the connection up for a network: it compresses data, sends a heartbeat every `interval`, and calls
    /// `on_timeout` if the other end stops sending.
    pub fn keep_alive(self: &Arc<Self>, interval: Duration, on_timeout: impl FnOnce() + Send + 'static) {
        self.compress.store(true, Relaxed);
        // Sending and checking need a thread each, since a send blocks for ever if the other end stops reading.
        let mux = Arc::clone(self);
        std::thread::spawn(move || {
            while mux.send(Kind::Heartbeat, 0, &[]).is_ok() {
                std::thread::sleep(interval);
            }
        });
        let mux = Arc::clone(self);
        std::thread::spawn(move || {
            let mut missed = 0;
            while missed < MAX_MISSED_HEARTBEATS {
                std::thread::sleep(interval);
                if mux.channels.lock().is_none() {
                    return;
                }
                let has_received = mux.received_recently.swap(false, Relaxed);
                missed = if has_received { 0 } else { missed + 1 };
            }
            on_timeout();
        });
    }
}

pub(crate) struct Channel {
    mux: Arc<Mux>,
    pub id: u32,
    /// Pass each frame that is taken from here to [`Self::consumed`], or the sender runs out of credit.
    pub incoming: Receiver<Frame>,
    flow: Arc<Flow>,
    /// How much has been consumed since credit was last returned.
    consumed_bytes: AtomicUsize,
}

impl Channel {
    pub fn send_message(&self, kind: Kind, message: &impl Serialize) -> io::Result<()> {
        let payload = serde_json::to_vec(message)?;
        if payload.len() > MAX_MESSAGE_BYTES {
            let limit = MAX_MESSAGE_BYTES >> 20;
            return Err(io::Error::new(io::ErrorKind::InvalidInput, format!("a message is limited to {limit} MiB")));
        }
        self.mux.send(kind, self.id, &payload)
    }

    /// Sends data, waiting for credit as needed. It fails once the other end has closed the channel.
    pub fn send_data(&self, kind: Kind, data: &[u8]) -> io::Result<()> {
        for piece in data.chunks(MAX_DATA_BYTES) {
            let mut credit = self.flow.credit.lock();
            self.flow.changed.wait_while(&mut credit, |credit| credit.is_some_and(|left| left < cost(piece)));
            let left = credit.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
            *left -= cost(piece);
            drop(credit);
            self.mux.send(kind, self.id, piece)?;
        }
        Ok(())
    }

    pub fn send_end(&self) -> io::Result<()> {
        self.mux.send(Kind::End, self.id, &[])
    }

    /// Records that a frame has been handled, and returns credit to the sender in batches.
    pub fn consumed(&self, frame: &Frame) {
        if !matches!(frame.kind, Kind::Data | Kind::ErrorData) {
            return;
        }
        let consumed_before = self.consumed_bytes.fetch_add(cost(&frame.payload), Relaxed);
        if consumed_before >= CREDIT_THRESHOLD {
            let amount = self.consumed_bytes.swap(0, Relaxed);
            self.flow.owed.fetch_sub(amount, Relaxed);
            // A dead connection shows at the next read.
            let _ = self.mux.send(Kind::Credit, self.id, &(amount as u32).to_le_bytes());
        }
    }

    /// Waits for the next frame. Returns `None` once the channel is closed and drained.
    pub fn next(&self) -> Option<Frame> {
        let frame = self.incoming.recv().ok()?;
        self.consumed(&frame);
        Some(frame)
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        let was_open = match self.mux.channels.lock().as_mut() {
            Some(channels) => channels.remove(&self.id).is_some(),
            None => false,
        };
        if was_open {
            let _ = self.mux.send(Kind::Close, self.id, &[]);
        }
    }
}

impl Write for &Channel {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.send_data(Kind::Data, data)?;
        Ok(data.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A channel's data as a stream. It ends at an `End` frame; ending in any other way is an error.
#[derive(Default)]
pub(crate) struct DataReader {
    current: io::Cursor<Vec<u8>>,
    ended: bool,
    /// A reply that came in place of the end.
    pub reply: Option<Vec<u8>>,
}

impl DataReader {
    pub fn read(&mut self, channel: &Channel, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.current.read(buffer)?;
            if count > 0 || self.ended || buffer.is_empty() {
                return Ok(count);
            }
            match channel.next() {
                Some(Frame { kind: Kind::Data, payload, .. }) => self.current = io::Cursor::new(payload),
                Some(Frame { kind: Kind::End, .. }) => self.ended = true,
                other => {
                    self.reply = other.map(|frame| frame.payload);
                    return Err(io::Error::new(io::ErrorKind::UnexpectedEof, "the transfer was cut short"));
                }
            }
        }
    }
}
