//! Results, times and sizes in words.

use maud::{Markup, html};
use pipewright_model::{Node, NoteKind, Outcome, Revision, now_millis};

use crate::RunView;

/// A result's mark, so that colour is never the only sign.
pub(crate) fn mark(word: &str) -> &'static str {
    match word {
        "succeeded" => "✓",
        "failed" => "✗",
        "partial" => "!",
        "canceled" | "interrupted" => "⊘",
        "unavailable" | "incomplete" => "?",
        "recorded" => "○",
        "running" => "●",
        "waiting" | "queued" | "held" => "…",
        _ => "–",
    }
}

/// A result or a state, given by its word in the JSON output.
pub fn status(word: &str) -> Markup {
    labelled(word, word)
}

fn labelled(word: &str, label: &str) -> Markup {
    html! { span class={ "status " (word) } { span aria-hidden="true" { (mark(word)) } " " (label) } }
}

/// What a job is waiting for, until it gets its machine or starts a step.
pub(crate) fn waiting_for(node: &Node) -> Option<&str> {
    let last = node.notes.iter().rfind(|note| matches!(note.kind, NoteKind::Waiting | NoteKind::Machine))?;
    (last.kind == NoteKind::Waiting && node.outcome.is_none() && node.children.is_empty()).then_some(&last.text)
}

impl RunView<'_> {
    pub(crate) fn word(&self, node: &Node) -> &'static str {
        match node.outcome {
            Some(outcome) => outcome.result_word(),
            None if !self.live => "interrupted",
            None if waiting_for(node).is_some() => "waiting",
            None => "running",
        }
    }

    pub fn status_of(&self, node: &Node) -> Markup {
        let word = self.word(node);
        labelled(word, &node.outcome.map_or_else(|| word.into(), |outcome| outcome.to_string()))
    }

    /// The last moment that the run is known to have reached.
    pub(crate) fn end(&self) -> i64 {
        let latest = || self.tree.nodes().iter().map(|node| node.finished.unwrap_or(node.started)).max();
        self.tree.finished.or_else(|| if self.live { Some(now_millis()) } else { latest() }).unwrap_or_default()
    }
}

/// How long a node took, if it did any work.
pub(crate) fn took(node: &Node) -> Option<String> {
    Some(duration(node.finished.filter(|_| node.outcome.is_some_and(Outcome::ran))? - node.started))
}

pub fn duration(millis: i64) -> String {
    let seconds = millis / 1000;
    match millis {
        ..1000 => format!("{}ms", millis.max(0)),
        1000..60_000 => format!("{seconds}.{}s", millis % 1000 / 100),
        60_000..3_600_000 => format!("{}m{:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h{:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

pub fn moment(millis: i64) -> Markup {
    let time = jiff::Timestamp::from_millisecond(millis).unwrap_or_default();
    html! { time datetime=(time) { (time.strftime("%F %R UTC")) } }
}

pub fn size(bytes: u64) -> String {
    match [("GiB", 30), ("MiB", 20), ("KiB", 10)].into_iter().find(|(_, bits)| bytes >> bits > 0) {
        Some((unit, bits)) => format!("{:.1} {unit}", bytes as f64 / (1u64 << bits) as f64),
        None => format!("{bytes} B"),
    }
}

pub fn short_reference(reference: &str) -> &str {
    reference.strip_prefix("refs/heads/").or_else(|| reference.strip_prefix("refs/")).unwrap_or(reference)
}

/// The branch, the commit, its message and its author.
pub fn revision(revision: &Revision) -> Markup {
    html! {
        code { (short_reference(&revision.reference)) } " "
        code { (format!("{:.10}", revision.commit)) } " "
        bdi { (revision.message) }
        @if !revision.author.is_empty() { span.dim { " by " bdi { (revision.author) } } }
    }
}
