//! How far `resume` goes back after an edit.

use pipewright_testkit::{Project, json};

use crate::{artifacts_of, pipeline, resume, step};

#[test]
fn it_goes_back_only_as_far_as_the_files_require() {
    let project = pipeline(json!({"steps": [
        step("prepare", "mkdir deps"),
        step("lint", "cat style.txt"),
        step("test", "sh test.sh"),
    ]}));
    let project = project.file("style.txt", "1").file("test.sh", "false").commit();
    project.run(&[]).code(1);
    // Neither of the last two steps has changed a file, so the workspace is as it was before them.
    project.write("style.txt", "2");
    assert_eq!(resume(&project, &[]).code(1).prints(), ["lint", "test"]);
    project.write("test.sh", "mkdir build; false");
    assert_eq!(resume(&project, &[]).code(1).prints(), ["test"]);
    project.write("test.sh", "mkdir build");
    assert_eq!(resume(&project, &[]).code(0).prints(), ["prepare", "lint", "test"]);
}

#[test]
fn what_a_failed_attempt_read_still_counts_after_a_second_one_has_built_on_it() {
    let build = "test -e built || { cp source.txt built; exit 1; }";
    let project = pipeline(json!({"steps": [step("build", build), step("test", "grep good built")]}));
    let project = project.file("source.txt", "bad").commit();
    project.run(&[]).code(1);
    assert_eq!(resume(&project, &[]).code(1).prints(), ["build", "test"]);
    project.write("source.txt", "good");
    assert_eq!(resume(&project, &[]).code(1).prints(), ["build"]);
    assert_eq!(resume(&project, &[]).code(0).prints(), ["build", "test"]);
}

#[test]
fn a_job_that_passed_runs_again_and_takes_back_what_it_had_published() {
    let publish = json!({"task": "PublishBuildArtifacts@1", "inputs": {"PathtoPublish": "out"}});
    let project = pipeline(json!({"jobs": [
        {"job": "Build", "steps": [step("build", "mkdir out; touch out/$(cat name.txt)"), publish]},
        {"job": "Test", "steps": [step("test", "sh test.sh")]},
    ]}));
    let project = project.file("name.txt", "old").file("test.sh", "false").commit();
    project.run(&[]).code(1);
    project.write("name.txt", "new");
    project.write("test.sh", "true");
    resume(&project, &[]).code(0).stderr_has("build: it read name.txt");
    assert_eq!(Vec::from_iter(artifacts_of(&project, 2).into_keys()), ["drop/new"]);
    assert_eq!(Vec::from_iter(artifacts_of(&project, 1).into_keys()), ["drop/old"]);
}

#[test]
fn a_job_that_is_now_skipped_renamed_or_without_its_leg_leaves_no_artifact() {
    let document = |name: &str, condition: &str, matrix| {
        let publish = |artifact: &str| json!([{"publish": "test.sh", "artifact": artifact}]);
        json!({"jobs": [
            {"job": name, "steps": publish("renamed")},
            {"job": "Optional", "condition": condition, "steps": publish("optional")},
            {"job": "Legs", "strategy": {"matrix": matrix}, "steps": publish("$(leg)")},
            {"job": "Test", "steps": [step("test", "sh test.sh")]},
        ]})
    };
    let both_legs = json!({"left": {"leg": "left"}, "right": {"leg": "right"}});
    let project = pipeline(document("Old", "true", both_legs)).file("test.sh", "false").commit();
    project.run(&[]).code(1);
    project.write("azure-pipelines.yml", document("New", "false", json!({"left": {"leg": "left"}})).to_string());
    project.write("test.sh", "true");
    resume(&project, &[]).code(0);
    assert_eq!(Vec::from_iter(artifacts_of(&project, 2).into_keys()), ["left/test.sh", "renamed/test.sh"]);
}

#[test]
fn one_leg_after_another_is_resumed() {
    let matrix = json!({"left": {"leg": "left"}, "right": {"leg": "right"}});
    let project = pipeline(json!({"strategy": {"matrix": matrix}, "steps": [{"bash": "sh test.sh"}]}));
    let project = project.file("test.sh", "false").commit();
    project.run(&[]).code(1);
    project.write("test.sh", "echo @@ $LEG");
    assert_eq!(resume(&project, &["-j", "left"]).code(0).prints(), ["left"]);
    assert_eq!(resume(&project, &[]).code(0).prints(), ["right"]);
    resume(&project, &[]).code(2).stderr_has("nothing failed");
}

fn asks_before_repeating(project: Project, name: &str) {
    let project = project.file("deploy.sh", "#!/bin/sh\necho @@ sent").file("test.sh", "false").commit();
    project.run(&[]).code(1);
    project.write("deploy.sh", "#!/bin/sh\necho @@ sent again");
    assert!(resume(&project, &[]).code(1).says("add --yes to repeat it").prints().is_empty());
    assert_eq!(resume(&project, &["--yes"]).code(1).prints(), ["sent again"]);
    project.write("deploy.sh", "#!/bin/sh\necho @@ sent a third time");
    project.write("test.sh", "true");
    assert!(resume(&project, &["--skip-step", name]).code(0).prints().is_empty());
}

#[test]
fn a_deployment_is_not_repeated_unasked() {
    let steps = json!([{"bash": "./deploy.sh", "displayName": "Ship"}, {"bash": "sh test.sh"}]);
    asks_before_repeating(pipeline(json!({ "steps": steps })), "Ship");
    let script = "node { checkout scm; sh script: './deploy.sh', label: 'Ship'; sh 'sh test.sh' }";
    asks_before_repeating(pipewright_testkit::project!().file("Jenkinsfile", script), "Ship");
}
