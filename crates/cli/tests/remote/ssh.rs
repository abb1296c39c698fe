use std::path::Path;

use crate::common::{self, pipeline};

fn host() -> String {
    std::env::var("PIPEWRIGHT_TEST_SSH_HOST").unwrap_or_else(|_| "worker".into())
}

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
