//! What somebody who runs the server relies on: its log, its health and its limits on connections.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use pipewright_testkit::{json, wait_until};

use crate::repository;
use crate::site::Site;

#[test]
fn the_log_has_times_levels_projects_and_runs() {
    let site = Site::serving(repository("steps: [bash: exit 1]"), json!({}));
    site.api("PUT", "projects/gone", json!({"url": "/no/such/repository", "pipelines": [crate::FILE]})).is(200);
    site.ends_as(site.run_by_hand("app"), "failed");
    for line in [r"INFO run\{project=app run=1\}: ended state=failed", r"WARN sync\{project=gone\}: cannot look"] {
        let line = regex::Regex::new(&format!(r"(?m)^\d{{4}}-\S+T\S+Z +{line}")).unwrap();
        wait_until("the line is logged", || line.is_match(&site.server_log()));
    }
}

#[test]
fn health_fails_while_the_queue_and_the_triggers_do_not_move() {
    let site = Site::serving(repository("steps: [bash: echo]"), json!({}));
    site.health().is(200);
    let rename = |from: &str, to: &str| {
        let statements =
            format!("ALTER TABLE runs{from} RENAME TO runs{to}; ALTER TABLE schedules{from} RENAME TO schedules{to}");
        site.database().execute_batch(&statements).unwrap();
    };
    rename("", "_away");
    for name in ["the queue loop has not moved", "the trigger loop has not moved"] {
        wait_until(name, || site.health().text.contains(name));
    }
    site.health().is(503);
    rename("_away", "");
    wait_until("the server is healthy again", || site.health().status == 200);
}

#[test]
fn connections_past_the_limit_are_refused_and_slow_ones_are_closed() {
    let site = Site::start(repository("").file("../state/server/server.toml", "max-connections = 2"));
    let connect = |first_bytes: &str| {
        let mut stream = TcpStream::connect(site.url.trim_start_matches("http://")).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(first_bytes.as_bytes()).unwrap();
        stream
    };
    let slow = [connect(""), connect("GET /healthz HTTP/1.1\r\nhost: ")];
    site.health().is(503).says("its limit of 2 connections");
    for mut stream in slow {
        stream.read_to_end(&mut Vec::new()).expect("the server closes it");
    }
    wait_until("there is room again", || site.health().status == 200);
}
