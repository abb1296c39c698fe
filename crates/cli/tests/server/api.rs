use pipewright_testkit::json;

use crate::repository;
use crate::site::{Site, send};

#[test]
fn runs_come_in_pages_and_the_document_and_metrics_describe_them() {
    let site = Site::serving(repository("steps:\n- bash: echo"), json!({}));
    (0..3).for_each(|_| drop(site.ends_as(site.run_by_hand("app"), "succeeded")));
    let first = site.get("runs?project=app&branch=main&limit=2").json();
    assert_eq!([&first["items"][0]["id"], &first["items"][1]["id"], &first["next"]], [3, 2, 2]);
    let last = site.get("runs?limit=2&before=2").json();
    assert!(last["items"][0]["id"] == 1 && last["next"].is_null());
    assert_eq!(site.get("runs/1/events?offset=1&limit=2").json()["next"], 3);
    site.get("runs?limit=0").is(400);
    site.get("runs/x").is(404);
    site.api("POST", "pipelines/app/runs", json!({"brnach": "main"})).is(400).says("brnach");
    assert_eq!(site.get("openapi.json").json()["paths"]["/api/v1/runs/{run}"]["get"]["parameters"][0]["name"], "run");
    let metrics =
        send("GET", &format!("{}/metrics", site.url), &[("authorization", &format!("Bearer {}", site.token))], "");
    metrics
        .says("pipewright_runs_total{result=\"succeeded\"} 3\n")
        .says("pipewright_unfinished_runs{state=\"queued\"} 0\n");
}

#[test]
fn the_history_commands_work_on_a_server() {
    let yaml = "steps:\n- bash: sleep 1; mkdir out; echo made | tee out/a\n- {publish: out, artifact: drop}";
    let site = Site::serving(repository(yaml), json!({}));
    site.run_by_hand("app");
    site.client(&["logs", "--follow"]).code(0).says("made");
    site.client(&["runs", "--project", "app"]).code(0).says("succeeded");
    site.client(&["runs", "--project", "absent"]).code(2).says("no project `absent`");
    site.client(&["artifacts", "1", "-o", "../got"]).code(0).says("drop  1 file");
    assert_eq!(std::fs::read_to_string(site.repository.scratch().join("got/drop/a")).unwrap(), "made\n");
}
