//! A machine that is lost. A step that kills its worker loses it on any back end.

use pipewright_testkit::{Output, Project, json};

use crate::common::{jenkinsfile, pipeline, ssh_host};

/// Loses the machine the first time only.
const LOSE_ONCE: &str = "if mkdir \"$ONCE\"; then kill -9 $PPID; sleep 600; fi";

fn run(project: &Project, backend: &str) -> Output {
    let once = project.scratch().join("once");
    let _ = std::fs::remove_dir(&once);
    project.run(&["--backend", backend, "--env", &format!("ONCE={}", once.display())])
}

fn faults(output: &Output, kind: &str) -> Vec<bool> {
    output.events(kind).iter().map(|event| event["infrastructure_fault"].as_bool().unwrap()).collect()
}

fn an_azure_job_fails_by_a_fault_or_starts_again(backend: &str) {
    let project = pipeline(
        &json!({"steps": [
            {"publish": "azure-pipelines.yml", "artifact": "early"},
            {"bash": format!("echo @@ attempt $(System.JobAttempt); {LOSE_ONCE}"), "continueOnError": true},
            {"bash": "echo @@ tidy", "condition": "always()"},
        ]})
        .to_string(),
    );
    let lost = run(&project, backend).code(1).stderr_has("Run 1: failed by an infrastructure fault");
    assert_eq!([faults(&lost, "job_finished"), faults(&lost, "run_finished")], [[true], [true]]);
    lost.stdout_has("its machine is lost");
    project.pipewright(&["runs", "1"]).stdout_has("Infrastructure faults");

    let project = project.user_settings("machines.fault-retries = 1");
    let retried = run(&project, backend).code(0).stdout_has("retry 1 of 1");
    assert!(retried.prints().ends_with(&["attempt 2".into(), "tidy".into()]), "{}", retried.all());
    assert_eq!(faults(&retried, "job_finished"), [false]);
}

#[test]
fn an_azure_job_here_fails_by_a_fault_or_starts_again() {
    an_azure_job_fails_by_a_fault_or_starts_again("host");
}

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_an_azure_job_fails_by_a_fault_or_starts_again() {
    an_azure_job_fails_by_a_fault_or_starts_again(&format!("ssh:{}", ssh_host()));
}

#[test]
fn a_build_that_has_failed_by_itself_is_no_fault_and_does_not_start_again() {
    let steps = json!({"steps": [{"bash": "echo @@ built; exit 1"}, {"bash": LOSE_ONCE, "condition": "always()"}]});
    let output = run(&pipeline(&steps.to_string()).user_settings("machines.fault-retries = 1"), "host").code(1);
    assert_eq!((output.prints(), faults(&output, "run_finished")), (vec!["built".into()], vec![false]));
}

#[test]
fn a_machine_that_cannot_be_reached_is_a_fault() {
    let project = pipeline("steps: [bash: 'true']").file("../bin/ssh", "#!/bin/sh\necho 'No route' >&2; exit 255");
    let path = format!("{}:{}", project.scratch().join("bin").display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", path).user_settings("machines.fault-retries = 1");
    let output = run(&project, "ssh:127.0.0.1").code(1).stdout_has("No route; the job starts again");
    assert_eq!(faults(&output, "job_finished"), [true]);
}

#[test]
fn a_jenkins_node_fails_by_a_fault_or_starts_again() {
    let project = jenkinsfile(&format!("node {{ stage('Build') {{ sh '{LOSE_ONCE}'; echo '@@ built' }} }}"));
    let lost = run(&project, "host").code(1).stderr_has("failed by an infrastructure fault");
    assert_eq!(faults(&lost, "job_finished"), [true, true]);
    assert_eq!(run(&project.user_settings("machines.fault-retries = 2"), "host").code(0).prints(), ["built"]);
}

#[test]
fn a_retry_with_conditions_is_for_a_lost_agent_alone_and_a_resumed_build_follows_it() {
    let project = jenkinsfile(&format!(
        "retry(count: 3, conditions: [agent()]) {{ node {{ checkout scm; sh '{LOSE_ONCE}'; sh 'echo @@ check; test -e fixed' }} }}"
    ));
    let output = run(&project, "host").code(1);
    assert_eq!((output.prints(), faults(&output, "run_finished")), (vec!["check".into()], vec![false]));
    project.write("fixed", "");
    assert_eq!(project.pipewright(&["resume", "--json"]).code(0).prints(), ["check"]);
}

#[test]
fn a_declarative_agent_has_its_retries() {
    let project = jenkinsfile(&format!(
        "pipeline {{ agent {{ node {{ label 'any'; retries 2 }} }}
           stages {{ stage('Build') {{ steps {{ sh '{LOSE_ONCE}'; echo '@@ built' }} }} }} }}"
    ));
    assert_eq!(run(&project, "host").code(0).prints(), ["built"]);
}
