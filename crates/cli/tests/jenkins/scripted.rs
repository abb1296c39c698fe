//! Stages, branches, machines, results and interruptions.

use crate::{jenkinsfile, prints};

#[test]
fn stages_and_branches_are_jobs_with_their_own_results() {
    let project =
        jenkinsfile("stage('A') { parallel(x: { stage('B') { unstable 'meh' } }, y: { error 'no' }) }\nstage('C') {}");
    assert_eq!(
        project.run(&[]).code(1).jobs(),
        ["A failed", "A.x partial", "A.x.B partial", "A.y failed", "pipeline failed"]
    );
}

#[test]
fn a_later_node_finds_the_workspace_of_an_earlier_one() {
    let project = jenkinsfile("node('a') { writeFile file: 'f', text: '@@ kept' }\nnode('b') { sh 'cat f' }");
    assert_eq!(project.run(&["--parallel", "1"]).code(0).prints(), ["kept"]);
}

#[test]
fn more_branches_than_machines_take_turns() {
    let project = jenkinsfile(
        "def n = 0\nparallel((1..6).collectEntries { [\"b$it\", { node { sh 'true'; n++ } }] })\necho \"@@ $n\"",
    );
    assert_eq!(project.run(&["--parallel", "2"]).code(0).prints(), ["6"]);
}

#[test]
fn a_machine_that_is_not_here_is_no_failure_and_cannot_be_caught() {
    let script = "parallel(w: { try { node('windows && x64') { bat 'dir' } } catch (Throwable t) { error 'caught' } }, l: { node('linux || windows') { sh 'true' } })";
    assert_eq!(jenkinsfile(script).run(&[]).code(3).jobs(), ["l succeeded", "pipeline unavailable", "w unavailable"]);
}

#[test]
fn a_timeout_stops_a_busy_loop_and_lets_its_clean_up_run() {
    let script = "try {\n timeout(time: 100, unit: 'MILLISECONDS') { try { while (true) {} } finally { sh 'echo @@ tidy' } }\n} catch (InterruptedException e) { say e.causes[0].shortDescription }";
    assert_eq!(prints(script), ["tidy", "Timeout has been exceeded"]);
}

#[test]
fn retry_repeats_a_timeout_inside_it_but_not_one_around_it() {
    let script = "def n = 0\ndef limit = { body -> timeout(time: 500, unit: 'MILLISECONDS', body) }
        try { retry(2) { n++; limit { sleep 600 } } } catch (e) { say n }
        try { limit { retry(5) { n++; sleep 600 } } } catch (e) { say n }";
    assert_eq!(prints(script), ["2", "3"]);
}

#[test]
fn the_previous_build_comes_from_the_history() {
    let project = jenkinsfile("echo \"@@ ${currentBuild.number} ${currentBuild.previousBuild?.result}\"\nunstable 'x'");
    assert_eq!(project.run(&[]).prints(), ["1 null"]);
    assert_eq!(project.run(&[]).prints(), ["2 UNSTABLE"]);
    assert_eq!(project.run(&["--branch", "other"]).prints(), ["3 null"]);
}

#[test]
fn a_gap_reaches_the_summary_though_the_script_catches_it() {
    let project = jenkinsfile("try {\n  Jenkins.get()\n} catch (e) {}");
    project.pipewright(&["run"]).code(0).stdout_has("Jenkinsfile:2: pipewright does not support Jenkins.get()");
}

#[test]
fn a_chosen_stage_runs_with_those_before_it_unless_told_not_to() {
    let project = jenkinsfile("['A', 'B', 'C'].each { name -> stage(name) { stage('In') { echo \"@@ $name\" } } }");
    assert_eq!(project.run(&["--stage", "B"]).prints(), ["A", "B"]);
    assert_eq!(project.run(&["--stage", "B.In", "--no-deps"]).prints(), ["B"]);
    project.run(&["--stage", "Z"]).code(2).stderr_has("no stage or branch is called `Z`");
}

#[test]
fn windows_line_endings_do_not_reach_the_shell() {
    let project =
        jenkinsfile("\u{feff}node {\r\n  sh '''#!/bin/sh\r\n  word=one\r\n  echo \"@@ ${#word}\"\r\n'''\r\n}\r\n");
    assert_eq!(project.run(&[]).code(0).prints(), ["3"]);
}
