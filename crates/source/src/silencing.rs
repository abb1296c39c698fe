//! The comments that silence a warning.
//!
//! `pipewright: allow ID` reaches its own line and, if it stands alone, the next. `pipewright: allow-file ID` reaches
//! the whole file.

use crate::{Diagnostic, Diagnostics};

const SILENCER: &str = "pipewright: allow";

impl Diagnostics {
    /// Drops the warnings that a comment silences. `comment_start` is what begins a comment in the file's language.
    pub fn remove_silenced(&mut self, comment_start: &str) {
        self.retain(|diagnostic| !is_silenced(diagnostic, comment_start));
    }
}

fn is_silenced(diagnostic: &Diagnostic, comment_start: &str) -> bool {
    let (Some(id), Some(span), false) = (diagnostic.id, &diagnostic.span, diagnostic.is_error()) else { return false };
    let file = span.file();
    let (line, _) = file.line_at(span.range().start);
    memchr::memmem::find_iter(file.text().as_bytes(), SILENCER).any(|at| {
        let (comment_line, line_start) = file.line_at(at);
        let before = file.text()[line_start..at].trim();
        let rest = file.text()[at + SILENCER.len()..].lines().next().unwrap_or_default();
        let stands_above = comment_line + 1 == line && before == comment_start;
        let reaches = rest.starts_with("-file") || comment_line == line || stands_above;
        before.ends_with(comment_start) && reaches && rest.split([' ', ',', '\t']).any(|word| word == id)
    })
}
