use pipewright_testkit::{Value, json, wait_until};

use crate::repository;
use crate::site::{Site, gated};

fn with_one_slot(yaml: &str) -> Site {
    Site::serving(repository(yaml).file("../state/server/server.toml", "parallel-runs = 1"), json!({}))
}

#[test]
fn a_run_waits_for_a_slot_says_so_and_can_be_canceled_at_any_point() {
    let site = with_one_slot(&gated(""));
    let [first, second, third] = [(); 3].map(|()| site.run_by_hand("app"));
    site.wait_for_output(first, "waiting");
    site.as_admin().get(&format!("/runs/{third}")).says("with 1 ahead of it");
    for run in [second, first] {
        site.post(&format!("runs/{run}/cancel")).is(204);
        assert_eq!(site.ends_as(run, "canceled")["detail"], "canceled by admin");
    }
    site.open_gate();
    site.ends_as(third, "succeeded");
}

#[test]
fn a_pool_is_matched_by_demands_and_its_capacity_holds_over_runs() {
    let settings = "machines.pools.lab = { capacity = 1, capabilities.gpu = 'yes' }";
    let repository = repository(&gated("pool: {name: any, demands: [gpu -equals yes]}"));
    let site = Site::serving(
        repository.file("no.yml", gated("pool: {name: lab, demands: [fpga]}")).commit(),
        json!({
            "settings": settings, "pipelines": [crate::FILE, "no.yml"],
        }),
    );
    site.wait_for_output(site.run_by_hand("app"), "waiting");
    site.run_by_hand("app");
    wait_until("the job says why it waits", || {
        site.get("queue").text.contains("waiting for a free slot in the pool `lab`")
    });
    site.ends_as(site.run_by_hand("app-no"), "incomplete");
    site.open_gate();
    site.ends_as(2, "succeeded");
}

pub fn question(site: &Site, run: i64) -> String {
    let waiting = site.run_when(run, |run: &Value| run["approvals"][0].is_object());
    format!("runs/{run}/approvals/{}", waiting["approvals"][0]["id"])
}

#[test]
fn a_deployment_waits_for_its_approver_without_taking_a_slot() {
    let site = with_one_slot(
        "jobs:\n- deployment: ship\n  environment: Live\n  strategy: {runOnce: {deploy: {steps: [bash: echo shipped]}}}",
    );
    site.define("app", json!({"approvals": ["live=keeper"]}));
    site.admin(&["user", "add", "keeper", "run"]);
    let keeper = site.admin(&["token", "add", "keeper", "tests"]);
    let [first, second] = [(); 2].map(|()| question(&site, site.run_by_hand("app")));
    site.api("POST", &first, json!({"approved": true})).is(403).says("keeper");
    site.api_as(&keeper, "POST", &first, json!({"approved": false})).is(204);
    site.api_as(&keeper, "POST", &second, json!({"approved": true})).is(204);
    site.ends_as(1, "failed");
    site.ends_as(2, "succeeded");
    assert!(!site.log(1).contains("shipped") && site.log(2).contains("Approved by keeper"));
}

#[test]
fn a_manual_validation_can_need_somebody_else() {
    let inputs = "{instructions: Look first, allowApproversToApproveTheirOwnRuns: false}";
    let site = with_one_slot(&format!("pool: server\nsteps:\n- {{task: ManualValidation@1, inputs: {inputs}}}"));
    let address = format!("/{}", question(&site, site.run_by_hand("app")));
    site.as_admin().post(&address, "answer=approve").is(403);
    let other = site.sign_in("other", &site.admin(&["user", "add", "other", "run"]));
    other.get("/runs/1").says("Look first");
    other.post(&address, "answer=approve").is(303);
    site.ends_as(1, "succeeded");
    other.post(&address, "answer=approve").is(409);
}

#[test]
fn a_failed_run_goes_on_without_redoing_what_passed() {
    let site = with_one_slot(
        "jobs:\n- {job: a, steps: [bash: echo x >> ~/count]}\n- {job: b, dependsOn: a, steps: [bash: test -e ~/gate]}",
    );
    site.ends_as(site.run_by_hand("app"), "failed");
    site.open_gate();
    site.as_admin().post("/runs/1", "action=failed").is(303);
    site.ends_as(2, "succeeded");
    assert_eq!(std::fs::read_to_string(site.repository.home().join("count")).unwrap(), "x\n");
}
