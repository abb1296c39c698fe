use pipewright_testkit::{Output, project};

use crate::client::Client;

const MAIN: &str = "Jenkinsfile";

const DECLARATIVE: &str = r#"pipeline {
  agent any
  parameters { choice(name: 'MODE', choices: ['fast', 'full']) }
  environment { TARGET = "out/${params.MODE}" }
  stages {
    stage('Build') {
      steps {
        script { env.VERSION = sh(script: 'cat VERSION', returnStdout: true).trim() }
        sh "make ${env.TARGET}"
      }
    }
    stage('Docs') {
      when { changeset 'docs/**' }
      steps { sh 'mkdocs build' }
    }
    stage('Publish') {
      when { buildingTag() }
      steps { sh "upload $VERSION" }
    }
  }
  post { failure { slackSend message: 'broken' } }
}
"#;

fn client() -> Client {
    let project = project!()
        .file(MAIN, DECLARATIVE)
        .file("lib/vars/deploy.groovy", "def call() { announce() }\n")
        .file("lib/vars/announce.groovy", "def call() { echo 'hello' }\n")
        .file("pipewright.toml", "[libraries]\nshared = 'lib'\n");
    let project = project.commit();
    project.pipewright(&["trust"]);
    Client::start(project)
}

#[test]
fn diagnostics_follow_the_editors_text() {
    let mut client = client();
    client.edit(MAIN, "node {\n  sh scrpit: 'ls'\n}\n");
    assert_eq!(
        client.diagnostics(MAIN),
        ["2: `sh` has no parameter `scrpit`, so it is ignored\ndid you mean `script`?"]
    );
    client.edit(MAIN, DECLARATIVE);
    assert_eq!(client.diagnostics(MAIN), [""; 0]);
    client.stop();
}

#[test]
fn completion_knows_its_place_in_a_file_that_is_half_typed() {
    let mut client = client();
    for (text, offered, not_offered) in [
        ("node {\n  arch§".into(), "archiveArtifacts", "script:"),
        ("@Library('shared') _\nnode {\n  sh 'ls'\n  §".into(), "deploy", "returnStdout"),
        ("def helper() { }\nnode {\n  §\n}".into(), "helper", "returnStdout"),
        ("node {\r\n  sh(script: 'a, (b',\r\n    §".into(), "returnStdout", "script"),
        ("node { timeout time: 1, u§".into(), "unit", "time"),
        (DECLARATIVE.replace("env.TARGET}\"", "env.§"), "TARGET", "sh"),
        (DECLARATIVE.replace("'mkdocs build'", "params.§"), "MODE", "TARGET"),
    ] {
        let labels = client.complete(MAIN, &text);
        assert!(labels.contains(&offered.into()) && !labels.contains(&not_offered.into()), "{text:?} gave {labels:?}");
    }
}

#[test]
fn names_lead_to_their_definitions() {
    let mut client = client();
    assert_eq!(client.define(MAIN, "@Library('shared') _\ndep§loy()\nnode {"), "deploy.groovy:1");
    assert_eq!(client.define("lib/vars/deploy.groovy", "def call() { ann§ounce() }"), "announce.groovy:1");
    assert_eq!(client.define(MAIN, "\ndef helper() { }\nhel§per()"), "Jenkinsfile:2");
    assert_eq!(client.define(MAIN, "\ndef n = 1\nnode { echo \"${n§}\" }"), "Jenkinsfile:2");
    assert_eq!(client.define(MAIN, &DECLARATIVE.replace("env.TARGET", "env.TAR§GET")), "Jenkinsfile:4");
    assert_eq!(client.define(MAIN, &DECLARATIVE.replace("params.MODE", "params.MO§DE")), "Jenkinsfile:3");
}

#[test]
fn hover_shows_a_value_and_what_a_step_takes() {
    let mut client = client();
    let shown = client.hover(MAIN, &DECLARATIVE.replace("env.TARGET", "env.TAR§GET"));
    assert!(shown.starts_with("TARGET = out/fast\nJenkinsfile:4"), "{shown}");
    assert!(client.hover(MAIN, "node { s§h").contains("returnStdout"));
    assert!(client.hover(MAIN, "slack§Send()").contains("recorded"));
}

#[test]
fn no_state_of_typing_ends_the_server() {
    let mut client = client();
    client.type_out(MAIN, "def é = [a: 1]\nnode {\n  sh(script: \"${env.X} 😀\",\n label: é.a)\n}");
    client.stop();
}

fn tested(pipeline: &str, tests: &str) -> Output {
    project!().file(MAIN, pipeline).file("pipeline-tests.toml", tests).commit().pipewright(&["test"])
}

#[test]
fn made_up_results_decide_what_a_declarative_pipeline_runs() {
    let tests = r#"[[test]]
name = "a tag publishes"
branch = "refs/tags/v1"
params.MODE = "full"
given."Build > sh cat VERSION".stdout = "1.0\n"
runs = ["Publish", "sh make out/full"]
skips = ["Docs", "slackSend"]
values."sh upload*" = { script = "upload 1.0", "env.TAG_NAME" = "v1" }

[[test]]
name = "a pull request never does"
branch = "refs/pull/7/merge"
changed = ["docs/a.md"]
triggers = true
runs = ["Docs"]
skips = ["Publish", "sh upload*"]

[[test]]
name = "a failure raises the alarm"
branch = "refs/tags/v1"
given."sh make*".result = "failed"
result = "failed"
runs = ["slackSend"]
skips = ["Publish"]
"#;
    let output = tested(DECLARATIVE, tests);
    assert!(output.stdout.ends_with("3 passed, 0 failed\n"), "{}", output.stdout);
}

#[test]
fn what_a_script_does_not_reach_is_skipped_and_a_guess_proves_nothing() {
    let script = "node {\n  if (fileExists('release')) {\n    stage('Ship') { sh 'ship' }\n  }\n  if (sh(script: 'lint', returnStatus: true)) { unstable 'lint' }\n}\n";
    let tests = r#"[[test]]
name = "stays"
given.fileExists.stdout = "false"
given."sh lint".result = "failed"
result = "partial"
skips = ["Ship", "Ship > sh ship"]

[[test]]
name = "wrong"
given.fileExists.stdout = "false"
runs = ["Ship"]

[[test]]
name = "unsure"
runs = ["Ship"]
"#;
    let said = tested(script, tests).stdout;
    assert!(said.contains("✓ stays") && said.ends_with("1 passed, 2 failed\n"), "{said}");
    assert!(
        said.contains("the script does not get to it") && said.contains("Jenkinsfile:2: what follows depends"),
        "{said}"
    );
}

#[test]
fn hover_answers_in_a_file_with_a_loop_of_slow_iterations() {
    let script = "env.EARLY = 'set'\ndef log = 'a line\\n' * 100000\nwhile (!log.readLines().contains(env.EAR§LY)) { }";
    let mut client = Client::start(project!().file(MAIN, ""));
    assert!(client.hover(MAIN, script).contains("set"));
}
