//! What `plan` shows, and that it runs nothing.

use pipewright_testkit::{Project, Value};

use crate::jenkinsfile;

/// Whether it is partial, and a line for each job.
fn plan(project: &Project) -> (bool, Vec<String>) {
    let plan = project.pipewright(&["plan", "--json"]).code(0).json();
    let all = |value: &Value| value.as_array().cloned().unwrap_or_default();
    let step = |step: &Value| format!(" {}:{}", step["uses"], step["support"]);
    let job = |job: &Value| {
        format!(
            "{} {} {}{}",
            job["id"],
            job["would"],
            job["depends_on"],
            all(&job["steps"]).iter().map(step).collect::<String>()
        )
    };
    (plan["partial"] == true, all(&plan["jobs"]).iter().map(|it| job(it).replace('"', "")).collect())
}

#[test]
fn a_script_is_planned_exactly_with_no_command_run() {
    let project = jenkinsfile("");
    let marker = project.scratch().join("ran");
    project.write(
        "Jenkinsfile",
        format!("node {{ for (n in ['A', 'B']) stage(n) {{ sh 'touch {}'; mail to: 'x' }} }}", marker.display()),
    );
    assert_eq!(
        plan(&project),
        (false, vec!["A run [] sh:native mail:recorded".into(), "B run [A] sh:native mail:recorded".into()])
    );
    assert!(!marker.exists());
}

#[test]
fn a_course_that_depends_on_output_is_partial_from_that_line() {
    let project = jenkinsfile(
        "node {\ndef out = sh(script: 'x', returnStdout: true).trim()\nif (out == 'a') { one() } else { echo out }\nif (false) two()\n}",
    );
    assert_eq!(plan(&project), (true, vec!["pipeline run [] sh:native one:missing echo:native two:missing".into()]));
    project.pipewright(&["plan"]).stdout_has("Jenkinsfile:3");
}

#[test]
fn a_declarative_plan_has_a_verdict_for_each_stage() {
    let project = jenkinsfile(
        "pipeline { agent none; stages {
            stage('A') { when { branch 'other' }; steps { sh 'a' } }
            stage('B') { agent any; when { expression { fileExists 'f' } }; steps { sh 'b' }; post { failure { emailext subject: 's', body: 'b' } } }
        } }",
    );
    let expected =
        ["A skip [] sh:native", "B depend [A] checkout:native fileExists:native sh:native emailext:recorded"];
    assert_eq!(plan(&project), (false, expected.map(String::from).into()));
}

#[test]
fn a_plan_holds_no_secret() {
    let project =
        jenkinsfile("node { withCredentials([string(credentialsId: 't', variable: 'T')]) { sh \"use $T\" } }");
    project
        .user_settings("secrets.t = 'very-hidden'")
        .pipewright(&["plan", "--json"])
        .code(0)
        .stdout_has("use ")
        .never_says("very-hidden");
}

#[test]
fn a_plan_reports_a_metadata_address_that_the_script_puts_together() {
    let project = jenkinsfile("def host = [169, 254, 169, 254].join('.')\nnode { sh \"curl http://$host/\" }");
    project.pipewright(&["plan"]).stderr_has("metadata-address");
}

#[test]
fn an_endless_script_gives_a_partial_plan() {
    assert!(plan(&jenkinsfile("while (true) {}")).0);
    let (partial, jobs) = plan(&jenkinsfile("while (!env.READY) { sleep 1 }\nstage('After') {}"));
    assert!(partial && jobs.contains(&"After run []".into()), "{jobs:?}");
}

#[test]
fn our_own_jenkinsfile_is_planned_whole() {
    let (partial, jobs) = plan(&jenkinsfile(include_str!("../../../../Jenkinsfile")));
    assert!(!partial && jobs.len() > 2 && !jobs.concat().contains("missing"), "{jobs:?}");
}

const SLOW_LOOP: &str = "def log = 'a line of a log\\n' * 100000
timeout(time: 1, unit: 'SECONDS') { while (!log.readLines().contains('ready')) { } }
";

#[test]
fn a_loop_of_slow_iterations_makes_the_plan_partial() {
    let plan =
        crate::jenkinsfile(SLOW_LOOP).pipewright(&["plan", "--json"]).code(0).stdout_has("the limit of 5 s").json();
    assert_eq!(plan["partial"], true);
}

#[test]
fn a_loop_of_slow_iterations_obeys_its_timeout() {
    crate::jenkinsfile(SLOW_LOOP).run(&[]).code(1).stdout_has("Timeout has been exceeded");
}

#[test]
fn a_plan_reads_the_files_that_no_step_has_touched() {
    let script = "node { checkout scm; sh 'make'\nreadJSON(file: 'ci/targets.json').each { stage(it) { echo it } }\n\
        sh 'date > VERSION'\nif (readFile('VERSION') == 'a') { echo 'a' }\nif (fileExists('built')) { echo 'b' } }";
    let project = jenkinsfile(script).file("ci/targets.json", r#"["arm"]"#).file("VERSION", "a").commit();
    let plan = project.pipewright(&["plan", "--json"]).code(0).json();
    assert_eq!(plan["jobs"][1]["id"], "arm");
    let reasons = plan["partial_reasons"].as_array().unwrap();
    let lines: Vec<_> = reasons.iter().map(|reason| reason.as_str().unwrap().split(' ').next().unwrap()).collect();
    assert_eq!(lines, ["Jenkinsfile:4:", "Jenkinsfile:5:"]);
    assert_eq!(plan["partial_reason"], reasons[0]);
}
