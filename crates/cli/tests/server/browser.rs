//! The pages in Chromium, driven over WebDriver.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use pipewright_testkit::{Value, json, wait_until};

use crate::repository;
use crate::site::{Process, Site, send};

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --no-proxy-server";

struct Browser {
    address: String,
    _driver: Process,
}

impl Browser {
    fn start(site: &Site) -> Self {
        let mut command = site.repository.program("chromedriver");
        let mut driver =
            Process(command.arg("--port=0").stdout(Stdio::piped()).spawn().expect("chromedriver on the PATH"));
        let mut lines = BufReader::new(driver.0.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port =
            lines.find_map(|line| Some(line.split_once("successfully on port ")?.1.trim_end_matches('.').to_string()));
        std::thread::spawn(move || lines.count());
        let flags = FLAGS.split_whitespace().chain(pipewright_backend::survey::is_root().then_some("--no-sandbox"));
        let options =
            json!({"args": flags.collect::<Vec<_>>(), "prefs": {"download.default_directory": site.repository.root()}});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}, "timeouts": {"implicit": 60_000}});
        let mut browser = Self { address: format!("http://127.0.0.1:{}/session", port.unwrap()), _driver: driver };
        let started = browser.order("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.address += &format!("/{}", started["sessionId"].as_str().unwrap());
        browser
    }

    fn order(&self, path: &str, body: Value) -> Value {
        send("POST", &format!("{}{path}", self.address), &[], &body.to_string()).is(200).json()["value"].take()
    }

    fn act_on(&self, selector: &str, action: &str, body: Value) {
        let element = self.order("/element", json!({"using": "css selector", "value": selector}));
        let id = element.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.order(&format!("/element/{id}/{action}"), body);
    }

    fn type_in(&self, selector: &str, text: &str) {
        self.act_on(selector, "value", json!({"text": text}));
    }

    fn evaluate(&self, script: &str, argument: &str) -> Value {
        self.order("/execute/sync", json!({"script": script, "args": [argument]}))
    }

    /// In one move, since a live page may replace the element between finding it and clicking it.
    fn click(&self, selector: &str) {
        let script = "const it = document.querySelector(arguments[0]); it?.click(); return !!it";
        wait_until(&format!("there is a {selector}"), || self.evaluate(script, selector) == true);
    }

    fn wait_until_shown(&self, text: &str, shown: bool) {
        let script = "return document.body.innerText.includes(arguments[0])";
        wait_until(&format!("{text:?} being shown is {shown}"), || self.evaluate(script, text) == shown);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        send("DELETE", &self.address, &[], "");
    }
}

const PIPELINE: &str = "
parameters: [{name: word, default: ''}]
steps:
- bash: |
    printf '##[group]Setting up\\nhidden detail\\n##[endgroup]\\nfirst ${{ parameters.word }}\\n'
    for n in {1..1200}; do [ -e ~/gate ] && break; sleep 0.1; done
    echo 'second <b>line'; echo content > result.txt
- {publish: result.txt, artifact: drop}";

#[test]
#[ignore = "needs Chromium and its driver"]
fn a_user_signs_in_starts_a_run_watches_its_log_and_downloads_its_artifact_needs_chromium() {
    let site = Site::serving(repository(PIPELINE), json!({}));
    let browser = Browser::start(&site);
    browser.order("/url", json!({"url": format!("{}/projects/app", site.url)}));
    browser.type_in("[name=name]", "admin");
    browser.type_in("[name=password]", &format!("{}\n", site.password));
    browser.click("a[href$='/start']");
    browser.type_in("[name='parameter.word']", "hello\n");
    browser.click("a.row[href$='/logs/2']");
    browser.wait_until_shown("first hello", true);
    browser.click(".group > button");
    browser.wait_until_shown("hidden detail", false);
    site.open_gate();
    browser.wait_until_shown("second <b>line", true);
    browser.wait_until_shown("succeeded", true);
    browser.click("h1 a[href='/runs/1']");
    browser.click("#artifacts a");
    browser.click("td a");
    let downloaded = || std::fs::read_to_string(site.repository.root().join("result.txt")).unwrap_or_default();
    wait_until("the file is downloaded", || downloaded() == "content\n");

    site.repository.pipewright(&["run", "--param", "word=again"]).code(0);
    let report = site.repository.pipewright(&["report"]).code(0).stdout;
    browser.order("/url", json!({"url": format!("file://{}", report.trim_end())}));
    browser.type_in("#search", "SECOND <b>");
    browser.wait_until_shown("second <b>line", true);
    browser.wait_until_shown("first again", false);
    let complaints = browser.order("/se/log", json!({"type": "browser"}));
    let mut complaints = complaints.as_array().unwrap().iter();
    assert_eq!(complaints.find(|entry| !entry["message"].as_str().unwrap().contains("favicon")), None);
}
