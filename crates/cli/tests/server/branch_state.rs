//! The badge and the home page tell of a branch's newest commit, whichever run came last.

use pipewright_testkit::{json, project};

use crate::forge::{hooked, push};
use crate::repository;
use crate::site::Site;

const BREAKABLE: &str = "steps: [bash: test ! -e broken]";

#[track_caller]
fn assert_main_shows(site: &Site, run: i64, state: &str) {
    let admin = site.as_admin();
    admin.get("/pipelines/app/badge.svg").says(&format!("build: {state}"));
    admin.get("/").says(&format!("href=\"/runs/{run}\""));
}

#[test]
fn neither_a_late_webhook_nor_a_rerun_hides_that_the_head_fails() {
    let site = Site::serving(repository(BREAKABLE), hooked("github"));
    let first = site.repository.git(&["rev-parse", "HEAD"]);
    let older = site.commit("harmless", "Older");
    site.push("broken", "Break it");
    site.ends_as(1, "failed");
    assert_main_shows(&site, 1, "failed");

    site.announce("github", true, &push("refs/heads/main", &first, &older));
    site.ends_as(2, "succeeded");
    assert_main_shows(&site, 1, "failed");

    site.push("notes", "Not built [skip ci]");
    site.post("runs/2/rerun").is(201);
    site.ends_as(3, "succeeded");
    assert_main_shows(&site, 1, "failed");

    site.repository.git(&["reset", "-q", "--hard", &older]);
    site.announce("github", true, &push("refs/heads/main", crate::forge::NO_COMMIT, &older));
    site.wait_for_none(&format!("branches WHERE commit_id != '{older}'"));
    assert_main_shows(&site, 3, "succeeded");
}

#[test]
fn a_late_webhook_does_not_cancel_the_run_of_the_head() {
    let script = "properties([disableConcurrentBuilds(abortPrevious: true)]); input 'Go?'";
    let mut definition = hooked("github");
    definition["pipelines"] = json!(["Jenkinsfile"]);
    let site = Site::serving(project!().file("Jenkinsfile", script).commit(), definition);
    crate::queue::question(&site, 1);
    let first = site.repository.git(&["rev-parse", "HEAD"]);
    let older = site.commit("a", "Older");
    site.push("a", "Head");
    let question = crate::queue::question(&site, 2);
    site.announce("github", true, &push("refs/heads/main", &first, &older));
    site.api("POST", &question, json!({"approved": true})).is(204);
    site.ends_as(2, "succeeded");
    assert_eq!(site.runs().len(), 2);
}
