//! How a step's arguments are bound to its declared parameters.

use crate::{jenkinsfile, prints};

#[test]
fn a_value_of_the_wrong_type_throws_and_names_its_parameter() {
    for (call, message) in [
        ("def n = 2; echo n", "the `message` of `echo` must be text, not a number"),
        ("withEnv('A=1'.split()) {}", "must be a list, not an array"),
        ("sh script: 'true', returnStatus: null", "must be true or false, not null"),
        ("timeout(time: 'soon') {}", "must be a whole number, not the text `soon`"),
        ("sleep time: 1, unit: 'seconds'", "must be one of"),
        ("readJSON 'a.json'", "takes only named arguments"),
        ("emailext subject: 's', body: ['b']", "the `body` of `emailext`"),
        ("build job: 'a', parameters: [string(name: 'N', value: 1)]", "the `value` of `string`"),
        ("checkout scmGit(branches: [name: 'main'])", "the `branches` of `scmGit` must be a list"),
        ("properties([pipelineTriggers([cron('0/5 * * * *')])])", "is not a schedule"),
        ("timestamps()", "needs a block"),
    ] {
        let caught = prints(&format!("try {{ {call} }} catch (e) {{ say e.message }}"));
        assert!(caught.concat().contains(message), "{call} gave {caught:?}");
    }
}

#[test]
fn text_is_converted_and_an_unknown_name_is_only_logged() {
    let script = "node { retry('2') { echo \"@@ ${sh script: 'exit 3', returnStatus: 'TRUE', quiet: true}\" } }";
    let output = jenkinsfile(script).run(&[]).code(0).stdout_has("`sh` has no parameter `quiet`");
    assert_eq!(output.prints(), ["3"]);
}

#[test]
fn a_replaced_step_takes_any_arguments() {
    let script = "pipeline { agent none; stages { stage('A') { steps { emailext older: 1 } } } }";
    jenkinsfile(script).run(&[]).code(2);
    jenkinsfile(script).user_settings("steps.emailext = 'record'").run(&[]).code(0);
}

#[test]
fn a_recorded_step_returns_what_a_script_goes_on_to_use() {
    let script = "def run = build job: 'other'; say \"$run.result $run.number\"; say build(job: 'other', wait: false)\n\
        withAWS(region: 'north') { say s3FindFiles(bucket: 'b').length; rtUpload serverId: 'a' }";
    assert_eq!(prints(script), ["SUCCESS 1", "null", "0"]);
}

#[test]
fn a_call_that_misses_a_librarys_own_method_still_reaches_the_step() {
    let project = jenkinsfile("@Library('lib') _\nnode { tasks.echo(1, 2) }")
        .file("../lib/vars/tasks.groovy", "def echo(a, b) { echo \"@@ $a $b\" }");
    assert_eq!(project.run(&["--library", "lib=../lib"]).code(0).prints(), ["1 2"]);
}
