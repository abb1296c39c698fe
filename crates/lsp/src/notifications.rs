//! Reads the editor's notifications about documents.
//!
//! The protocol's own parameter types require `version` and `languageId`. The server uses neither and does not drop
//! an edit for lack of them, so the types here name only the fields that it reads.

use lsp_server::Notification;
use lsp_types::{LspNotificationMethod, TextDocumentContentChangeWholeDocument, TextDocumentIdentifier, Uri};
use serde::Deserialize;

#[derive(Debug, PartialEq)]
pub enum DocumentEvent {
    /// The document was opened or changed, and this is all of its text.
    Edited(String),
    Saved,
    Closed,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DocumentParams {
    text_document: TextDocumentIdentifier,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DidOpenParams {
    text_document: TextDocumentContentChangeWholeDocument,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct DidChangeParams {
    content_changes: Vec<TextDocumentContentChangeWholeDocument>,
}

/// Returns what happened to which document, or `None` if the notification is of another kind or names no document.
pub fn document_event(notification: &Notification) -> Option<(Uri, DocumentEvent)> {
    let params = &notification.params;
    let uri = DocumentParams::deserialize(params).ok()?.text_document.uri;
    let content = match LspNotificationMethod::from(notification.method.as_str()) {
        LspNotificationMethod::TextDocumentDidOpen => {
            DidOpenParams::deserialize(params).ok().map(|params| params.text_document)
        }
        // Each change holds the whole text, so only the last one matters.
        LspNotificationMethod::TextDocumentDidChange => {
            DidChangeParams::deserialize(params).ok().and_then(|mut params| params.content_changes.pop())
        }
        LspNotificationMethod::TextDocumentDidSave => return Some((uri, DocumentEvent::Saved)),
        LspNotificationMethod::TextDocumentDidClose => return Some((uri, DocumentEvent::Closed)),
        _ => return None,
    };
    match content {
        Some(content) => Some((uri, DocumentEvent::Edited(content.text))),
        // An edit without text leaves the server's copy out of date, so the copy is dropped.
        None => Some((uri, DocumentEvent::Closed)),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn event(method: &str, params: Value) -> Option<DocumentEvent> {
        document_event(&Notification::new(format!("textDocument/{method}"), params)).map(|(_, event)| event)
    }

    #[test]
    fn an_edit_needs_only_a_uri_and_text() {
        let opened = json!({"textDocument": {"uri": "file:///a b", "text": "new"}});
        assert_eq!(event("didOpen", opened), Some(DocumentEvent::Edited("new".into())));

        let changed =
            json!({"textDocument": {"uri": "file:///a"}, "contentChanges": [{"text": "old"}, {"text": "new"}]});
        assert_eq!(event("didChange", changed), Some(DocumentEvent::Edited("new".into())));
    }

    #[test]
    fn a_malformed_notification_is_ignored_or_closes_its_document() {
        assert_eq!(event("didOpen", Value::Null), None);
        assert_eq!(event("didSave", json!({"textDocument": {"uri": 1}})), None);

        let without_text = json!({"textDocument": {"uri": "file:///a"}, "contentChanges": 1});
        assert_eq!(event("didChange", without_text), Some(DocumentEvent::Closed));
    }
}
