//! What a dialect can tell an editor. The text may be half typed, so nothing here relies on it being valid.

use std::sync::Arc;

use pipewright_config::Request;
use pipewright_source::{SourceFile, Span};

#[derive(Clone, Copy)]
pub struct Cursor<'a> {
    /// For the file that is being edited.
    pub request: Request<'a>,
    pub source: &'a Arc<SourceFile>,
    /// On a character boundary.
    pub offset: usize,
    /// The pipelines that use the file, or the file itself if none does.
    pub pipelines: &'a [String],
}

pub struct Completion {
    pub label: String,
    /// What is typed in its place, if that is more than the label.
    pub insert: Option<String>,
    pub detail: String,
}

pub trait Editor {
    /// Each replaces the word before the cursor.
    fn complete(&self, cursor: Cursor<'_>) -> Vec<Completion>;

    fn define(&self, cursor: Cursor<'_>) -> Vec<Span>;

    /// Plain text.
    fn hover(&self, cursor: Cursor<'_>) -> Option<String>;
}

impl Completion {
    pub fn new(label: impl Into<String>, detail: impl Into<String>) -> Self {
        Self { label: label.into(), insert: None, detail: detail.into() }
    }

    /// A key, which is typed with its colon.
    pub fn key(label: &str, detail: impl Into<String>) -> Self {
        Self { insert: Some(format!("{label}: ")), ..Self::new(label, detail) }
    }
}

impl Cursor<'_> {
    /// The line up to the cursor.
    pub fn before(&self) -> &str {
        self.source.text()[..self.offset].rsplit('\n').next().unwrap_or_default()
    }

    /// The run of letters, digits, `_` and `also` characters that the cursor is in or beside.
    pub fn word(&self, also: &str) -> Span {
        let text = self.source.text();
        let belongs = |c: char| c.is_alphanumeric() || c == '_' || also.contains(c);
        let start = text[..self.offset].trim_end_matches(belongs).len();
        Span::new(self.source, start..text.len() - text[self.offset..].trim_start_matches(belongs).len())
    }
}
