//! The protocol.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use pipewright_engine::Cursor;
use pipewright_source::{Diagnostic, Loader, MAX_FILE_BYTES, NotText, Span};
use serde_json::{Value, json};

use crate::overlay::{Document, Documents, Overlay};
use crate::workspace::Workspace;
use crate::{Host, convert};

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("the editor broke the protocol: {0}")]
    Protocol(#[from] lsp_server::ProtocolError),
    #[error("lost the editor: {0}")]
    Io(#[from] std::io::Error),
}

struct Server<'a> {
    host: &'a dyn Host,
    connection: &'a Connection,
    documents: Documents,
    workspaces: HashMap<PathBuf, Workspace>,
    /// Whether diagnostics are due.
    edited: bool,
}

/// Serves standard input and output until the editor says to stop.
pub fn serve(host: &dyn Host) -> Result<(), ServerError> {
    let (connection, threads) = Connection::stdio();
    connection.initialize(json!({
        "textDocumentSync": {"openClose": true, "change": 1, "save": true},
        "completionProvider": {"triggerCharacters": [".", "(", "'"]},
        "definitionProvider": true,
        "hoverProvider": true,
    }))?;
    let (documents, workspaces) = Default::default();
    let mut server = Server { host, connection: &connection, documents, workspaces, edited: false };
    for message in &connection.receiver {
        // Keystrokes that came while the last was checked are checked together.
        let caught_up = connection.receiver.is_empty();
        match message {
            Message::Request(request) if connection.handle_shutdown(&request)? => break,
            Message::Request(request) => server.answer(request),
            Message::Notification(notification) => server.notice(notification),
            Message::Response(_) => {}
        }
        if caught_up && std::mem::take(&mut server.edited) {
            server.publish_all();
        }
    }
    drop(connection);
    Ok(threads.join()?)
}

impl Server<'_> {
    fn send(&self, message: impl Into<Message>) {
        // If the editor has gone, its messages end too.
        let _ = self.connection.sender.send(message.into());
    }

    /// The project's root, and the file's path from there.
    fn locate(&self, parameters: &Value) -> Option<(PathBuf, String)> {
        self.host.locate(&convert::path_of(parameters["textDocument"]["uri"].as_str()?)?)
    }

    fn notice(&mut self, Notification { method, params }: Notification) {
        let Some((root, file)) = self.locate(&params) else { return };
        let (path, uri) = (root.join(&file), params["textDocument"]["uri"].as_str().unwrap_or_default());
        let latest = params["contentChanges"].as_array().and_then(|changes| changes.last());
        match (method.as_str(), latest.unwrap_or(&params["textDocument"])["text"].as_str()) {
            ("textDocument/didOpen" | "textDocument/didChange", Some(text)) if text.len() <= MAX_FILE_BYTES => {
                let text = text.trim_start_matches('\u{feff}').into();
                self.documents.insert(path.clone(), Document { uri: uri.into(), text });
            }
            ("textDocument/didSave", _) if file == pipewright_config::FILE_NAME => drop(self.workspaces.remove(&root)),
            // Files that the editor does not have open may have changed too.
            ("textDocument/didSave", _) => self.workspaces.values_mut().for_each(Workspace::doubt_the_disk),
            ("textDocument/didOpen" | "textDocument/didChange" | "textDocument/didClose", oversized) => {
                self.documents.remove(&path);
                let refusal = || json!({"range": convert::top(), "severity": 1, "source": "pipewright", "message": format!("cannot check this file: {}", NotText::TooLarge)});
                let is_ours = oversized.is_some_and(|text| self.host.is_pipeline(&root, &file, text));
                self.publish(uri, is_ours.then(refusal).into_iter().collect());
            }
            _ => return,
        }
        self.workspaces.values_mut().for_each(|workspace| workspace.changed(&path));
        self.edited = true;
    }

    fn open_workspace(&mut self, root: &Path) {
        if !self.workspaces.contains_key(root) {
            self.workspaces
                .extend(Workspace::open(root.into(), self.host, &self.documents).map(|it| (root.into(), it)));
        }
    }

    fn publish(&self, uri: &str, diagnostics: Vec<Value>) {
        self.send(Notification::new(
            "textDocument/publishDiagnostics".into(),
            json!({"uri": uri, "diagnostics": diagnostics}),
        ));
    }

    fn publish_all(&mut self) {
        for (root, file) in Vec::from_iter(self.documents.keys().filter_map(|path| self.host.locate(path))) {
            self.open_workspace(&root);
            let (Some(workspace), Some(document)) =
                (self.workspaces.get_mut(&root), self.documents.get(&root.join(&file)))
            else {
                continue;
            };
            if workspace.claims(&file, &document.text, self.host) {
                let found = workspace.diagnostics(&file, self.host, &self.documents);
                let overlay = workspace.overlay(&self.documents);
                let found = found.iter().map(|found| diagnostic(found, &file, &overlay)).collect();
                self.publish(&document.uri, found);
            }
        }
    }

    fn answer(&mut self, Request { id, method, params }: Request) {
        let response = match method.strip_prefix("textDocument/") {
            Some(question @ ("completion" | "definition" | "hover")) => {
                Response::new_ok(id, self.ask(question, &params))
            }
            _ => Response::new_err(id, ErrorCode::MethodNotFound as i32, format!("`{method}` is not supported")),
        };
        self.send(response);
    }

    fn ask(&mut self, question: &str, parameters: &Value) -> Option<Value> {
        let (root, file) = self.locate(parameters)?;
        self.open_workspace(&root);
        let workspace = self.workspaces.get(&root)?;
        let (overlay, pipelines) = (workspace.overlay(&self.documents), workspace.pipelines(&file));
        let source = overlay.read(None, &file).ok().filter(|it| workspace.claims(&file, it.text(), self.host))?;
        let (request, offset) =
            (workspace.request(&file, &overlay), convert::offset(source.text(), &parameters["position"])?);
        let cursor = Cursor { request, source: &source, offset, pipelines: &pipelines };
        let editor = self.host.dialect(&file, source.text()).editor();
        Some(match question {
            "completion" => {
                let replaced = convert::range(&Span::new(&source, cursor.word("").range().start..offset));
                let item = |it: pipewright_engine::Completion| {
                    let edit = json!({"range": replaced, "newText": it.insert.as_ref().unwrap_or(&it.label)});
                    json!({"label": it.label, "detail": it.detail, "textEdit": edit})
                };
                editor.complete(cursor).into_iter().map(item).collect()
            }
            "definition" => editor.define(cursor).iter().filter_map(|span| location(span, &overlay)).collect(),
            _ => json!({"contents": {"kind": "plaintext", "value": editor.hover(cursor)?}}),
        })
    }
}

fn location(span: &Span, overlay: &Overlay<'_>) -> Option<Value> {
    let path = overlay.path_of(span.file().name())?;
    let uri = overlay.documents.get(&path).map_or_else(|| convert::uri_of(&path), |document| document.uri.clone());
    Some(json!({"uri": uri, "range": convert::range(span)}))
}

/// A mistake in another file is shown where this one leads to it.
fn diagnostic(found: &Diagnostic, file: &str, overlay: &Overlay<'_>) -> Value {
    let labels = found.related.iter().map(|label| (&label.span, label.text.as_str()));
    let places: Vec<(&Span, &str)> =
        found.span.iter().map(|span| (span, "the mistake is here")).chain(labels).collect();
    let here = places.iter().position(|(span, _)| span.file().name() == file);
    let elsewhere = found.span.as_ref().filter(|_| here != Some(0)).map(|span| format!("{}: ", span.location()));
    let help = found.help.as_ref().map(|help| format!("\n{help}"));
    let others = places.iter().enumerate().filter(|(at, _)| Some(*at) != here);
    let related =
        others.filter_map(|(_, (span, text))| Some(json!({"location": location(span, overlay)?, "message": text})));

    json!({
        "range": here.map_or_else(convert::top, |at| convert::range(places[at].0)),
        "severity": if found.is_error() { 1 } else { 2 },
        "code": found.id.unwrap_or("invalid-pipeline"),
        "source": "pipewright",
        "message": format!("{}{}{}", elsewhere.unwrap_or_default(), found.message, help.unwrap_or_default()),
        "relatedInformation": related.collect::<Vec<_>>(),
    })
}
