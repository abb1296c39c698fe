//! A running server, and clients for it.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use pipewright_testkit::{Project, Value, json, wait_until};
use ureq::http::{HeaderMap, Request};

pub const ANY_PORT: &str = "127.0.0.1:0";

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Reply {
    #[track_caller]
    pub fn is(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.text.contains(text), "{text:?} is not in\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(!self.text.contains(text), "{text:?} is in\n{}", self.text);
        self
    }

    /// The text of a page without its tags.
    pub fn words(self) -> Self {
        let pieces = self.text.split('<').map(|piece| piece.split_once('>').map_or(piece, |(_, text)| text));
        Self { text: pieces.collect(), ..self }
    }

    /// The hidden fields of the page's form for `action`, as a browser would send them.
    pub fn hidden_fields(&self, action: &str) -> String {
        let form = self.between(&format!("action=\"{action}\""), "</form>");
        let fields = form.split("<input type=\"hidden\" name=\"").skip(1).filter_map(|rest| rest.split_once("\">"));
        fields.map(|(field, _)| field.replace("\" value=\"", "=")).collect::<Vec<_>>().join("&")
    }

    /// The label that holds a field, with its errors.
    pub fn field(&self, name: &str) -> String {
        self.between(&format!(" name=\"{name}\""), "</label>")
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    /// What stands between two pieces of the text.
    pub fn between(&self, start: &str, end: &str) -> String {
        self.text.split_once(start).and_then(|(_, rest)| rest.split_once(end)).unwrap().0.into()
    }
}

pub fn send(method: &str, url: &str, headers: &[(&str, &str)], body: &str) -> Reply {
    let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false).max_redirects(0);
    let agent: ureq::Agent = config.timeout_global(Some(std::time::Duration::from_secs(120))).build().into();
    let request =
        headers.iter().fold(Request::builder().method(method).uri(url), |it, (name, value)| it.header(*name, *value));
    let response =
        if method == "GET" { agent.run(request.body(()).unwrap()) } else { agent.run(request.body(body).unwrap()) };
    let (parts, mut body) = response.unwrap().into_parts();
    let text = String::from_utf8_lossy(&body.with_config().limit(1 << 28).read_to_vec().unwrap()).into();
    Reply { status: parts.status.as_u16(), headers: parts.headers, text }
}

/// Ends with the test, however that ends.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

pub struct Site {
    process: Option<Process>,
    pub repository: Project,
    pub url: String,
    /// The first admin's.
    pub password: String,
    pub token: String,
    flags: Vec<String>,
}

impl Site {
    /// With jobs on the host, and no project yet.
    pub fn start(repository: Project) -> Self {
        Self::with_flags(repository, &["--backend", "host"])
    }

    pub fn with_flags(repository: Project, flags: &[&str]) -> Self {
        Self::launch(repository, &[&["--listen", ANY_PORT], flags].concat())
    }

    /// With this as its `server.toml`.
    pub fn configured(repository: Project, config: &str, address: &str) -> Self {
        let folder = repository.state().join("server");
        std::fs::create_dir_all(&folder).unwrap();
        std::fs::write(folder.join("server.toml"), config).unwrap();
        Self::launch(repository, &["--listen", address, "--backend", "host"])
    }

    fn launch(repository: Project, flags: &[&str]) -> Self {
        let (url, password, token) = Default::default();
        let flags = flags.iter().map(|flag| flag.to_string()).collect();
        let mut site = Self { process: None, repository, url, password, token, flags };
        site.restart();
        site.token = site.admin(&["token", "add", "admin", "tests"]);
        site
    }

    /// With the repository as the project `app`.
    pub fn serving(repository: Project, definition: Value) -> Self {
        let site = Self::start(repository);
        site.define("app", definition);
        site
    }

    /// As `kill -9` does.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        let mut command = self.repository.command(&["serve"]);
        command.args(&self.flags);
        let log = File::options().create(true).append(true).open(self.repository.scratch().join("server.log"));
        command.stderr(log.unwrap());
        let mut process =
            Process(command.env("NO_PROXY", "*").env("no_proxy", "*").stdout(Stdio::piped()).spawn().unwrap());
        let mut lines = BufReader::new(process.0.stdout.take().unwrap()).lines().map(Result::unwrap);
        self.url = lines.next().unwrap().strip_prefix("Listening on ").unwrap().into();
        if let Some((_, password)) = lines.next().unwrap().split_once("with the password ") {
            self.password = password.into();
        }
        self.process = Some(process);
    }

    /// What the server has written to stderr.
    pub fn server_log(&self) -> String {
        std::fs::read_to_string(self.repository.scratch().join("server.log")).unwrap()
    }

    pub fn health(&self) -> Reply {
        send("GET", &format!("{}/healthz", self.url), &[], "")
    }

    pub fn admin(&self, arguments: &[&str]) -> String {
        self.repository.pipewright(&[&["admin"], arguments].concat()).code(0).stdout.trim_end().into()
    }

    pub fn database(&self) -> rusqlite::Connection {
        rusqlite::Connection::open(self.repository.state().join("server/server.sqlite")).unwrap()
    }

    /// Adds or changes a project, and waits until the server has looked at its repository.
    pub fn define(&self, name: &str, mut definition: Value) {
        let usual =
            [("url", json!(self.repository.root())), ("pipelines", json!([crate::FILE])), ("poll_seconds", json!(0))];
        usual.into_iter().for_each(|(key, value)| _ = definition.as_object_mut().unwrap().entry(key).or_insert(value));
        self.api("PUT", &format!("projects/{name}"), definition).is(200);
        self.wait_for_none("pipelines WHERE name IS NOT NULL AND NOT discovered");
    }

    pub fn wait_for_none(&self, rows: &str) {
        let database = self.database();
        let query = format!("SELECT 1 FROM {rows}");
        wait_until(&format!("there are no {rows}"), || !database.prepare(&query).unwrap().exists([]).unwrap());
    }

    pub fn api_as(&self, token: &str, method: &str, path: &str, body: Value) -> Reply {
        send(
            method,
            &format!("{}/api/v1/{path}", self.url),
            &[("authorization", &format!("Bearer {token}"))],
            &body.to_string(),
        )
    }

    pub fn api(&self, method: &str, path: &str, body: Value) -> Reply {
        self.api_as(&self.token, method, path, body)
    }

    pub fn get(&self, path: &str) -> Reply {
        self.api("GET", path, json!({}))
    }

    pub fn post(&self, path: &str) -> Reply {
        self.api("POST", path, json!({}))
    }

    pub fn run_by_hand(&self, pipeline: &str) -> i64 {
        self.post(&format!("pipelines/{pipeline}/runs")).is(201).json()["id"].as_i64().unwrap()
    }

    /// Oldest first.
    pub fn runs(&self) -> Vec<Value> {
        self.get("runs?limit=500").json()["items"].as_array().unwrap().iter().rev().cloned().collect()
    }

    /// `REF REASON` for each run.
    pub fn causes(&self) -> Vec<String> {
        let text = |run: &Value, field: &str| run["revision"][field].as_str().unwrap().to_string();
        self.runs().iter().map(|run| format!("{} {}", text(run, "reference"), text(run, "reason"))).collect()
    }

    pub fn run_when(&self, id: i64, reached: impl Fn(&Value) -> bool) -> Value {
        let run = || self.get(&format!("runs/{id}")).json();
        wait_until(&format!("run {id} gets there"), || reached(&run()));
        run()
    }

    #[track_caller]
    pub fn ends_as(&self, id: i64, state: &str) -> Value {
        let run = self.run_when(id, |run| run["finished"].is_i64());
        assert_eq!(run["state"], state, "{run:#}\n{}\n{}", self.log(id), self.get(&format!("runs/{id}/events")).text);
        run
    }

    /// Waits until the run asks for so many approvals, and gives their ids.
    pub fn wait_for_approvals(&self, id: i64, count: usize) -> Vec<Value> {
        let run = self.run_when(id, |run| run["approvals"].as_array().unwrap().len() == count);
        run["approvals"].as_array().unwrap().iter().map(|approval| approval["id"].clone()).collect()
    }

    /// All that a run has printed, as `logs --server` shows it.
    pub fn log(&self, id: i64) -> String {
        self.client(&["logs", &id.to_string()]).stdout
    }

    pub fn client(&self, arguments: &[&str]) -> pipewright_testkit::Output {
        self.client_in(&self.repository, &self.token, arguments)
    }

    pub fn client_in(&self, project: &Project, token: &str, arguments: &[&str]) -> pipewright_testkit::Output {
        let mut command = project.command(&[arguments, &["--server", &self.url]].concat());
        command.env("PIPEWRIGHT_TOKEN", token).env("NO_PROXY", "*").env("no_proxy", "*").output().unwrap().into()
    }

    pub fn wait_for_output(&self, id: i64, text: &str) {
        wait_until(&format!("run {id} prints {text}"), || self.log(id).contains(text));
    }

    /// Commits a change to a file on the current branch, and gives the commit.
    pub fn commit(&self, path: &str, message: &str) -> String {
        let earlier = std::fs::read_to_string(self.repository.root().join(path)).unwrap_or_default();
        self.repository.write(path, earlier + "#\n");
        self.repository.git(&["add", "-A"]);
        self.repository.git(&["commit", "-qm", message]);
        self.repository.git(&["rev-parse", "HEAD"])
    }

    /// Lets every step that waits with [`gated`] go on.
    pub fn open_gate(&self) {
        self.repository.write("../home/gate", "");
    }

    pub fn try_sign_in(&self, name: &str, password: &str) -> Reply {
        send("POST", &format!("{}/sign-in", self.url), &[], &format!("name={name}&password={password}"))
    }

    pub fn sign_in(&self, name: &str, password: &str) -> Visitor {
        let cookie = self.try_sign_in(name, password).is(303).header("set-cookie").split(';').next().unwrap().into();
        let mut visitor = Visitor { url: self.url.clone(), cookie, form_token: String::new() };
        visitor.form_token = visitor.get("/account").between("name=\"csrf\" value=\"", "\"");
        visitor
    }

    pub fn as_admin(&self) -> Visitor {
        self.sign_in("admin", &self.password)
    }
}

/// A script that succeeds once the test calls [`Site::open_gate`], and fails after two minutes.
pub const WAIT_FOR_GATE: &str = "for n in {1..1200}; do [ -e ~/gate ] && exit; sleep 0.1; done; exit 1";

/// A pipeline that prints `waiting`, and ends when the test lets it.
pub fn gated(head: &str) -> String {
    format!("{head}\nsteps:\n- bash: echo waiting; {WAIT_FOR_GATE}\n")
}

/// A browser without scripts.
pub struct Visitor {
    url: String,
    pub cookie: String,
    pub form_token: String,
}

impl Visitor {
    pub fn get(&self, path: &str) -> Reply {
        send("GET", &format!("{}{path}", self.url), &[("cookie", &self.cookie)], "")
    }

    /// Gets a page as soon as its words have this text.
    pub fn wait_for(&self, path: &str, text: &str) -> Reply {
        wait_until(&format!("{path} says {text:?}"), || self.get(path).words().text.contains(text));
        self.get(path)
    }

    pub fn post(&self, path: &str, fields: &str) -> Reply {
        send(
            "POST",
            &format!("{}{path}", self.url),
            &[("cookie", &self.cookie)],
            &format!("csrf={}&{fields}", self.form_token),
        )
    }
}
