//! Reusing and resuming a Jenkinsfile whose script or sources have been edited.

use pipewright_testkit::{Project, project};

use crate::{SLOW, artifacts_of, in_sandbox, resume, reuse};

fn jenkinsfile(text: &str) -> Project {
    project!().file("Jenkinsfile", text).file("a.txt", "a1").file("b.txt", "b1").commit()
}

#[test]
fn a_real_looking_build_is_reused_whole_and_cleaning_up_reads_nothing() {
    let project = jenkinsfile(
        r#"pipeline {
          agent any
          environment { PATH = "${env.WORKSPACE}/bin:${env.PATH}"; KEY = credentials('key') }
          options { timeout(time: 5, unit: 'MINUTES') }
          stages {
            stage('Build') { steps {
              echo "Build ${BUILD_NUMBER} of ${GIT_COMMIT} at ${new Date()}"
              retry(2) { sh "echo @@ build; cp a.txt made-on-${NODE_NAME.length()}; cp a.txt made" }
              script { env.WORD = sh(script: 'cat made', returnStdout: true) }
            } }
            stage('Test') { parallel {
              stage('One') { steps { sh 'echo @@ one $WORD' } }
              stage('Two') { steps { dir('sub') { sh 'echo @@ two' } } }
            } }
          }
          post { always { archiveArtifacts 'made'; cleanWs() } }
        }"#,
    );
    let flags = ["--reuse", "-s", "key=private-bits"];
    assert_eq!(project.run(&flags).code(0).prints().len(), 3);
    project.write("b.txt", "b2");
    assert!(project.run(&flags).code(0).stderr_has("Reused").stderr_has("archive").prints().is_empty());
    assert_eq!(artifacts_of(&project, 2)["archive/made"], "a1");
    project.write("a.txt", "a2");
    assert!(project.run(&flags).code(0).prints().contains(&"one a2".into()));
    project.assert_not_stored("private-bits");
}

#[test]
fn only_the_branch_that_read_the_file_runs_again() {
    let project = jenkinsfile(
        "parallel(['a', 'b'].collectEntries { name -> [name, { node(name) {
           checkout scm
           sh \"echo @@ \\$(cat ${name}.txt)\"
         } }] })",
    );
    let project = project.user_settings("[machines.pools]\na.labels = ['a']\nb.labels = ['b']");
    project.run(&[]).code(0);
    project.write("b.txt", "b2");
    assert_eq!(reuse(&project).code(0).prints(), ["b2"]);
}

#[test]
fn the_commit_the_folder_the_environment_and_loaded_code_all_count() {
    let script = |folder: &str, mode: &str| {
        format!(
            "node {{ def commit = checkout(scm).GIT_COMMIT; load('lib.groovy')
               withEnv(['MODE={mode}']) {{ dir('{folder}') {{ sh 'echo @@ work' }} }}
               if (params.STAMP) {{ sh \"echo @@ stamp; : $commit\" }} }}"
        )
    };
    let project = jenkinsfile(&script("one", "fast")).file("lib.groovy", "sh 'echo @@ loaded'");
    let runs_anything = |flags: &[&str]| !project.run(&[&["--reuse"], flags].concat()).code(0).prints().is_empty();
    assert!(runs_anything(&[]));
    project.write("lib.groovy", "// A comment changes no step.\nsh 'echo @@ loaded'");
    assert!(!runs_anything(&[]));
    for (file, text) in [
        ("lib.groovy", "sh 'echo @@ edited'".into()),
        ("Jenkinsfile", script("two", "fast")),
        ("Jenkinsfile", script("two", "slow")),
    ] {
        project.write(file, text);
        assert!(runs_anything(&[]));
    }
    assert!(runs_anything(&["--param", "STAMP=1"]) && !runs_anything(&["--param", "STAMP=1"]));
    project.write("b.txt", "b2");
    assert!(runs_anything(&["--param", "STAMP=1"]));
}

#[test]
fn a_resumed_build_goes_back_to_an_edited_step() {
    let script = |first: &str, last: &str| {
        format!("node {{ try {{ sh 'echo @@ touch; touch a'; sh '{first}'; sh '{last}' }} finally {{ sh 'rm a' }} }}")
    };
    let project = jenkinsfile(&script("echo @@ one", "false"));
    project.run(&[]).code(1);
    project.write("Jenkinsfile", script("echo @@ two", "test -e a"));
    assert_eq!(resume(&project, &[]).code(0).stderr_has("has been edited").prints(), ["two"]);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_step_that_is_added_at_the_end_finds_the_work_of_parallel_branches() {
    let script = |last: &str| {
        format!(
            "node {{ checkout scm
               withCredentials([file(credentialsId: 'key', variable: 'KEY')]) {{
                 parallel(slow: {{ sh 'echo @@ slow; {SLOW}; cp a.txt x' }}, quick: {{ sh 'echo @@ quick; cp b.txt y' }})
               }}
               {last} }}"
        )
    };
    let project = in_sandbox(jenkinsfile(&script("")));
    let flags = ["--reuse", "-s", "key=private-bits"];
    project.run(&flags).code(0);
    project.assert_not_stored("private-bits");
    project.write("Jenkinsfile", script("sh 'echo @@ $(cat x y)'"));
    assert_eq!(project.run(&flags).code(0).prints(), ["a1b1"]);
}
