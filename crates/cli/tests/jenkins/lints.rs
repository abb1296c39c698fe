//! The warnings that `check` gives for a Jenkinsfile.

use pipewright_testkit::Project;

use crate::jenkinsfile;

fn warnings(project: &Project) -> Vec<String> {
    let report = project.pipewright(&["check"]).code(0).all();
    report.lines().filter_map(|line| Some(line.strip_prefix("warning[")?.split_once(']')?.0.into())).collect()
}

#[test]
fn each_mistake_has_one_warning() {
    for (script, id) in [
        ("def name = 'a'\ndef greet() { echo name }\ngreet()", "undefined-name"),
        ("node { deleteDir }", "undefined-name"),
        ("withEnv(['TARGET=a']) { echo \"$TAGRET\" }", "undefined-name"),
        ("properties([parameters([string(name: 'MODE')])]); echo params.OTHER", "undefined-name"),
        ("params.MODE = 'a'", "unknown-member"),
        ("currentBuild.currentResult = 'FAILURE'", "unknown-member"),
        ("def text = readFile('a').trim(); text.startWith('b')", "unknown-member"),
        ("unstash 'never'", "unknown-stash"),
        ("retry(count: [2]) { }", "bad-argument"),
        ("properties([pipelineTriggers([cron('* * *')])])", "bad-argument"),
        ("checkout scmGit(extensions: [cloneOption(shalow: true)])", "unknown-parameter"),
        ("'a'.eachLine { echo it }", "cps-mismatch"),
        ("def one() { 1 }\n@NonCPS def two() { one() + 1 }", "cps-mismatch"),
        ("Jenkins.instance", "needs-script-approval"),
        ("try { error 'a' } catch (e) { e.getStackTrace() }", "needs-script-approval"),
        ("import groovy.json.JsonBuilder\nnew JsonBuilder([:])", "needs-script-approval"),
        (&format!("node {{ {} }}\n", "echo \"a ${env.B}\";".repeat(200)).repeat(3), "method-too-large"),
    ] {
        assert_eq!(warnings(&jenkinsfile(script)), [id], "{script}");
    }
}

#[test]
fn sound_code_has_none() {
    for script in [
        "withEnv(['lower=a']) { echo \"$lower $SITE_URL ${params.FROM_THE_JOB}\" }",
        "[:].with { size = other }",
        "node { load 'more.groovy'; echo fromThere; unstash 'theirs' }",
        "def kind = 'a'; stash \"out-$kind\"; unstash 'out-a'",
        "def value = 'a'; value = [1]; value.flatten()",
        "def body = { }; timeout([time: 1], body)",
        "@NonCPS def sorted(list) { echo 'sorting'; list.sort { it } }",
        "class File { }\nnew File(); new Exception('a'); 'a b'.tokenize().join(',').trim(); Math.max(1, 2)",
    ] {
        assert_eq!(warnings(&jenkinsfile(script)), [""; 0], "{script}");
    }
}

#[test]
fn a_comment_or_a_sites_approval_silences_a_warning() {
    let script = "new File('a') // pipewright: allow needs-script-approval\n\
        // pipewright: allow needs-script-approval\nnew File('b')\n[1].intersect([2])";
    assert_eq!(warnings(&jenkinsfile(script)).len(), 1);
    let approved = "jenkins.approved-signatures = \
        ['staticMethod org.codehaus.groovy.runtime.DefaultGroovyMethods intersect java.util.List java.lang.Iterable']";
    assert_eq!(warnings(&jenkinsfile(script).user_settings(approved)).len(), 0);
}

#[test]
fn a_librarys_source_is_trusted() {
    let project = jenkinsfile("echo 'a'").file("vars/read.groovy", "def call() { new File('a') }");
    project.pipewright(&["check", "vars/read.groovy"]).code(0).never_says("warning[");
}

#[test]
fn a_jenkinsfile_with_no_code_is_an_error() {
    for text in ["", "// Nothing yet\n"] {
        jenkinsfile(text).pipewright(&["check"]).code(2).stderr_has("has no code");
    }
}
