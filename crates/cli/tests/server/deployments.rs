//! Manual stages, exclusive locks, and approvals that outlast a restart.

use pipewright_testkit::{json, wait_until};

use crate::site::{Site, WAIT_FOR_GATE};
use crate::{TWO_DEPLOYMENTS, jenkins_repository, repository};

const MANUAL: &str = "
stages:
- stage: build
  jobs: [{job: a, steps: [bash: echo built >> ~/ran; echo $(Build.BuildId) > out, {publish: out, artifact: drop}]}]
- stage: ship
  trigger: manual
  jobs: [{job: b, steps: [download: current, bash: echo shipped $(cat ../drop/out) as $(Build.BuildId) >> ~/ran]}]";

fn steps_run(site: &Site) -> String {
    std::fs::read_to_string(site.repository.home().join("ran")).unwrap_or_default()
}

#[test]
fn a_manual_stage_starts_by_hand_with_the_runs_artifacts() {
    let site = Site::serving(repository(MANUAL), json!({}));
    site.ends_as(site.run_by_hand("app"), "succeeded");
    assert_eq!(steps_run(&site), "built\n");
    site.post("runs/1/stages/build").is(404);
    let admin = site.as_admin();
    admin.get("/runs/1").says("Start ship");
    admin.post("/runs/1", "action=stage:ship").is(303);
    site.ends_as(2, "succeeded");
    assert_eq!(steps_run(&site), "built\nshipped 1 as 1\n");
    site.post("runs/1/stages/ship").is(409);
}

/// Starts three runs while the first holds the environment, and then lets them go.
fn three_deployments(lock_behavior: &str) -> Site {
    let script = format!("echo $(Build.BuildId) >> ~/ran; {WAIT_FOR_GATE}");
    let job = json!({"deployment": "a", "environment": "Live", "strategy": {"runOnce": {"deploy": {"steps": [{"bash": script}]}}}});
    let yaml = format!("lockBehavior: {lock_behavior}\njobs: [{job}]");
    let site = Site::configured(repository(&yaml), "parallel-runs = 3", crate::site::ANY_PORT);
    site.define("app", json!({"exclusive_environments": ["li*"]}));
    site.run_by_hand("app");
    wait_until("the first deploys", || steps_run(&site) == "1\n");
    for _ in 0..2 {
        let run = site.run_by_hand("app");
        wait_until("it waits", || site.get(&format!("runs/{run}/events")).text.contains("lock"));
    }
    site
}

#[test]
fn sequential_deployments_take_turns() {
    let site = three_deployments("sequential");
    assert_eq!(steps_run(&site), "1\n");
    site.open_gate();
    (1..=3).for_each(|run| drop(site.ends_as(run, "succeeded")));
    assert_eq!(steps_run(&site), "1\n2\n3\n");
}

#[test]
fn under_run_latest_a_waiting_deployment_gives_way_to_a_later_one() {
    let site = three_deployments("runLatest");
    site.ends_as(2, "canceled");
    site.open_gate();
    site.ends_as(3, "succeeded");
    assert_eq!(steps_run(&site), "1\n3\n");
}

fn approve(site: &Site, approval: &serde_json::Value) -> crate::site::Reply {
    site.api("POST", &format!("runs/1/approvals/{approval}"), json!({"approved": true}))
}

#[test]
fn a_run_that_only_waits_for_an_approval_survives_restarts() {
    let mut site = Site::serving(repository(TWO_DEPLOYMENTS), json!({"approvals": ["staging"]}));
    let before = site.wait_for_approvals(site.run_by_hand("app"), 2);
    approve(&site, &before[0]).is(204);
    wait_until("one deployment has ended", || {
        let events = site.get("runs/1/events").json()["items"].take();
        events.as_array().unwrap().iter().any(|event| event["type"] == "finished" && event["node"].as_u64() < Some(2))
    });
    for _ in 0..2 {
        site.restart();
        site.wait_for_approvals(1, 1);
        site.as_admin().wait_for("/runs/1", "succeeded");
    }
    assert_ne!(approve(&site, &before[1]).status, 204);
    approve(&site, &site.wait_for_approvals(1, 1)[0]).is(204);
    site.ends_as(1, "succeeded");
    let log = site.log(1);
    assert!(log.contains("deployed web") && log.contains("migrated"), "{log}");
    assert_eq!(site.runs().len(), 1);
}

#[test]
fn a_jenkins_input_survives_a_restart_with_its_workspace() {
    let groovy = "node { sh 'echo built >> ~/ran; touch built'; input 'Ship?'; sh 'test -e built' }";
    let mut site = Site::serving(jenkins_repository(groovy), json!({"pipelines": ["Jenkinsfile"]}));
    site.wait_for_approvals(1, 1);
    site.as_admin().wait_for("/runs/1", "Ship?");
    site.restart();
    approve(&site, &site.wait_for_approvals(1, 1)[0]).is(204);
    site.ends_as(1, "succeeded");
    assert_eq!(steps_run(&site), "built\n");
}
