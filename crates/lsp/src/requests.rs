//! Answers the requests about a position in a file, by asking that file's dialect.

use lsp_types::{
    CompletionItem, CompletionItemTextEdit, Contents, Hover, Location, MarkupContent, MarkupKind, TextEdit,
};
use pipewright_engine::{Completion, Cursor, Editor};
use pipewright_source::Span;

use crate::convert;
use crate::overlay::Overlay;

/// The position that a request is about, and what is needed to answer it.
pub struct Query<'a> {
    pub editor: &'a dyn Editor,
    pub cursor: Cursor<'a>,
    pub overlay: &'a Overlay,
}

/// Each item replaces the part of the current word that lies before the cursor.
pub fn completion(query: Query<'_>) -> Option<Vec<CompletionItem>> {
    let cursor = query.cursor;
    let word_start = cursor.word("").range().start;
    let range = convert::range(&Span::new(cursor.source, word_start..cursor.offset));
    let item = |completion: Completion| {
        let new_text = completion.insert.unwrap_or_else(|| completion.label.clone());
        CompletionItem {
            label: completion.label,
            detail: Some(completion.detail),
            text_edit: Some(CompletionItemTextEdit::TextEdit(TextEdit { range, new_text })),
            ..Default::default()
        }
    };
    Some(query.editor.complete(cursor).into_iter().map(item).collect())
}

pub fn definition(query: Query<'_>) -> Option<Vec<Location>> {
    let spans = query.editor.define(query.cursor);
    Some(spans.iter().filter_map(|span| convert::location(span, query.overlay)).collect())
}

pub fn hover(query: Query<'_>) -> Option<Hover> {
    let value = query.editor.hover(query.cursor)?;
    Some(Hover { contents: Contents::MarkupContent(MarkupContent { kind: MarkupKind::PlainText, value }), range: None })
}
