//! The message loop: it tracks the open documents, dispatches requests and publishes diagnostics.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use lsp_server::{Connection, ErrorCode, Message, Notification, Request, Response};
use lsp_types::{
    CompletionOptions, DefinitionProvider, HoverProvider, LspNotificationMethod, LspRequestMethod,
    PublishDiagnosticsParams, Save, ServerCapabilities, TextDocumentPositionParams, TextDocumentSync,
    TextDocumentSyncKind, TextDocumentSyncOptions, Uri,
};
use pipewright_engine::Cursor;
use pipewright_source::{Loader, MAX_FILE_BYTES};
use serde::Deserialize;

use crate::notifications::{DocumentEvent, document_event};
use crate::overlay::{Document, Documents};
use crate::requests::{self, Query};
use crate::workspace::Workspace;
use crate::{Host, convert, diagnostics};

const BYTE_ORDER_MARK: char = '\u{feff}';

#[derive(Debug, thiserror::Error)]
pub enum ServerError {
    #[error("the editor broke the protocol: {0}")]
    Protocol(#[from] lsp_server::ProtocolError),
    #[error("the connection to the editor failed: {0}")]
    Io(#[from] std::io::Error),
}

struct Server<'a> {
    host: &'a dyn Host,
    connection: &'a Connection,
    documents: Arc<Documents>,
    /// The projects that have been opened, by their root folders.
    workspaces: HashMap<PathBuf, Workspace>,
    diagnostics_are_stale: bool,
}

/// Serves standard input and output until the editor says to stop.
pub fn serve(host: &dyn Host) -> Result<(), ServerError> {
    let (connection, threads) = Connection::stdio();
    let capabilities = serde_json::to_value(capabilities()).map_err(std::io::Error::from)?;
    connection.initialize(capabilities)?;
    let mut server = Server {
        host,
        connection: &connection,
        documents: Arc::default(),
        workspaces: HashMap::new(),
        diagnostics_are_stale: false,
    };
    for message in &connection.receiver {
        // Checking waits until no message is queued, so a burst of keystrokes is checked once.
        let caught_up = connection.receiver.is_empty();
        match message {
            Message::Request(request) => {
                if connection.handle_shutdown(&request)? {
                    break;
                }
                server.handle_request(request);
            }
            Message::Notification(notification) => server.handle_notification(&notification),
            Message::Response(_) => {}
        }
        if caught_up && server.diagnostics_are_stale {
            server.publish_all();
            server.diagnostics_are_stale = false;
        }
    }
    // The thread that writes messages ends only once the connection is dropped.
    drop(connection);
    Ok(threads.join()?)
}

fn capabilities() -> ServerCapabilities {
    ServerCapabilities {
        text_document_sync: Some(TextDocumentSync::Options(TextDocumentSyncOptions {
            open_close: Some(true),
            change: Some(TextDocumentSyncKind::Full),
            save: Some(Save::Bool(true)),
            ..Default::default()
        })),
        completion_provider: Some(CompletionOptions {
            trigger_characters: Some(vec![".".into(), "(".into(), "'".into()]),
            ..Default::default()
        }),
        definition_provider: Some(DefinitionProvider::Bool(true)),
        hover_provider: Some(HoverProvider::Bool(true)),
        ..Default::default()
    }
}

impl Server<'_> {
    fn send(&self, message: impl Into<Message>) {
        // Sending fails only if the editor has gone, and then the message loop ends too.
        let _ = self.connection.sender.send(message.into());
    }

    /// Returns the root of the document's project, and the document's path from there.
    fn locate(&self, uri: &Uri) -> Option<(PathBuf, String)> {
        self.host.locate(&convert::path_of(uri)?)
    }

    fn handle_notification(&mut self, notification: &Notification) {
        let Some((uri, event)) = document_event(notification) else { return };
        let Some((root, file)) = self.locate(&uri) else { return };
        let path = root.join(&file);
        match event {
            DocumentEvent::Edited(text) if text.len() > MAX_FILE_BYTES => {
                Arc::make_mut(&mut self.documents).remove(&path);
                let is_pipeline = self.host.is_pipeline(&root, &file, &text);
                self.publish(uri, if is_pipeline { vec![diagnostics::file_too_large()] } else { Vec::new() });
            }
            DocumentEvent::Edited(text) => {
                let text = text.trim_start_matches(BYTE_ORDER_MARK).into();
                Arc::make_mut(&mut self.documents).insert(path.clone(), Document { uri, text });
            }
            // The project is opened again, with its new settings, when it is next needed.
            DocumentEvent::Saved if file == pipewright_config::FILE_NAME => {
                self.workspaces.remove(&root);
            }
            // Files that the editor does not have open may have changed too.
            DocumentEvent::Saved => {
                for workspace in self.workspaces.values_mut() {
                    workspace.invalidate_all();
                }
            }
            DocumentEvent::Closed => {
                Arc::make_mut(&mut self.documents).remove(&path);
                self.publish(uri, Vec::new());
            }
        }
        for workspace in self.workspaces.values_mut() {
            workspace.invalidate_users_of(&path);
        }
        self.diagnostics_are_stale = true;
    }

    fn open_workspace(&mut self, root: &Path) {
        if !self.workspaces.contains_key(root)
            && let Some(workspace) = Workspace::open(root.into(), self.host, &self.documents)
        {
            self.workspaces.insert(root.into(), workspace);
        }
    }

    fn publish(&self, uri: Uri, diagnostics: Vec<lsp_types::Diagnostic>) {
        let method = LspNotificationMethod::TextDocumentPublishDiagnostics.to_string();
        self.send(Notification::new(method, PublishDiagnosticsParams { uri, version: None, diagnostics }));
    }

    /// Publishes the diagnostics of every open document that is a pipeline or is used by one.
    fn publish_all(&mut self) {
        let open_files: Vec<_> = self.documents.keys().filter_map(|path| self.host.locate(path)).collect();
        for (root, file) in open_files {
            self.open_workspace(&root);
            let Some(workspace) = self.workspaces.get_mut(&root) else { continue };
            let Some(document) = self.documents.get(&root.join(&file)) else { continue };
            if !workspace.is_pipeline_source(&file, &document.text, self.host) {
                continue;
            }
            let found = workspace.diagnostics(&file, self.host, &self.documents);
            let overlay = workspace.overlay(&self.documents);
            let converted = found.iter().map(|diagnostic| diagnostics::for_file(diagnostic, &file, &overlay)).collect();
            self.publish(document.uri.clone(), converted);
        }
    }

    fn handle_request(&mut self, request: Request) {
        let id = request.id.clone();
        let response = match LspRequestMethod::from(request.method.as_str()) {
            LspRequestMethod::TextDocumentCompletion => {
                Response::new_ok(id, self.answer(&request, requests::completion))
            }
            LspRequestMethod::TextDocumentDefinition => {
                Response::new_ok(id, self.answer(&request, requests::definition))
            }
            LspRequestMethod::TextDocumentHover => Response::new_ok(id, self.answer(&request, requests::hover)),
            _ => {
                let message = format!("`{}` is not supported", request.method);
                Response::new_err(id, ErrorCode::MethodNotFound as i32, message)
            }
        };
        self.send(response);
    }

    /// Runs `handler` at the position that the request names.
    ///
    /// Returns `None`, which is sent as a null result, if the request is malformed or its file is part of no pipeline.
    fn answer<T>(&mut self, request: &Request, handler: fn(Query<'_>) -> Option<T>) -> Option<T> {
        let params = TextDocumentPositionParams::deserialize(&request.params).ok()?;
        let (root, file) = self.locate(&params.text_document.uri)?;
        self.open_workspace(&root);
        let workspace = self.workspaces.get(&root)?;
        let overlay = workspace.overlay(&self.documents);
        let loader: Arc<dyn Loader> = overlay.clone();
        let source = loader.read(None, &file).ok()?;
        if !workspace.is_pipeline_source(&file, source.text(), self.host) {
            return None;
        }
        let pipelines = workspace.pipelines(&file);
        let cursor = Cursor {
            request: workspace.request(&file, &loader),
            source: &source,
            offset: convert::offset(source.text(), params.position)?,
            pipelines: &pipelines,
        };
        let editor = self.host.dialect(&file, source.text()).editor();
        handler(Query { editor, cursor, overlay: &overlay })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    #[test]
    fn the_capabilities_hold_nothing_but_what_the_server_does() {
        let expected = json!({
            "textDocumentSync": {"openClose": true, "change": 1, "save": true},
            "completionProvider": {"triggerCharacters": [".", "(", "'"]},
            "definitionProvider": true,
            "hoverProvider": true,
        });
        assert_eq!(serde_json::to_value(super::capabilities()).unwrap(), expected);
    }
}
