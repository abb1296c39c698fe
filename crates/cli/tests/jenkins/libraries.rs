//! Shared libraries, and `load`.

use crate::jenkinsfile;

#[test]
fn an_error_shows_the_stack_through_library_files() {
    let project = jenkinsfile("@Library('lib') _\n\ngo()")
        .file("../lib/vars/go.groovy", "def call() {\n  new a.B().fail()\n}")
        .file("../lib/src/a/B.groovy", "package a\nclass B {\n  def fail() { null.x }\n}");
    let output = project.run(&["--library", "lib=../lib"]).code(1);
    assert_eq!(
        output.lines()[1..],
        ["  at src/a/B.groovy@lib:3 in fail()", "  at vars/go.groovy@lib:2 in call()", "  at Jenkinsfile:3"]
    );
}

#[test]
fn an_unmapped_library_stops_a_run_but_only_warns_a_check() {
    let project = jenkinsfile("\n@Library('lib@v1') _\ngo()");
    project.run(&[]).code(2).stderr_has("Jenkinsfile:2").stderr_has("--library lib=DIR");
    project.pipewright(&["check"]).code(0).stderr_has("unmapped-library").never_says("unknown-step");
}

#[test]
fn an_implicit_library_is_cloned_at_its_version_and_may_hold_the_pipeline() {
    let step = "def call(Map config) {\n pipeline { agent none; stages { stage('One') { steps { echo config.name; echo libraryResource('say.txt') } } } }\n}";
    let library =
        pipewright_testkit::project!().file("vars/standard.groovy", step).file("resources/say.txt", "@@ old").commit();
    library.git(&["tag", "v1"]);
    let library = library.file("resources/say.txt", "@@ new").commit();
    let settings = format!(
        "[jenkins.libraries.lib]\nurl = 'file://{}'\nversion = 'v1'\nimplicit = true",
        library.root().display()
    );
    let output = jenkinsfile("standard name: 'Made'").user_settings(&settings).run(&[]).code(0).stdout_has("Made");
    assert_eq!(output.prints(), ["old"]);
}

#[test]
fn a_resource_cannot_lie_outside_its_folder() {
    let project =
        jenkinsfile("@Library('lib') _\necho libraryResource('../vars/x.groovy')").file("../lib/vars/x.groovy", "");
    project.run(&["--library", "lib=../lib"]).code(1).stdout_has("No such library resource");
}

#[test]
fn a_loaded_file_shares_the_binding_and_is_planned_too() {
    let project = jenkinsfile("who = 'me'\nnode { checkout scm; load('ci/more.groovy').go() }")
        .file("ci/more.groovy", "def go() { sh \"echo @@ $who\" }\nreturn this");
    assert_eq!(project.run(&[]).code(0).prints(), ["me"]);
    project.pipewright(&["plan"]).code(0).stdout_has("echo @@ me");
}
