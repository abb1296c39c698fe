//! Shows a run as text. Each log line is prefixed with its job's name, and on a terminal a live status of the running
//! jobs stays below the output.

use std::collections::BTreeMap;
use std::io;

use anstyle::Style;
use pipewright_engine::Cancel;
use pipewright_model::{Event, Node, NodeId, NodeKind, NoteKind, Outcome, RunTree, now_millis};
use pipewright_source::printable;

use super::escapes::append_sanitized;
use super::feed::{LinePiece, Sink};
use super::style::{self, BLUE, BOLD, Badge, CYAN, DIM, GREEN, MAGENTA, RED, YELLOW, paint};
use super::terminal;

const JOB_COLORS: [Style; 5] = [CYAN, MAGENTA, BLUE, GREEN, YELLOW];

/// Azure's formatting commands, each with the text that replaces it and the style of its line.
const FORMATTING_COMMANDS: [(&str, &str, Style); 7] = [
    ("##[error]", "error: ", RED),
    ("##[warning]", "warning: ", YELLOW),
    ("##[section]", "", GREEN),
    ("##[command]", "", BLUE),
    ("##[debug]", "debug: ", DIM),
    ("##[group]", "", BOLD),
    ("##[endgroup]", "", DIM),
];

const MAX_STATUS_JOBS: usize = 8;
const WRITE_AT_BYTES: usize = 64 << 10;

/// A skipped step ends as soon as it starts, so a step that has lasted this long is really running.
const ANNOUNCE_AFTER_MILLIS: i64 = 20;

pub struct Console {
    color: bool,
    live: bool,
    cancel: Cancel,
    /// Output that has not been written to the terminal yet.
    pending: Vec<u8>,
    /// The label of the job whose lines are being shown.
    prefix: Vec<u8>,
    /// The unfinished jobs, each with its latest step or inner job.
    running: BTreeMap<NodeId, Option<NodeId>>,
    jobs_ended: usize,
    /// Steps whose names are shown when they first do something, so that a skipped one takes a single line.
    unannounced: Vec<NodeId>,
}

impl Console {
    pub fn new(cancel: Cancel) -> Self {
        Self {
            color: terminal::stdout_has_color(),
            live: terminal::stdout_is_live(),
            cancel,
            pending: Vec::new(),
            prefix: Vec::new(),
            running: BTreeMap::new(),
            jobs_ended: 0,
            unannounced: Vec::new(),
        }
    }

    fn job_label(tree: &RunTree, node: NodeId) -> String {
        let Some(job) = tree.job_of(node) else { return String::new() };
        let color = JOB_COLORS[job.info.key.bytes().map(usize::from).sum::<usize>() % JOB_COLORS.len()];
        paint(color, format!("[{}] ", printable(&job.info.key)))
    }

    fn say(&mut self, tree: &RunTree, node: Option<NodeId>, text: &str) {
        let line = node.map(|node| Self::job_label(tree, node)).unwrap_or_default() + text;
        append_sanitized(line.as_bytes(), self.color, self.pending.len(), &mut self.pending);
        self.pending.push(b'\n');
    }

    fn announce(&mut self, tree: &RunTree) {
        for step in std::mem::take(&mut self.unannounced).into_iter().filter_map(|id| tree.node(id)) {
            self.say(tree, Some(step.id), &paint(BOLD, format!("> {}", printable(&step.info.name))));
        }
    }

    fn finished(&mut self, tree: &RunTree, node: &Node, outcome: Outcome) {
        if !outcome.ran() {
            self.unannounced.retain(|step| *step != node.id);
        }
        self.announce(tree);
        let was_running_job = self.running.remove(&node.id).is_some();
        if was_running_job {
            self.jobs_ended += 1;
        }
        let Badge { mark, color } = style::of_outcome(outcome);
        let reason = node.reason.as_deref().map(|reason| format!(": {}", printable(reason))).unwrap_or_default();
        let text = match node.info.kind {
            NodeKind::Job if node.info.carried_from.is_some() => format!("{mark} {outcome}{}", style::carried(node)),
            NodeKind::Step if node.info.carried_from.is_some() => {
                if tree.job_of(node.id).is_none_or(|job| job.info.carried_from.is_none()) {
                    let text = format!("{mark} {}{}", printable(&node.info.name), style::carried(node));
                    self.say(tree, Some(node.id), &paint(DIM, text));
                }
                return;
            }
            NodeKind::Job if outcome.ran() => {
                format!("{mark} {outcome} in {}", style::duration(node.finished.unwrap_or(0) - node.started))
            }
            NodeKind::Job => format!("{mark} {outcome}{reason}"),
            NodeKind::Step if outcome != Outcome::Succeeded => {
                format!("{mark} {}: {outcome}{reason}", printable(&node.info.name))
            }
            _ => return,
        };
        self.say(tree, Some(node.id), &paint(color, text));
    }

    fn status(&self, tree: &RunTree) -> Vec<String> {
        if !self.live || tree.result.is_some() {
            return vec![];
        }
        let now = now_millis();
        let mut lines = Vec::new();
        let mut waiting = 0;
        for (job, latest) in self.running.iter().filter_map(|(job, latest)| Some((tree.node(*job)?, *latest))) {
            match latest.and_then(|id| tree.node(id)) {
                Some(step) if step.info.kind == NodeKind::Step => lines.push(format!(
                    "{}{}  {} {}",
                    Self::job_label(tree, job.id),
                    style::duration(now - job.started),
                    printable(&step.info.name),
                    paint(DIM, style::duration(step.finished.unwrap_or(now) - step.started)),
                )),
                Some(_) => {}
                None => waiting += 1,
            }
        }
        let elapsed = style::duration(now - tree.info.started);
        let counts = format!("{} running, {waiting} waiting, {} done", lines.len(), self.jobs_ended);
        let stopping = if self.cancel.is_canceled() { "; stopping, and Ctrl-C again skips the waits" } else { "" };
        lines.truncate(MAX_STATUS_JOBS);
        lines.insert(0, paint(DIM, format!("── run {}, {elapsed}: {counts}{stopping}", tree.info.id)));
        lines
    }
}

impl Sink for Console {
    fn event(&mut self, tree: &RunTree, event: &Event) -> io::Result<()> {
        match event {
            Event::Started { node, parent, info, .. } => {
                if let Some(latest) =
                    parent.and_then(|id| tree.job_of(id)).and_then(|job| self.running.get_mut(&job.id))
                {
                    *latest = Some(*node);
                }
                match info.kind {
                    NodeKind::Job => {
                        self.running.insert(*node, None);
                    }
                    NodeKind::Step if info.carried_from.is_none() => self.unannounced.push(*node),
                    NodeKind::Step | NodeKind::Stage => {}
                }
            }
            Event::Finished { node, outcome, .. } => {
                if let Some(node) = tree.node(*node) {
                    self.finished(tree, node, *outcome);
                }
            }
            Event::Noted { node, note } if note.kind == NoteKind::Notice => {
                self.say(tree, *node, &paint(CYAN, format!("note: {}", printable(&note.text))));
            }
            Event::Noted { node, note } if note.kind == NoteKind::Waiting => {
                self.say(tree, *node, &paint(DIM, format!("waiting {}", printable(&note.text))));
            }
            _ => {}
        }
        Ok(())
    }

    fn select(&mut self, tree: &RunTree, node: NodeId) {
        self.announce(tree);
        self.prefix.clear();
        append_sanitized(Self::job_label(tree, node).as_bytes(), self.color, 0, &mut self.prefix);
    }

    fn piece(&mut self, piece: LinePiece<'_>) -> io::Result<()> {
        let mut bytes = piece.bytes;
        if piece.starts_line {
            self.pending.extend_from_slice(&self.prefix);
            if let Some((mark, word, style)) =
                FORMATTING_COMMANDS.iter().find(|(mark, ..)| bytes.starts_with(mark.as_bytes()))
            {
                append_sanitized(format!("{style}{word}").as_bytes(), self.color, 0, &mut self.pending);
                bytes = &bytes[mark.len()..];
            }
        }
        append_sanitized(bytes, self.color, self.pending.len(), &mut self.pending);
        if piece.ends_line {
            // A colour that a step leaves on must not run into another job's line.
            self.pending.extend_from_slice(if self.color { b"\x1b[0m\n" } else { b"\n" });
        }
        if self.pending.len() >= WRITE_AT_BYTES {
            terminal::redraw(&self.pending, &[])?;
            self.pending.clear();
        }
        Ok(())
    }

    fn flush(&mut self, tree: &RunTree) -> io::Result<()> {
        let oldest = self.unannounced.first().and_then(|id| tree.node(*id));
        if oldest.is_some_and(|step| now_millis() - step.started > ANNOUNCE_AFTER_MILLIS) {
            self.announce(tree);
        }
        terminal::redraw(&self.pending, &self.status(tree))?;
        self.pending.clear();
        Ok(())
    }
}
