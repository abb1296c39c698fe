use std::process::Stdio;

use pipewright_testkit::{Output, wait_until};

use crate::pipeline;

#[test]
fn ctrl_c_stops_the_step_and_runs_only_what_asks_for_it() {
    let project = pipeline(
        "
jobs:
- job: Long
  steps:
  - bash: touch $HOME/started; sleep 600
  - bash: echo @@ default
  - {bash: echo @@ either, condition: succeededOrFailed()}
  - {bash: echo @@ always $(Agent.JobStatus), condition: always()}
- {job: Next, dependsOn: Long, steps: [bash: echo @@ next]}
- {job: Tidy, dependsOn: Long, condition: canceled(), steps: [bash: echo @@ tidy]}
",
    );
    let child = project.command(&["run", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the step has started", || project.home().join("started").exists());
    assert!(project.program("bash").args(["-c", "kill -INT $0", &child.id().to_string()]).status().unwrap().success());
    let output = Output::from(child.wait_with_output().unwrap()).code(1);
    assert_eq!(output.prints(), ["always Canceled", "tidy"]);
    assert_eq!(output.jobs(), ["Long canceled", "Next canceled", "Tidy succeeded"]);
}

#[test]
fn a_missing_task_or_secret_is_announced_and_fails_only_when_reached() {
    let project = pipeline(
        "
steps:
- bash: echo @@ first
- {task: Teleport@4, condition: 'eq(variables.far, true)'}
- {bash: echo @@ last, env: {TOKEN: $(System.AccessToken)}}
",
    );
    let output = project.run(&[]).code(1).stderr_has("missing-task").stdout_has("--secret System.AccessToken");
    assert_eq!(output.prints(), ["first"]);
    assert_eq!(project.run(&["--secret", "System.AccessToken=abcdef"]).code(0).prints(), ["first", "last"]);
    project.run(&["--secret", "System.AccessToken=abcdef", "--var", "far=true"]).code(1);
}

#[test]
fn settings_replace_a_task_or_a_step() {
    let project = pipeline(
        "
variables: {city: Oslo}
steps:
- {task: acme.Teleport@4, inputs: {to: $(city)}}
- {bash: exit 1, displayName: Wipe the disk}
",
    );
    let settings = "tasks.Teleport.script = 'echo @@ to $INPUT_TO'\nsteps.'Wipe the disk' = 'skip'";
    assert_eq!(project.user_settings(settings).run(&[]).code(0).prints(), ["to Oslo"]);
}

#[test]
fn the_summary_points_at_the_failed_step_inside_its_template() {
    let project =
        pipeline("steps:\n- template: ci/test.yml").file("ci/test.yml", "steps:\n- bash: ':'\n- bash: exit 7\n");
    project.pipewright(&["run"]).code(1).stdout_has("ci/test.yml:3").stdout_has("code 7");
}

#[test]
fn an_invalid_pipeline_runs_nothing() {
    let project = pipeline("steps:\n- bash: touch $HOME/ran\n- bash: x\n  condition: suceeded()\n- scirpt: y");
    project.run(&[]).code(2).stderr_has("did you mean `succeeded`?").stderr_has("did you mean `script`?");
    assert!(!project.home().join("ran").exists());
}

#[test]
fn a_disabled_step_does_not_run_and_the_machines_environment_is_a_macro() {
    let project = pipeline("steps:\n- {bash: exit 1, enabled: no}\n- bash: echo '@@ $(COLOUR) $(colour)'");
    assert_eq!(project.run(&["--env", "COLOUR=teal"]).code(0).prints(), ["teal $(colour)"]);
}

#[test]
fn a_container_can_be_left_out_for_a_job_and_for_a_step() {
    let project = pipeline(
        "
resources:
  containers:
  - {container: builder, image: 'example/builder:1'}
container: builder
steps:
- {bash: echo @@ inside, target: builder}
- {bash: echo @@ outside, target: host}
",
    );
    assert_eq!(project.pipewright(&["plan", "--json"]).json()["jobs"][0]["container"], "example/builder:1");
    assert_eq!(project.run(&["--container", "builder=none"]).code(0).prints(), ["inside", "outside"]);
}
