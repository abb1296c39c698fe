//! What must hold on every remote back end.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Stdio};

use pipewright_testkit::{Output, Project, project, wait_until};

pub fn pipeline(yaml: &str) -> Project {
    // The real home has the service's configuration.
    project!().file("azure-pipelines.yml", yaml).commit().env("HOME", std::env::home_dir().unwrap())
}

pub fn jenkinsfile(text: &str) -> Project {
    project!().file("Jenkinsfile", text).commit().env("HOME", std::env::home_dir().unwrap())
}

pub fn image() -> String {
    std::env::var("PIPEWRIGHT_TEST_IMAGE").unwrap_or_else(|_| "testbed/base".into())
}

pub fn ssh_host() -> String {
    std::env::var("PIPEWRIGHT_TEST_SSH_HOST").unwrap_or_else(|_| "worker".into())
}

/// Starts a run, and gives it with the rest of its output once a step has printed `@@ WORDS`, and those words.
pub fn start(project: &Project, arguments: &[&str]) -> (Child, BufReader<ChildStdout>, String) {
    let mut run = project.command(&[&["run"], arguments].concat()).stdout(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(run.stdout.take().unwrap());
    let words = (&mut log).lines().find_map(|line| Some(line.unwrap().split_once("@@ ")?.1.to_string())).unwrap();
    (run, log, words)
}

pub fn signal(name: &str, process: &str) {
    command("sh", &["-c", "kill -s \"$0\" \"$1\"", name, process]);
}

pub fn command(program: &str, arguments: &[&str]) -> String {
    Output::from(std::process::Command::new(program).args(arguments).output().unwrap()).code(0).stdout
}

/// The ids of the processes whose command line holds `word`.
pub fn processes_with(word: &str) -> Vec<String> {
    let has_it = |entry: &std::fs::DirEntry| {
        std::fs::read(entry.path().join("cmdline")).is_ok_and(|it| String::from_utf8_lossy(&it).contains(word))
    };
    std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .filter(has_it)
        .map(|entry| entry.file_name().into_string().unwrap())
        .collect()
}

/// Empty for a process that has ended.
fn status_of(id: &str, field: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap_or_default();
    status.lines().find_map(|line| line.strip_prefix(field)).unwrap_or_default().trim().into()
}

fn parent_of(id: &str) -> String {
    status_of(id, "PPid:")
}

fn name_of(id: &str) -> String {
    status_of(id, "Name:")
}

pub fn builds_here_and_tests_there(backend: &str) {
    let yaml = r#"jobs:
- job: Build
  pool: here
  steps:
  - bash: mkdir out; printf '#!/bin/sh\necho "@@ $(cat word.txt) $PIN"\n' > out/tool; chmod +x out/tool; seq 30000 | tee out/a > out/b
  - {publish: out, artifact: built}
- job: Test
  pool: there
  dependsOn: Build
  steps:
  - download: current
  - bash: ../built/tool; cmp ../built/a ../built/b && tail -n 1 ../built/b > last.txt
    env: {PIN: $(pin)}
  - {publish: last.txt, artifact: tested}
"#;
    let project = pipeline(yaml).file("word.txt", "edited");
    // The second time, the machine may have kept the larger files.
    for _ in 0..2 {
        let output = project
            .run(&["-P", &format!("there={backend}"), "-s", "pin=a-secret-pin", "--artifacts", "../got"])
            .code(0);
        assert_eq!(output.prints(), ["edited ***"]);
        assert_eq!(std::fs::read_to_string(project.scratch().join("got/tested/last.txt")).unwrap(), "30000\n");
    }
}

pub fn tasks_move_their_files(backend: &str) {
    let yaml = r#"steps:
- {task: Cache@2, inputs: {key: 'tools | key.txt', path: cached}}
- {task: DownloadSecureFile@1, name: key, inputs: {secureFile: key.pem}}
- bash: |
    echo "@@ $(cat cached/word || echo cold) $(wc -c < $(key.secureFilePath))"
    mkdir -p cached; echo warm > cached/word
    echo '<testsuite><testcase name="a"/><testcase name="b"/></testsuite>' > TEST-a.xml
- {task: CopyFiles@2, inputs: {contents: '*.txt', targetFolder: out}}
- {task: ArchiveFiles@2, inputs: {rootFolderOrFile: out, archiveFile: $(Agent.TempDirectory)/out.zip}}
- {task: ExtractFiles@1, inputs: {archiveFilePatterns: $(Agent.TempDirectory)/out.zip, destinationFolder: again}}
- {task: PublishTestResults@2}
- bash: echo "@@ $(cat again/out/key.txt)"
"#;
    let project = pipeline(yaml).file("key.txt", "copied").file("../key.pem", "12345");
    let project = project.user_settings("azure.secure-files.'key.pem' = '../key.pem'");
    for cache in ["cold 5", "warm 5"] {
        let output = project.run(&["--backend", backend]).code(0);
        assert_eq!(output.prints(), [cache, "copied"]);
        assert_eq!(output.events("tests")[0]["passed"], 2);
    }
}

pub fn jenkins_steps_move_their_files(backend: &str) {
    let project = jenkinsfile(
        r#"
node('here') { writeFile file: 'made/word', text: 'stashed'; stash name: 'made', includes: 'made/*' }
node('there') {
  unstash 'made'
  withCredentials([file(credentialsId: 'key', variable: 'KEY')]) { sh 'echo @@ $(cat made/word) $(wc -c < $KEY)' }
  sh """echo '<testsuite><testcase name="a"/></testsuite>' > report.xml"""
  echo "@@ ${junit('report.xml').passCount}"
  archiveArtifacts 'made/*'
}"#,
    );
    let output =
        project.run(&["-P", &format!("there={backend}"), "-s", "key=1234567", "--artifacts", "../got"]).code(0);
    assert_eq!(output.prints(), ["stashed 7", "1"]);
    assert_eq!(std::fs::read_to_string(project.scratch().join("got/archive/made/word")).unwrap(), "stashed");
}

/// `records` gives what the scheduler shows of the running job.
pub fn shows_no_secret(backend: &str, more_yaml: &str, records: impl Fn() -> String) {
    let secret = format!("pin-{}-{}", std::process::id(), backend.len());
    let steps = "steps:\n- checkout: none\n- bash: echo \"@@ ${#PIN}\"; sleep 600; echo $(pin)\n  env: {PIN: $(pin)}";
    let project = pipeline(&format!("{more_yaml}\n{steps}")).env("pin", &secret);
    let (mut run, _log, length) = start(&project, &["--backend", backend, "-s", "pin"]);
    let in_command_lines = processes_with(&secret);
    let records = records();
    signal("INT", &run.id().to_string());
    run.wait().unwrap();
    assert_eq!(length, secret.len().to_string());
    assert!(in_command_lines.is_empty() && records.contains("pipewright-") && !records.contains(&secret), "{records}");
}

#[derive(Clone, Copy, Debug)]
enum Victim {
    Worker,
    Connection,
    Controller,
    Nobody,
}

/// `is_gone` is given the job's folder.
pub fn leaves_nothing_whatever_is_killed(backend: &str, client: &str, is_gone: impl Fn(&str) -> bool) {
    for (number, victim) in
        [Victim::Worker, Victim::Connection, Victim::Controller, Victim::Nobody].into_iter().enumerate()
    {
        let mark = format!("600.{}{number}", std::process::id());
        let project = pipeline(&format!(
            "steps:\n- checkout: none\n- bash: echo \"@@ $(Agent.WorkFolder)\"; exec sleep {mark}\n"
        ));
        let (mut run, mut log, folder) = start(&project, &["--backend", backend]);
        wait_until("the step sleeps", || !processes_with(&mark).is_empty());
        let controller = run.id().to_string();
        let (name, id) = match victim {
            Victim::Worker => ("KILL", parent_of(&processes_with(&mark)[0])),
            Victim::Connection => {
                let is_client = |id: &String| parent_of(id) == controller && name_of(id) == client;
                ("KILL", processes_with(client).into_iter().find(is_client).unwrap())
            }
            Victim::Controller => ("KILL", controller),
            Victim::Nobody => ("INT", controller),
        };
        signal(name, &id);
        let mut rest = String::new();
        log.read_to_string(&mut rest).unwrap();
        assert!(!run.wait().unwrap().success());
        assert_eq!(
            rest.contains("failed by an infrastructure fault"),
            matches!(victim, Victim::Worker | Victim::Connection),
            "{victim:?}: {rest}"
        );
        assert!(!rest.contains("pipewright shell"), "{victim:?}: {rest}");
        wait_until(&format!("nothing is left of {victim:?}"), || processes_with(&mark).is_empty() && is_gone(&folder));
    }
}
