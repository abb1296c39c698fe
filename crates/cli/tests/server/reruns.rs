//! The ways of running a run again.

use pipewright_testkit::json;

use crate::site::{Site, WAIT_FOR_GATE};
use crate::{jenkins_repository, repository};

const FLAKY_JOBS: &str = r#"
jobs:
- job: Steady
  steps: [bash: echo steady >> ~/ran]
- job: Tests
  steps:
  - bash: |
      echo tests >> ~/ran
      [ -e ~/gate ] || result="<failure message='flaked'/>"
      echo "<testsuite><testcase name='t'>$result</testcase></testsuite>" > TEST-a.xml
  - {publish: TEST-a.xml, artifact: results}
  - {task: PublishTestResults@2, inputs: {failTaskOnFailedTests: true}}
- job: Service
  steps:
  - bash: nohup sleep 600 >/dev/null 2>&1 & echo $! > pid
  - bash: kill -0 $(cat pid) && test -e ~/gate
"#;

fn steps_run(site: &Site) -> Vec<String> {
    let text = std::fs::read_to_string(site.repository.home().join("ran")).unwrap();
    let mut lines: Vec<String> = text.lines().map(Into::into).collect();
    lines.sort();
    lines
}

#[test]
fn failed_jobs_run_whole_while_the_api_still_goes_on_from_the_step() {
    let site = Site::serving(repository(FLAKY_JOBS), json!({}));
    site.ends_as(site.run_by_hand("app"), "failed");
    site.open_gate();
    site.api("POST", "runs/1/rerun", json!({"only_failed": true})).is(201);
    site.ends_as(2, "failed");
    assert_eq!(steps_run(&site), ["steady", "tests"]);

    let admin = site.as_admin();
    admin.post("/runs/2", "action=jobs").is(303);
    site.ends_as(3, "succeeded");
    assert_eq!(steps_run(&site), ["steady", "tests", "tests"]);
    site.get("runs/3/artifacts/results/TEST-a.xml").is(200).never_says("flaked");
    admin.get("/runs/2").words().says("Continued from the failed steps of #1 by admin").says("Run again as app #3");
    admin.post("/runs/1", "action=again").is(303);
    admin.get("/runs/4").words().says("Run again, after #1, by admin");
}

#[test]
fn a_failed_jenkins_stage_runs_whole_on_the_files_of_the_stages_before_it() {
    let groovy = "
        node {
          stage('Build') { sh 'echo build >> ~/ran; touch built' }
          stage('Test') {
            parallel(
              steady: { sh 'echo steady >> ~/ran' },
              flaky: { sh 'echo prepare >> ~/ran; test -e built'; sh 'test -e ~/gate' })
          }
          stage('Deploy') { sh 'echo deploy >> ~/ran' }
        }";
    let site = Site::serving(jenkins_repository(groovy), json!({"pipelines": ["Jenkinsfile"]}));
    site.ends_as(1, "failed");
    site.open_gate();
    site.api("POST", "runs/1/rerun", json!({"only_failed": true, "whole_jobs": true})).is(201);
    site.ends_as(2, "succeeded");
    assert_eq!(steps_run(&site), ["build", "deploy", "prepare", "prepare", "steady"]);
}

#[test]
fn a_run_that_a_restart_interrupted_goes_on_with_the_jobs_that_are_left() {
    let slow = format!("echo waiting; {WAIT_FOR_GATE}");
    let jobs = json!([
        {"job": "Quick", "steps": [{"bash": "echo quick >> ~/ran"}]},
        {"job": "Slow", "dependsOn": "Quick", "steps": [{"bash": slow}]},
    ]);
    let mut site = Site::serving(repository(&format!("jobs: {jobs}")), json!({}));
    site.wait_for_output(site.run_by_hand("app"), "waiting");
    site.restart();
    site.ends_as(1, "interrupted");
    site.open_gate();

    let admin = site.as_admin();
    admin.get("/runs/1").says("Re-run failed jobs");
    admin.post("/runs/1", "action=jobs").is(303);
    site.ends_as(2, "succeeded");
    admin.get("/runs/2").says("reused from run 1");
    assert_eq!(steps_run(&site), ["quick"]);
}
