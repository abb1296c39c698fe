//! What Declarative refuses before a build starts, and what lies close to that and is accepted.

use pipewright_testkit::Output;

use crate::jenkinsfile;

fn check(top: &str, stage: &str) -> Output {
    let text = format!("pipeline {{ agent any\n{top}\nstages {{ stage('A') {{ {stage} }} }} }}");
    jenkinsfile(&text).pipewright(&["check"])
}

const STEPS: &str = "steps { echo 'x' }";

#[test]
fn the_pipelines_sections_are_validated() {
    for (section, message) in [
        ("environment { A = true ? 'a' : 'b' }", "must be text in quotes"),
        ("environment { A$ = 'a' }", "only ASCII letters"),
        ("environment { A = credentials('a', 'b') }", "takes one id"),
        ("options { sh 'true' }", "cannot be an option"),
        ("options { retry() }", "needs `count`"),
        ("options { timeout(5, unit: 'DAYS') }", "takes named arguments"),
        ("triggers { cron('@daily'); cron('@hourly') }", "appears twice"),
        ("triggers { pollScm('@daily') }", "did you mean `pollSCM`?"),
        ("triggers { cron(stage('x')) }", "cannot be an argument"),
        ("parameters { choice(name: 'A', choices: ['a'], defaultValue: 'a') }", "no parameter `defaultValue`"),
        ("tools { maven 'a', 'b' }", "takes one value"),
        ("post { always { parallel a: { echo 'a' } } }", "only step of its stage"),
    ] {
        check(section, STEPS).code(2).stderr_has(message);
    }
}

#[test]
fn a_stage_is_validated() {
    for (stage, message) in [
        (format!("when {{ beforeAgent 'yes'; branch 'a' }}; {STEPS}"), "literal `true` or `false`"),
        (format!("when {{ branch('a') {{ tag 'b' }} }}; {STEPS}"), "cannot hold other conditions"),
        (format!("when {{ anyOf('a') {{ tag 'b' }} }}; {STEPS}"), "takes only a block"),
        (format!("agent {{ label 'a', 'b' }}; {STEPS}"), "takes one value"),
        (format!("input {{ message 'a'; parameters {{ string(nmae: 'A') }} }}; {STEPS}"), "did you mean `name`?"),
        ("steps { parallel a: { if (true) { echo 'a' } } }".into(), "expected a step"),
        ("steps { parallel a: 1 }".into(), "must be a block"),
        ("steps { script() }".into(), "needs a block"),
        ("steps { withEnv('A=1') { echo 'a' } }".into(), "must be a list"),
        (
            format!("matrix {{ axes {{ axis {{ name 'a-b'; values 1 }} }}; stages {{ stage('B') {{ {STEPS} }} }} }}"),
            "axis may hold",
        ),
    ] {
        check("", &stage).code(2).stderr_has(message);
    }
}

#[test]
fn what_jenkins_accepts_has_no_finding() {
    let top = "options { skipDefaultCheckout(); lock(label: 'a'); buildDiscarder logRotator(numToKeepStr: '5') }\n\
        environment { A = -1; B = 'a' + \"${A}\" + 2; C = pwd() }\ntriggers { issueCommentTrigger('go'); pollSCM('') }";
    let stage = "options { skipDefaultCheckout true }\n\
        steps { parallel failFast: true, a: { publishHTML([reportDir: 'a', reportName: 'b']) }, b: { milestone() } }";
    check(top, stage).code(0).never_says("warning[");
}

#[test]
fn a_pipeline_is_found_only_where_jenkins_looks() {
    let pipeline = format!("pipeline {{ agent none; stages {{ stage('A') {{ {STEPS} }} }} }}");
    for (around, code) in [("try { § } finally { }", 0), ("def call() { if (true) { § } }", 0), ("if (true) { § }", 2)]
    {
        jenkinsfile(&around.replace('§', &pipeline)).pipewright(&["check"]).code(code);
    }
}

#[test]
fn the_pipelines_post_runs_without_the_agent_if_its_environment_fails() {
    let text = "pipeline { agent any; environment { A = \"${error 'no'}\" }\n\
        stages { stage('A') { steps { echo '@@ ran' } } }\npost { failure { echo \"@@ ${env.WORKSPACE}\" } } }";
    assert_eq!(jenkinsfile(text).run(&[]).code(1).prints(), ["null"]);
}
