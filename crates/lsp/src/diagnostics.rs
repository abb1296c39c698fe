//! Converts the diagnostics of `check` to those of the protocol.

use lsp_types::{Code, DiagnosticRelatedInformation, DiagnosticSeverity, Message};
use pipewright_source::{DecodeError, Diagnostic, Span};

use crate::convert;
use crate::overlay::Overlay;

/// The name that the editor shows as the origin of each diagnostic.
const SOURCE: &str = "pipewright";

/// Converts a diagnostic for display in `file`.
///
/// A mistake in another file is shown at the line of `file` that leads to it, such as a template call.
pub fn for_file(diagnostic: &Diagnostic, file: &str, overlay: &Overlay) -> lsp_types::Diagnostic {
    let mut spans: Vec<(&Span, &str)> = Vec::new();
    if let Some(span) = &diagnostic.span {
        spans.push((span, "the mistake is here"));
    }
    spans.extend(diagnostic.related.iter().map(|label| (&label.span, label.text.as_str())));

    // The first span in this file is underlined. The others become related information.
    let range = match spans.iter().position(|(span, _)| span.file().name() == file) {
        Some(index) => {
            let (underlined, _) = spans.remove(index);
            convert::range(underlined)
        }
        None => convert::START_OF_FILE,
    };
    let related = spans.into_iter().filter_map(|(span, text)| {
        Some(DiagnosticRelatedInformation { location: convert::location(span, overlay)?, message: text.into() })
    });

    lsp_types::Diagnostic {
        range,
        severity: Some(if diagnostic.is_error() { DiagnosticSeverity::Error } else { DiagnosticSeverity::Warning }),
        code: Some(Code::String(diagnostic.id.unwrap_or("invalid-pipeline").into())),
        source: Some(SOURCE.into()),
        message: Message::String(message(diagnostic, file)),
        related_information: Some(related.collect()),
        ..Default::default()
    }
}

/// Joins the message and its help, after the location of the mistake if that is not in `file`.
fn message(diagnostic: &Diagnostic, file: &str) -> String {
    let mut message = match &diagnostic.span {
        Some(span) if span.file().name() != file => format!("{}: {}", span.location(), diagnostic.message),
        _ => diagnostic.message.clone(),
    };
    if let Some(help) = &diagnostic.help {
        message.push('\n');
        message.push_str(help);
    }
    message
}

/// The only diagnostic of a pipeline that is over the size limit.
pub fn file_too_large() -> lsp_types::Diagnostic {
    lsp_types::Diagnostic {
        range: convert::START_OF_FILE,
        severity: Some(DiagnosticSeverity::Error),
        source: Some(SOURCE.into()),
        message: Message::String(format!("cannot check this file: {}", DecodeError::TooLarge)),
        ..Default::default()
    }
}
