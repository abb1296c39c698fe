//! Where something was written, and the template calls that brought it in.

use std::sync::Arc;

use pipewright_source::{Diagnostic, Span};

/// How many template calls are shown for one mistake. Of the rest of a longer chain, only the outermost is shown.
const SHOWN_CALLS: usize = 10;

/// One use of a template.
#[derive(Debug)]
pub(crate) struct TemplateCall {
    pub span: Span,
    pub outer: Option<Arc<TemplateCall>>,
}

/// Adds `call` and the calls that led to it to a diagnostic, innermost first.
pub(crate) fn with_call_chain(call: Option<&Arc<TemplateCall>>, mut diagnostic: Diagnostic) -> Diagnostic {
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
    pub(crate) call: Option<Arc<TemplateCall>>,
}

impl Origin {
    /// Adds the chain of template calls to a diagnostic about something written here.
    pub fn explain(&self, diagnostic: Diagnostic) -> Diagnostic {
        with_call_chain(self.call.as_ref(), diagnostic)
    }
}

/// Returns the first occurrence of `text` within `span`, or all of `span` if there is none.
pub fn narrow(span: &Span, text: &str) -> Span {
    match span.text().find(text) {
        Some(offset) if !text.is_empty() => {
            let start = span.range().start + offset;
            Span::new(span.file(), start..start + text.len())
        }
        _ => span.clone(),
    }
}
