//! An editor, as far as the protocol goes.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Stdio};

use pipewright_testkit::{Project, Value, json};

/// Where the cursor is in a text.
const CURSOR: char = '§';

pub struct Client {
    pub project: Project,
    server: Child,
    answers: BufReader<ChildStdout>,
    published: serde_json::Map<String, Value>,
}

impl Client {
    pub fn start(project: Project) -> Self {
        let mut server = project.command(&["lsp"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let answers = BufReader::new(server.stdout.take().unwrap());
        let mut client = Self { project, server, answers, published: Default::default() };
        assert_eq!(client.request("initialize", json!({"capabilities": {}}))["capabilities"]["hoverProvider"], true);
        client.send(json!({"method": "initialized", "params": {}}));
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let text = message.to_string();
        write!(self.server.stdin.as_ref().unwrap(), "Content-Length: {}\r\n\r\n{text}", text.len()).unwrap();
    }

    fn receive(&mut self) -> Value {
        let mut header = String::new();
        while !header.ends_with("\r\n\r\n") {
            assert!(self.answers.read_line(&mut header).unwrap() > 0, "the server has ended");
        }
        let mut body = vec![0; header.trim().rsplit(' ').next().unwrap().parse().unwrap()];
        self.answers.read_exact(&mut body).unwrap();
        let message: Value = serde_json::from_slice(&body).unwrap();
        if let Some(uri) = message["params"]["uri"].as_str() {
            self.published.insert(uri.into(), message["params"]["diagnostics"].clone());
        }
        message
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({"id": 1, "method": method, "params": params}));
        std::iter::repeat_with(|| self.receive()).find(|message| message["id"] == 1).unwrap()["result"].clone()
    }

    fn uri(&self, file: &str) -> String {
        format!("file://{}/{file}", self.project.root().display())
    }

    /// Changes the text in the editor, and not on disk.
    pub fn edit(&mut self, file: &str, text: &str) {
        let params = json!({"textDocument": {"uri": self.uri(file)}, "contentChanges": [{"text": text}]});
        self.send(json!({"method": "textDocument/didChange", "params": params}));
    }

    /// `LINE: MESSAGE` for each of a file's diagnostics, once all edits so far are checked.
    pub fn diagnostics(&mut self, file: &str) -> Vec<String> {
        // They are published when the server falls idle, which it has done by the second of these.
        (0..2).for_each(|_| drop(self.request("workspace/symbol", json!({}))));
        let published = self.published.get(&self.uri(file)).and_then(Value::as_array);
        let line = |it: &Value| {
            format!("{}: {}", it["range"]["start"]["line"].as_u64().unwrap() + 1, it["message"].as_str().unwrap())
        };
        published.into_iter().flatten().map(line).collect()
    }

    fn ask(&mut self, question: &str, file: &str, text: &str) -> Value {
        let before = text.split(CURSOR).next().unwrap();
        let character = before.rsplit('\n').next().unwrap().encode_utf16().count();
        self.edit(file, &text.replace(CURSOR, ""));
        let position = json!({"line": before.matches('\n').count(), "character": character});
        self.request(
            &format!("textDocument/{question}"),
            json!({"textDocument": {"uri": self.uri(file)}, "position": position}),
        )
    }

    pub fn complete(&mut self, file: &str, text: &str) -> Vec<String> {
        let items = self.ask("completion", file, text);
        items.as_array().into_iter().flatten().map(|item| item["label"].as_str().unwrap().into()).collect()
    }

    /// `FILE:LINE` of the first definition.
    pub fn define(&mut self, file: &str, text: &str) -> String {
        let place = &self.ask("definition", file, text)[0];
        let name = place["uri"].as_str().unwrap_or_default().rsplit('/').next().unwrap();
        format!("{name}:{}", place["range"]["start"]["line"].as_u64().map_or(0, |line| line + 1))
    }

    pub fn hover(&mut self, file: &str, text: &str) -> String {
        self.ask("hover", file, text)["contents"]["value"].as_str().unwrap_or_default().into()
    }

    /// Asks every question at every place of every beginning of `text`, as if it were being typed.
    pub fn type_out(&mut self, file: &str, text: &str) {
        for (at, _) in text.char_indices() {
            for text in [format!("{}{CURSOR}", &text[..at]), format!("{}{CURSOR}{}", &text[..at], &text[at..])] {
                ["completion", "definition", "hover"].iter().for_each(|question| drop(self.ask(question, file, &text)));
            }
        }
    }

    pub fn stop(mut self) {
        self.request("shutdown", Value::Null);
        self.send(json!({"method": "exit"}));
        assert!(self.server.wait().unwrap().success());
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        // The server ends with its input.
        drop(self.server.stdin.take());
        let _ = std::io::copy(&mut self.answers, &mut std::io::sink());
        let _ = self.server.wait();
    }
}
