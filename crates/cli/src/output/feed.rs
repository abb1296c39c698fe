//! Turns a run's events and log files into lines for a renderer, in bounded memory however long a line is.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};

use pipewright_engine::{Run, Subscription};
use pipewright_model::{Event, NodeId, RunResult, RunTree};
use pipewright_store::RunFolder;

use super::terminal;

const CHUNK_BYTES: usize = 64 << 10;

/// How often a renderer gets to move its clocks on when nothing happens.
const TICK: Duration = Duration::from_millis(100);

/// Between two rounds, which is less than the eye can see.
const PAUSE: Duration = Duration::from_millis(15);

/// How many times a run's events have been shown.
static ROUNDS: AtomicU64 = AtomicU64::new(0);

/// Waits until all that has happened so far is shown, or for two seconds.
pub fn catch_up() {
    // The round that is going may have begun too early.
    let (wanted, deadline) = (ROUNDS.load(SeqCst) + 2, Instant::now() + Duration::from_secs(2));
    while ROUNDS.load(SeqCst) < wanted && Instant::now() < deadline {
        std::thread::sleep(TICK / 10);
    }
}

pub trait Sink: Send {
    /// The tree has the event in it already.
    fn event(&mut self, tree: &RunTree, event: &Event) -> io::Result<()>;

    /// Says whose lines come next.
    fn select(&mut self, tree: &RunTree, node: NodeId);

    /// A line comes without its ending, in one piece unless it is long. Pieces never split a character.
    fn piece(&mut self, bytes: &[u8], first: bool, last: bool) -> io::Result<()>;

    fn flush(&mut self, tree: &RunTree) -> io::Result<()>;
}

/// Shows the run until it ends. If that becomes impossible, as after `| head`, the run is canceled.
pub fn follow(run: &Run, events: &Subscription, sink: Box<dyn Sink>) -> RunTree {
    let mut feed = Feed::new(RunTree::new(run.info().clone()), run.folder(), sink);
    let mut shown = Ok(());
    while feed.tree.result.is_none() {
        events.rest(PAUSE);
        for event in events.take(TICK) {
            feed.tree.apply(&event);
            shown = shown.and_then(|()| feed.show(&event));
        }
        shown = shown.and_then(|()| feed.sink.flush(&feed.tree));
        ROUNDS.fetch_add(1, SeqCst);
        if shown.is_err() {
            run.cancel().cancel();
        }
    }
    if let Err(error) = shown {
        terminal::note_lost_output(&error);
        if feed.tree.result == Some(RunResult::Canceled) {
            terminal::say(&format!("note: run {} was canceled because its output could not be written", run.info().id));
        }
    }
    feed.tree
}

struct Feed {
    tree: RunTree,
    folder: RunFolder,
    sink: Box<dyn Sink>,
    /// For each node, the bytes of a line that has no end yet. They wait on disk.
    unended: HashMap<NodeId, Range<u64>>,
    chunk: Vec<u8>,
}

impl Feed {
    fn new(tree: RunTree, folder: RunFolder, sink: Box<dyn Sink>) -> Self {
        Self { tree, folder, sink, unended: HashMap::new(), chunk: Vec::new() }
    }

    fn show(&mut self, event: &Event) -> io::Result<()> {
        match event {
            Event::Output { node, bytes } => return self.lines(*node, bytes.clone()),
            Event::Finished { node, .. } => {
                if let Some(rest) = self.unended.remove(node) {
                    self.sink.select(&self.tree, *node);
                    line_from_disk(&File::open(self.folder.log(*node))?, rest, &mut *self.sink)?;
                }
            }
            _ => {}
        }
        self.sink.event(&self.tree, event)
    }

    fn lines(&mut self, node: NodeId, bytes: Range<u64>) -> io::Result<()> {
        let file = File::open(self.folder.log(node))?;
        let mut line_start = self.unended.remove(&node).map_or(bytes.start, |unended| unended.start);
        self.sink.select(&self.tree, node);
        for offset in bytes.clone().step_by(CHUNK_BYTES) {
            read(&file, offset..bytes.end, &mut self.chunk)?;
            for end in memchr::memchr_iter(b'\n', &self.chunk) {
                match line_start.checked_sub(offset) {
                    Some(start) => self.sink.piece(without_return(&self.chunk[start as usize..end]), true, true)?,
                    None => line_from_disk(&file, line_start..offset + end as u64, &mut *self.sink)?,
                }
                line_start = offset + end as u64 + 1;
            }
        }
        if line_start < bytes.end {
            self.unended.insert(node, line_start..bytes.end);
        }
        Ok(())
    }
}

/// Reads the start of `bytes`, one chunk at the most.
fn read(mut file: &File, bytes: Range<u64>, into: &mut Vec<u8>) -> io::Result<()> {
    into.resize((bytes.end - bytes.start).min(CHUNK_BYTES as u64) as usize, 0);
    file.seek(SeekFrom::Start(bytes.start))?;
    file.read_exact(into)
}

fn without_return(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}

fn line_from_disk(file: &File, line: Range<u64>, sink: &mut dyn Sink) -> io::Result<()> {
    let (mut offset, mut chunk) = (line.start, Vec::new());
    loop {
        read(file, offset..line.end, &mut chunk)?;
        if offset + chunk.len() as u64 == line.end {
            return sink.piece(without_return(&chunk), offset == line.start, true);
        }
        // The last character may be incomplete, so it goes with the next piece.
        let end = (chunk.len() - 4..chunk.len()).rev().find(|&at| chunk[at] & 0xc0 != 0x80).unwrap_or(chunk.len());
        sink.piece(&chunk[..end], offset == line.start, false)?;
        offset += end as u64;
    }
}
