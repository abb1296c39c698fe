//! `pipeline { }`.

use pipewright_testkit::Project;

use crate::jenkinsfile;

fn pipeline(sections: &str) -> Project {
    jenkinsfile(&format!("pipeline {{\n{sections}\n}}"))
}

const MATRIX: &str = "agent none
    stages { stage('M') { matrix {
        axes { axis { name 'OS'; values 'a', 'b' }; axis { name 'V'; values '1', '2' } }
        stages { stage('T') { steps { echo \"@@ $OS$V\" } } }
    } } }";

#[test]
fn matrix_picks_cells() {
    let output = pipeline(MATRIX).run(&["--matrix", "OS:b", "--matrix", "V:1"]).code(0);
    assert_eq!(output.prints(), ["b1"]);
    assert!(output.jobs().contains(&"M.Matrix - OS = 'a', V = '1'.T skipped".into()));
}

#[test]
fn a_variable_may_name_a_later_one() {
    let project = pipeline(
        "agent none\nenvironment { A = \"<$B>\"; B = \"${env.C}!\"; C = 'c' }\nstages { stage('s') { steps { echo \"@@ $A\" } } }",
    );
    assert_eq!(project.run(&[]).code(0).prints(), ["<c!>"]);
}

#[test]
fn fail_fast_aborts_the_siblings_and_fails_the_build() {
    let project = pipeline(
        "agent none
        stages { stage('P') { failFast true; parallel {
            stage('slow') { steps { sleep 600 }; post { aborted { echo '@@ aborted' } } }
            stage('bad') { steps { error 'no' } }
        } } }",
    );
    let output = project.run(&[]).code(1);
    assert_eq!(output.jobs(), ["P failed", "P.bad failed", "P.slow canceled", "pipeline failed"]);
    assert_eq!(output.prints(), ["aborted"]);
}

#[test]
fn post_compares_with_the_previous_build() {
    let project = pipeline(
        "agent any
        parameters { booleanParam name: 'OK', defaultValue: true }
        stages { stage('s') { steps { sh 'test $OK = true' } } }
        post { fixed { echo '@@ fixed' }; regression { echo '@@ regression' } }",
    );
    assert!(project.run(&[]).prints().is_empty());
    assert_eq!(project.run(&["--param", "OK=false"]).prints(), ["regression"]);
    assert_eq!(project.run(&[]).prints(), ["fixed"]);
    project.run(&["--param", "OK=maybe"]).stdout_has("must be true or false");
}

#[test]
fn when_before_agent_spares_a_machine_that_is_not_here() {
    let stages = |before| {
        format!(
            "agent none\nstages {{ stage('W') {{ agent {{ label 'windows' }}; when {{ beforeAgent {before}; tag 'v*' }}; steps {{ bat 'x' }} }}; stage('L') {{ steps {{ echo 'x' }} }} }}"
        )
    };
    assert_eq!(pipeline(&stages(true)).run(&[]).code(0).jobs(), ["L succeeded", "W skipped", "pipeline succeeded"]);
    assert_eq!(
        pipeline(&stages(false)).run(&[]).code(3).jobs(),
        ["L unavailable", "W unavailable", "pipeline unavailable"]
    );
}

#[test]
fn options_move_the_checkout_and_stop_after_unstable() {
    let project = pipeline(
        "agent any
        options { checkoutToSubdirectory 'src'; skipStagesAfterUnstable(); timestamps() }
        stages { stage('A') { steps { sh 'test -f src/Jenkinsfile'; unstable 'x' } }; stage('B') { steps { error 'ran' } } }",
    );
    assert_eq!(project.run(&[]).code(0).jobs(), ["A partial", "B skipped", "pipeline partial"]);
}

#[test]
fn the_answer_to_a_stages_input_is_a_variable() {
    let project = pipeline(
        "agent none\nstages { stage('s') { input { message 'Go?'; parameters { string name: 'WHO', defaultValue: 'me' } }; steps { echo \"@@ $WHO\" } } }",
    );
    assert_eq!(project.user_settings("jenkins.approve-input = true").run(&[]).code(0).prints(), ["me"]);
}

#[test]
fn the_example_runs() {
    let project = jenkinsfile(include_str!("../../../../examples/jenkins/Jenkinsfile"));
    let output = project.run(&["--param", "NAME=Ada"]).code(0).stdout_has("Hello, Ada");
    assert!(output.jobs().contains(&"Announce succeeded".into()));
}
