//! What goes wrong with one run or project must not stop the server for the others.

use std::net::TcpListener;

use pipewright_testkit::{json, project, wait_until};

use crate::queue::question;
use crate::repository;
use crate::site::{Site, gated};

const ONE_SLOT: (&str, &str) = ("../state/server/server.toml", "parallel-runs = 1");

#[test]
fn runs_whose_records_cannot_be_read_are_ended_and_hold_up_no_other() {
    let mut site = Site::serving(repository(&gated("")).file(ONE_SLOT.0, ONE_SLOT.1), json!({}));
    let [bad_events, bad_request, bad_state, sound] = [(); 4].map(|()| site.run_by_hand("app"));
    site.wait_for_output(bad_events, "waiting");
    site.kill();
    let lock = std::fs::File::open(site.repository.state().join("server/runs/1/lock")).unwrap();
    lock.lock().and_then(|()| lock.unlock()).unwrap();
    let history = rusqlite::Connection::open(site.repository.state().join("server/history.sqlite")).unwrap();
    history.execute("UPDATE events SET event = '{}' WHERE position = 2", []).unwrap();
    site.database().execute("UPDATE runs SET request = 'lost' WHERE id = ?", [bad_request]).unwrap();
    site.database().execute("UPDATE runs SET state = 'lost' WHERE id = ?", [bad_state]).unwrap();
    site.open_gate();
    site.restart();

    site.ends_as(sound, "succeeded");
    let runs = site.runs();
    assert_eq!(
        Vec::from_iter(runs.iter().map(|run| &run["state"])),
        ["interrupted", "failed", "interrupted", "succeeded"]
    );
    assert!(runs[..3].iter().all(|run| run["detail"].as_str().unwrap().contains("damaged")), "{runs:#?}");
    site.post(&format!("runs/{bad_request}/rerun")).is(409);
    site.as_admin().get(&format!("/runs/{bad_events}")).is(200).says("cannot be shown");
}

#[test]
fn remotes_that_never_answer_do_not_stop_the_polling_of_other_projects() {
    let site = Site::serving(repository("steps: [bash: echo]"), json!({"poll_seconds": 1}));
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut held = Vec::new();
    for number in 0..12 {
        let url = format!("git://{}/{number}", silent.local_addr().unwrap());
        site.api("PUT", &format!("projects/silent{number}"), json!({"url": url, "pipelines": [crate::FILE]})).is(200);
    }
    silent.set_nonblocking(true).unwrap();
    wait_until("all twelve are being fetched", || {
        held.extend(silent.accept());
        held.len() == 12
    });
    let commit = site.commit("a", "Change");
    assert_eq!(site.ends_as(1, "succeeded")["revision"]["commit"], commit);
}

#[test]
fn a_run_that_waits_on_its_agent_takes_no_slot() {
    for wait in ["input 'Go?'", "lock('stage') { input 'Go?' }"] {
        let script = format!("pipeline {{ agent any; stages {{ stage('Ask') {{ steps {{ {wait} }} }} }} }}");
        let repository = project!().file("Jenkinsfile", script).file(crate::FILE, "steps: [bash: echo]").commit();
        let site =
            Site::serving(repository.file(ONE_SLOT.0, ONE_SLOT.1), json!({"pipelines": ["Jenkinsfile", crate::FILE]}));
        let first = question(&site, 1);
        site.get("queue").says("is waiting for approval");
        let second = site.run_by_hand("app");
        site.ends_as(site.run_by_hand("app-azure-pipelines"), "succeeded");
        site.api("POST", &first, json!({"approved": true})).is(204);
        site.api("POST", &question(&site, second), json!({"approved": true})).is(204);
        site.ends_as(second, "succeeded");
    }
}

#[test]
fn a_run_in_a_loop_of_slow_iterations_can_be_canceled() {
    let script = "def log = 'a line\\n' * 100000; while (!log.readLines().contains('ready')) { }";
    let site = Site::serving(project!().file("Jenkinsfile", script).commit(), json!({"pipelines": ["Jenkinsfile"]}));
    site.run_when(1, |run| run["state"] == "running");
    site.post("runs/1/cancel").is(204);
    site.ends_as(1, "canceled");
}

const YEARLY: &str = "schedules: [{cron: '0 3 1 1 *', always: true}]\nsteps: [bash: echo]";

/// The time of the only schedule, in milliseconds since 1970.
fn schedule_due(site: &Site) -> i64 {
    site.database().query_row("SELECT due FROM schedules", [], |row| row.get(0)).unwrap()
}

#[test]
fn times_that_a_wrong_clock_has_left_are_mended_at_the_start() {
    let mut site = Site::serving(repository(YEARLY), json!({}));
    let due = schedule_due(&site);
    site.kill();
    site.database().execute("UPDATE schedules SET due = due * 2", []).unwrap();
    site.restart();
    wait_until("the schedule has its time again", || schedule_due(&site) == due);
}

#[test]
#[ignore = "needs libfaketime"]
fn needs_faketime_polls_and_schedules_go_on_when_the_clock_is_set_back() {
    let library = format!("/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1", std::env::consts::ARCH);
    assert!(std::path::Path::new(&library).exists(), "there is no {library}");
    let repository = repository(YEARLY).file("../clock", "+0");
    let clock = repository.scratch().join("clock");
    let repository = repository.env("LD_PRELOAD", library).env("FAKETIME_TIMESTAMP_FILE", clock);
    let repository = repository.env("FAKETIME_NO_CACHE", "1").env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let site = Site::serving(repository, json!({"poll_seconds": 1}));
    let due = schedule_due(&site);
    site.repository.write("../clock", "-400d");
    wait_until("the schedule follows the clock", || schedule_due(&site) < due);
    site.commit("a", "Change");
    site.ends_as(1, "succeeded");
    assert!(site.server_log().contains("the clock was set back"));
}
