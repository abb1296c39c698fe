//! Where something was written, and the template calls that brought it in.

use std::sync::Arc;

use pipewright_source::{Diagnostic, Span};

/// The calls shown for one mistake. The rest of a longer chain is left out, but for its outermost call.
const SHOWN_CALLS: usize = 10;

/// One use of a template.
#[derive(Debug)]
pub(crate) struct Call {
    pub span: Span,
    pub outer: Option<Arc<Call>>,
}

pub(crate) fn through(call: Option<&Arc<Call>>, mut diagnostic: Diagnostic) -> Diagnostic {
    for (index, call) in std::iter::successors(call, |call| call.outer.as_ref()).enumerate() {
        if index < SHOWN_CALLS || call.outer.is_none() {
            diagnostic = diagnostic.related(&call.span, "in the template used here");
        }
    }
    diagnostic
}

#[derive(Clone, Debug)]
pub struct Origin {
    pub span: Span,
    pub(crate) call: Option<Arc<Call>>,
}

impl Origin {
    /// Adds the chain of template calls to a diagnostic about something written here.
    pub fn explain(&self, diagnostic: Diagnostic) -> Diagnostic {
        through(self.call.as_ref(), diagnostic)
    }
}

/// The first place within `span` where `text` is written, or else all of `span`.
pub fn narrow(span: &Span, text: &str) -> Span {
    match span.text().find(text).filter(|_| !text.is_empty()) {
        Some(at) => Span::new(span.file(), span.range().start + at..span.range().start + at + text.len()),
        None => span.clone(),
    }
}
