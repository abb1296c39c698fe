//! What must hold on every remote back end.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, Stdio};

use pipewright_testkit::{Output, Project, project, wait_until};

pub fn pipeline(yaml: &str) -> Project {
    // The real home has the service's configuration.
    project!().file("azure-pipelines.yml", yaml).commit().env("HOME", std::env::home_dir().unwrap())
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

fn parent_of(id: &str) -> String {
    let status = std::fs::read_to_string(format!("/proc/{id}/status")).unwrap();
    status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap().trim().into()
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
        let mut run: Child = project.command(&["run", "--backend", backend]).stdout(Stdio::piped()).spawn().unwrap();
        let mut log = BufReader::new(run.stdout.take().unwrap());
        let folder = (&mut log).lines().find_map(|line| Some(line.unwrap().split_once("@@ ")?.1.to_string())).unwrap();
        wait_until("the step sleeps", || !processes_with(&mark).is_empty());
        let controller = run.id().to_string();
        let (signal, id) = match victim {
            Victim::Worker => ("KILL", parent_of(&processes_with(&mark)[0])),
            Victim::Connection => {
                ("KILL", processes_with(client).into_iter().find(|id| parent_of(id) == controller).unwrap())
            }
            Victim::Controller => ("KILL", controller),
            Victim::Nobody => ("INT", controller),
        };
        command("sh", &["-c", "kill -s \"$0\" \"$1\"", signal, &id]);
        let mut rest = String::new();
        log.read_to_string(&mut rest).unwrap();
        assert!(!run.wait().unwrap().success());
        assert_eq!(
            rest.contains("lost the job's machine"),
            matches!(victim, Victim::Worker | Victim::Connection),
            "{victim:?}: {rest}"
        );
        wait_until(&format!("nothing is left of {victim:?}"), || processes_with(&mark).is_empty() && is_gone(&folder));
    }
}
