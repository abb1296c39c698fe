//! A real Gitea, behind TLS with a private authority.

mod private_project;
mod sign_in;

use std::path::PathBuf;
use std::process::Command;

use pipewright_testkit::{Project, Value, json, wait_until};

use crate::certificates::{free_port, make_certificates, succeed};
use crate::forge::SECRET;
use crate::site::{Process, Site};

const PASSWORD: &str = "the-gitea-password";

struct Gitea {
    url: String,
    authority: PathBuf,
    token: String,
    _process: Process,
}

impl Gitea {
    fn start(project: &Project) -> Self {
        let folder = project.scratch().join("gitea");
        std::fs::create_dir(&folder).unwrap();
        make_certificates(project, &folder);
        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let place = folder.display();
        let settings = format!(
            "I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
            [server]
            PROTOCOL = https
            HTTP_ADDR = 127.0.0.1
            HTTP_PORT = {port}
            ROOT_URL = {url}/
            CERT_FILE = {place}/server.pem
            KEY_FILE = {place}/server.key
            LFS_START_SERVER = true
            DISABLE_SSH = true
            OFFLINE_MODE = true
            [log]
            LEVEL = Warn
            [database]
            DB_TYPE = sqlite3
            [security]
            INSTALL_LOCK = true
            [webhook]
            ALLOWED_HOST_LIST = loopback
            [cron.update_checker]
            ENABLED = false"
        );
        std::fs::write(folder.join("app.ini"), settings).unwrap();
        let gitea = |arguments: &str| {
            let mut command = project.program(std::env::var("GITEA").expect("the path of gitea in GITEA"));
            command
                .arg("--work-path")
                .arg(&folder)
                .arg("--config")
                .arg(folder.join("app.ini"))
                .args(arguments.split(' '));
            command.env("NO_PROXY", "*").env("no_proxy", "*");
            command
        };
        succeed(&mut gitea("migrate"));
        succeed(&mut gitea(&format!(
            "admin user create --admin --username team --email team@example.test --password {PASSWORD}"
        )));
        // A warning may come before the token.
        let output = succeed(&mut gitea("admin user generate-access-token --username team --scopes all --raw"));
        let token = output.lines().last().unwrap().into();
        let process = Process(gitea("web").spawn().unwrap());
        wait_until("Gitea listens", || std::net::TcpStream::connect(("127.0.0.1", port)).is_ok());
        Self { url, authority: folder.join("authority.pem"), token, _process: process }
    }

    fn curl(&self) -> Command {
        let mut curl = Command::new("curl");
        curl.args(["--silent", "--show-error", "--noproxy", "*", "--cacert"]).arg(&self.authority);
        curl
    }

    /// Gets a path of the API, or posts `body` to it.
    fn api(&self, path: &str, body: Option<Value>) -> Value {
        let mut curl = self.curl();
        curl.args(["--fail-with-body", "--header", &format!("Authorization: token {}", self.token)]);
        if let Some(body) = body {
            curl.args(["--json", &body.to_string()]);
        }
        serde_json::from_str(&succeed(curl.arg(format!("{}/api/v1/{path}", self.url)))).unwrap()
    }

    fn push(&self, project: &Project, name: &str, branch: &str) {
        let url = format!("{}/team/{name}.git", self.url.replace("://", &format!("://team:{PASSWORD}@")));
        let mut git = project.program("git");
        succeed(git.env("GIT_SSL_CAINFO", &self.authority).env("no_proxy", "*").args(["push", "-q", &url, branch]));
    }

    fn add_private_repository(&self, name: &str, project: &Project) {
        self.api("user/repos", Some(json!({"name": name, "private": true, "default_branch": "main"})));
        self.push(project, name, "main");
    }

    fn add_webhook(&self, site: &Site, event: &str) {
        let config = json!({"url": format!("{}/hooks/app", site.url), "content_type": "json", "secret": SECRET});
        let hook = json!({"type": "gitea", "active": true, "events": [event], "config": config});
        self.api("repos/team/app/hooks", Some(hook));
    }

    fn wait_for_success(&self, commit: &str, context: &str) {
        wait_until(&format!("{context} has passed"), || {
            let statuses = self.api(&format!("repos/team/app/statuses/{commit}"), None);
            statuses.as_array().unwrap().iter().any(|it| it["context"] == context && it["status"] == "success")
        });
    }
}
