//! Many channels over one pair of streams. Both ends use this.
//!
//! A channel's data needs credit, so whoever reads the stream never has to wait for a consumer. That is what lets a
//! signal overtake the output of the very process that it is meant for.

use std::collections::HashMap;
use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use parking_lot::{Condvar, Mutex};
use serde::Serialize;

use crate::frame::{Frame, FrameError, Kind, MAX_DATA_BYTES, MAX_MESSAGE_BYTES};

/// The data of one channel that may be under way at once.
pub(crate) const WINDOW: usize = 1 << 20;

const HEARTBEATS_MISSED_BY_THE_DEAD: u32 = 6;

/// Small frames cost more than their bytes, which bounds their number too.
fn cost(payload: &[u8]) -> usize {
    payload.len().max(256)
}

pub(crate) struct Mux {
    output: Mutex<Option<Output>>,
    /// Nothing once the connection is gone.
    channels: Mutex<Option<HashMap<u32, Inbox>>>,
    heard: AtomicBool,
    /// Whether a network lies between the ends, so that compressing pays.
    distant: AtomicBool,
}

struct Output {
    stream: Box<dyn Write + Send>,
    buffer: Vec<u8>,
}

struct Inbox {
    frames: Sender<Frame>,
    flow: Arc<Flow>,
}

struct Flow {
    /// Nothing once the other end has closed the channel.
    credit: Mutex<Option<usize>>,
    changed: Condvar,
    /// Received and not yet credited.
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
            heard: AtomicBool::new(true),
            distant: AtomicBool::new(false),
        })
    }

    pub fn open(self: &Arc<Self>, id: u32) -> Channel {
        let (frames, incoming) = unbounded();
        let flow = Arc::new(Flow { credit: Mutex::new(Some(WINDOW)), changed: Condvar::new(), owed: 0.into() });
        let inbox = Inbox { frames, flow: Arc::clone(&flow) };
        if let Some(channels) = self.channels.lock().as_mut() {
            channels.insert(id, inbox);
        }
        Channel { mux: Arc::clone(self), id, incoming, flow, consumed: 0.into() }
    }

    fn send(&self, kind: Kind, channel: u32, payload: &[u8]) -> io::Result<()> {
        let mut output = self.output.lock();
        let Output { stream, buffer } = output.as_mut().ok_or(io::ErrorKind::BrokenPipe)?;
        buffer.clear();
        Frame::encode(kind, channel, payload, self.distant.load(Relaxed), buffer);
        stream.write_all(buffer)
    }

    /// Ends a channel that is not open here, unless the stream is stuck: whoever leaves must not wait for ever.
    pub fn try_send_end(self: &Arc<Self>, channel: u32, patience: Duration) {
        let (mux, (done, sent)) = (Arc::clone(self), unbounded());
        let _ = std::thread::Builder::new().spawn(move || done.send(mux.send(Kind::End, channel, &[])));
        let _ = sent.recv_timeout(patience);
    }

    /// Hands frames to their channels until the connection ends, and says why it did.
    pub fn dispatch(self: &Arc<Self>, input: impl Read, mut on_request: impl FnMut(Channel, Vec<u8>)) -> FrameError {
        let mut input = BufReader::new(input);
        let error = loop {
            let delivered = Frame::read(&mut input).and_then(|frame| {
                self.heard.store(true, Relaxed);
                if frame.kind != Kind::Request {
                    return self.deliver(frame);
                }
                on_request(self.open(frame.channel), frame.payload);
                Ok(())
            });
            if let Err(error) = delivered {
                break error;
            }
        };
        self.abandon();
        error
    }

    fn deliver(&self, frame: Frame) -> Result<(), FrameError> {
        let mut channels = self.channels.lock();
        let Some(channels) = channels.as_mut() else { return Ok(()) };
        let Some(inbox) = channels.get(&frame.channel) else { return Ok(()) };
        match frame.kind {
            Kind::Close => drop(channels.remove(&frame.channel)),
            Kind::Credit => {
                let amount = frame.payload.try_into().map(u32::from_le_bytes).map_err(|_| FrameError::Malformed)?;
                if let Some(credit) = inbox.flow.credit.lock().as_mut() {
                    *credit = credit.saturating_add(amount as usize);
                }
                inbox.flow.changed.notify_all();
            }
            Kind::Data | Kind::ErrorData if inbox.flow.owed.fetch_add(cost(&frame.payload), Relaxed) > WINDOW => {
                return Err(FrameError::Malformed);
            }
            Kind::Heartbeat => {}
            _ => drop(inbox.frames.send(frame)),
        }
        Ok(())
    }

    /// Ends every channel, so that nobody goes on waiting.
    pub fn abandon(&self) {
        *self.channels.lock() = None;
    }

    /// Closes the outgoing stream, which tells the other end that all is over.
    pub fn hang_up(&self) {
        *self.output.lock() = None;
    }

    /// For a connection over a network: compresses data, sends heartbeats, and calls `on_silence` if the other end stops sending anything.
    pub fn keep_alive(self: &Arc<Self>, interval: Duration, on_silence: impl FnOnce() + Send + 'static) {
        self.distant.store(true, Relaxed);
        // Two threads, because sending blocks for good when the other end has stopped reading.
        let mux = Arc::clone(self);
        std::thread::spawn(move || {
            while mux.send(Kind::Heartbeat, 0, &[]).is_ok() {
                std::thread::sleep(interval);
            }
        });
        let mux = Arc::clone(self);
        std::thread::spawn(move || {
            let mut missed = 0;
            while missed < HEARTBEATS_MISSED_BY_THE_DEAD {
                std::thread::sleep(interval);
                if mux.channels.lock().is_none() {
                    return;
                }
                missed = if mux.heard.swap(false, Relaxed) { 0 } else { missed + 1 };
            }
            on_silence();
        });
    }
}

pub(crate) struct Channel {
    mux: Arc<Mux>,
    pub id: u32,
    /// Whoever takes a frame from here passes it to [`Self::consumed`].
    pub incoming: Receiver<Frame>,
    flow: Arc<Flow>,
    consumed: AtomicUsize,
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

    /// Waits for credit. Fails once the other end has closed the channel.
    pub fn send_data(&self, kind: Kind, data: &[u8]) -> io::Result<()> {
        for piece in data.chunks(MAX_DATA_BYTES) {
            let mut credit = self.flow.credit.lock();
            self.flow.changed.wait_while(&mut credit, |credit| credit.is_some_and(|left| left < cost(piece)));
            *credit.as_mut().ok_or(io::ErrorKind::BrokenPipe)? -= cost(piece);
            drop(credit);
            self.mux.send(kind, self.id, piece)?;
        }
        Ok(())
    }

    pub fn send_end(&self) -> io::Result<()> {
        self.mux.send(Kind::End, self.id, &[])
    }

    pub fn consumed(&self, frame: &Frame) {
        if matches!(frame.kind, Kind::Data | Kind::ErrorData)
            && self.consumed.fetch_add(cost(&frame.payload), Relaxed) >= WINDOW / 4
        {
            let amount = self.consumed.swap(0, Relaxed);
            self.flow.owed.fetch_sub(amount, Relaxed);
            // A dead connection shows at the next read.
            let _ = self.mux.send(Kind::Credit, self.id, &(amount as u32).to_le_bytes());
        }
    }

    /// The next frame; nothing once the channel is closed and drained.
    pub fn next(&self) -> Option<Frame> {
        self.incoming.recv().ok().inspect(|frame| self.consumed(frame))
    }
}

impl Drop for Channel {
    fn drop(&mut self) {
        let still_open = self.mux.channels.lock().as_mut().and_then(|channels| channels.remove(&self.id)).is_some();
        if still_open {
            let _ = self.mux.send(Kind::Close, self.id, &[]);
        }
    }
}

impl Write for &Channel {
    fn write(&mut self, data: &[u8]) -> io::Result<usize> {
        self.send_data(Kind::Data, data).map(|()| data.len())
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
