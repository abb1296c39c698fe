use std::collections::BTreeMap;
use std::path::Path;

use crate::common::{self, pipeline, ssh_host as host};

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_an_artifact_from_here_is_tested_there() {
    common::builds_here_and_tests_there(&format!("ssh:{}", host()));
}

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_nothing_is_left_whatever_is_killed() {
    common::leaves_nothing_whatever_is_killed(&format!("ssh:{}", host()), "ssh", |folder| !Path::new(folder).exists());
}

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_a_pool_spreads_its_jobs_over_its_hosts() {
    let hosts = [host(), format!("{}@{}", common::command("id", &["-un"]).trim(), host())];
    let project = pipeline("pool: lab\nstrategy: {parallel: 2}\nsteps: [checkout: none, bash: sleep 1]");
    let project =
        project.user_settings(&format!("machines.pools.lab.hosts = {{ '{}' = 1, '{}' = 1 }}", hosts[0], hosts[1]));
    let output = project.run(&[]).code(0);
    hosts.iter().fold(output, |output, host| output.says(&format!("\"ssh:{host}\"")));
}

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_a_host_whose_key_is_unknown_is_refused() {
    pipeline("steps: [bash: 'true']")
        .run(&["--backend", "ssh:ssh://127.0.0.1:2222"])
        .code(1)
        .says("Host key verification failed");
}

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_tasks_and_steps_move_their_files() {
    common::tasks_move_their_files(&format!("ssh:{}", host()));
    common::jenkins_steps_move_their_files(&format!("ssh:{}", host()));
}

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_no_command_line_has_a_secret() {
    common::shows_no_secret(&format!("ssh:{}", host()), "", || common::command("ps", &["-eww", "-o", "args"]));
}

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_what_is_unchanged_is_not_sent_again() {
    let counting = "#!/bin/bash\nPATH=${PATH#*:}\nexec ssh \"$@\" < <(tee \"$SENT\")";
    let project = pipeline("steps: [bash: wc -c < large]").file("../bin/ssh", counting);
    project.program("sh").args(["-c", "head -c 16000000 /dev/urandom > large"]).status().unwrap();
    let sent = project.scratch().join("sent");
    let bin = project.scratch().join("bin");
    let path = format!("{}:{}", bin.display(), std::env::var("PATH").unwrap());
    let project = project.commit().env("PATH", path).env("SENT", &sent);
    let bytes_sent = || {
        project.run(&["--backend", &format!("ssh:{}", host())]).code(0).says("16000000");
        sent.metadata().unwrap().len()
    };
    assert!(bytes_sent() > 16_000_000);
    assert!(bytes_sent() < 100_000);
    project.write("edited", "an edit changes the pack that holds the whole history");
    assert!(bytes_sent() < 6_000_000);
}

#[test]
#[ignore = "needs an SSH server"]
fn needs_ssh_a_resumed_job_goes_back_to_its_host() {
    let hosts = [host(), format!("{}@{}", common::command("id", &["-un"]).trim(), host())];
    let project = pipeline("pool: lab\nstrategy: {parallel: 2}\nsteps: [bash: 'sleep 1; test -e fixed']");
    let project =
        project.user_settings(&format!("machines.pools.lab.hosts = {{ '{}' = 1, '{}' = 1 }}", hosts[0], hosts[1]));
    let machines = |output: pipewright_testkit::Output| {
        let notes = output.events("note").into_iter().filter(|note| note["kind"] == "machine");
        notes.map(|note| (note["job"].to_string(), note["text"].to_string())).collect::<BTreeMap<_, _>>()
    };
    let first = machines(project.run(&[]).code(1));
    project.write("fixed", "");
    assert_eq!(machines(project.pipewright(&["resume", "--json", "--parallel", "1"]).code(0)), first);
}
