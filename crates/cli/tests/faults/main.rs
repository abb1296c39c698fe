//! What goes wrong around a run. Each fault must leave a clear message, a history that opens, and no process.

#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod crowds;
mod disks;
mod kills;
mod old_histories;
mod readers;
mod saved_files;

use std::fs;
use std::process::{Child, Stdio};

use pipewright_testkit::{Output, Project, project, wait_until};

/// Both check the project out, print a log, leave a process in the background, and keep an artifact.
const PIPELINES: [&str; 2] = ["azure-pipelines.yml", "Jenkinsfile"];

fn both_pipelines() -> Project {
    let azure = "jobs:
- job: Build
  steps:
  - bash: sleep 600 >/dev/null 2>&1 & seq 20000 | tee numbers.txt
  - publish: numbers.txt
    artifact: numbers
- job: Use
  dependsOn: Build
  steps:
  - checkout: none
  - download: current
  - bash: echo \"@@ $(tail -n 1 $(Pipeline.Workspace)/numbers/numbers.txt)\"
";
    let jenkins = "node {
  checkout scm
  stage('Build') { sh 'sleep 600 >/dev/null 2>&1 & seq 20000 | tee numbers.txt'; archiveArtifacts 'numbers.txt' }
  stage('Use') { sh 'echo \"@@ $(tail -n 1 numbers.txt)\"' }
}";
    project!().file(PIPELINES[0], azure).file(PIPELINES[1], jenkins).commit()
}

#[track_caller]
fn assert_whole_run(output: Output) {
    assert_eq!(output.code(0).prints(), ["20000"]);
}

fn start(project: &Project, arguments: &[&str]) -> Child {
    project.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// The command lines of all processes that have the project's scratch folder in their environment or arguments.
fn processes_of(project: &Project) -> Vec<String> {
    let scratch = project.scratch().into_os_string().into_string().unwrap();
    let processes = fs::read_dir("/proc").unwrap().flatten().filter_map(|process| {
        let read = |name| Some(String::from_utf8_lossy(&fs::read(process.path().join(name)).ok()?).replace('\0', " "));
        let arguments = read("cmdline")?;
        let environment = read("environ")?;
        (arguments.contains(&scratch) || environment.contains(&scratch)).then_some(arguments)
    });
    processes.collect()
}

#[track_caller]
fn assert_no_process_stays(project: &Project) {
    wait_until("no process of the run is left", || processes_of(project).is_empty());
}

/// Reads every run through `pipewright`, and gives their results, oldest first.
#[track_caller]
fn open_history(pipewright: impl Fn(&[&str]) -> Output) -> Vec<String> {
    let runs = pipewright(&["runs", "--all", "--json", "--limit", "1000"]).code(0).json();
    let mut results = Vec::new();
    for run in runs.as_array().unwrap().iter().rev() {
        let id = &run["run"].to_string();
        for arguments in [&["runs", id][..], &["logs", id], &["artifacts", id], &["report", id, "-o", "-"]] {
            pipewright(arguments).code(0);
        }
        results.push(run["result"].as_str().unwrap().into());
    }
    results
}
