//! What `check` finds.

use pipewright_testkit::Output;

use crate::jenkinsfile;

fn check(text: &str) -> Output {
    jenkinsfile(text).pipewright(&["check"])
}

#[test]
fn every_syntax_error_is_reported() {
    check("node {\n  def a = = 1\n  sh \"$(date)\"\n}")
        .code(2)
        .stderr_has("Jenkinsfile:2")
        .stderr_has("Jenkinsfile:3")
        .stderr_has("write `\\$`");
}

#[test]
fn declarative_structure_is_validated() {
    let stage = |inside: &str| format!("agent any; stages {{ stage('a') {{ {inside} }} }}");
    for (sections, message) in [
        ("agent any; agent none; stages { stage('a') { steps { echo 'x' } } }".into(), "`agent` appears twice"),
        (
            "agent any; stages { stage('a') { steps { echo 'x' } }; stage('a') { steps { echo 'x' } } }".into(),
            "already a stage called `a`",
        ),
        (stage("step { echo 'x' }"), "did you mean `steps`?"),
        (stage("steps { }"), "`steps` cannot be empty"),
        (stage("steps { dir('d') { def x = 1 } }"), "expected a step"),
        (stage("agent { docker { args '-t' } }; steps { echo 'x' }"), "needs `image`"),
        (stage("options { timout(1) }; steps { echo 'x' }"), "did you mean `timeout`?"),
        (stage("agent any; parallel { stage('b') { steps { echo 'x' } } }"), "cannot have `agent`"),
        (stage("environment { A = '1'; A = '2' }; steps { echo 'x' }"), "`A` is set twice"),
    ] {
        check(&format!("pipeline {{ {sections} }}")).code(2).stderr_has(message);
    }
}

#[test]
fn an_unknown_parameter_is_a_warning_but_a_class_map_is_one_argument() {
    check("node { sh script: 'x', returnStdOut: true }").code(0).stderr_has("did you mean `returnStdout`?");
    check("node { checkout([$class: 'GitSCM', branches: []]) }").code(0).never_says("warning[");
}

#[test]
fn only_names_that_nothing_answers_are_unknown_steps() {
    let script = "def own() {}\ndef local = {}\nbound = {}\nown(); local(); bound(); properties([anyProperty()])\n";
    check(script).code(0).never_says("unknown-step");
    check(&format!("{script}archiveArtefacts 'x'"))
        .code(0)
        .stderr_has("unknown-step")
        .stderr_has("did you mean `archiveArtifacts`?");
}

#[test]
fn a_secret_that_groovy_interpolates_is_a_warning() {
    let script = |command| {
        format!("node {{ withCredentials([string(credentialsId: 'a', variable: 'KEY')]) {{ sh {command} }} }}")
    };
    check(&script("\"use ${env.KEY}\"")).code(0).stderr_has("interpolated-secret");
    check(&script("'use $KEY'")).code(0).never_says("interpolated-secret");
}

#[test]
fn a_closure_that_a_library_delegates_may_call_what_is_no_step() {
    let project = jenkinsfile("@Library('lib') _\ndeploy { region 'north' }\nquietly { misspelt 'x' }")
        .file("../lib/vars/deploy.groovy", "def call(body) { body.delegate = [region: { echo it }]; body() }")
        .file("../lib/vars/quietly.groovy", "def call(body) { body() }");
    let output = project.pipewright(&["check", "--library", "lib=../lib"]).code(0);
    output.never_says("no step `region`").stderr_has("no step `misspelt`");
}
