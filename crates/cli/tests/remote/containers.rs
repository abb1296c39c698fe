//! Containers on an SSH host or a Slurm node. `PIPEWRIGHT_TEST_BACKEND` names the machine, and `PIPEWRIGHT_TEST_ENGINE`
//! its engine, which must answer here too.

use std::path::Path;

use pipewright_testkit::{Project, json, wait_until};

use crate::common::{self, command, image, pipeline};

fn engine() -> String {
    std::env::var("PIPEWRIGHT_TEST_ENGINE").unwrap_or_else(|_| "docker".into())
}

fn backend() -> String {
    std::env::var("PIPEWRIGHT_TEST_BACKEND").unwrap_or_else(|_| format!("ssh:{}", common::ssh_host()))
}

fn with_a_service(script: &str) -> Project {
    let document = json!({
        "container": {"image": image(), "env": {"WORD": "given"}},
        "services": {"db": {"image": image(), "options": "--entrypoint cat --tty"}},
        "steps": [{"bash": script}],
    });
    pipeline(&document.to_string()).user_settings(&format!("machines.engine = '{}'", engine()))
}

fn is_gone(folder: &str, network: &str) -> bool {
    let label = format!("label=pipewright.owner={network}");
    let listed = |list: &[&str]| command(&engine(), &[list, &["--quiet", "--filter", &label]].concat());
    listed(&["ps", "--all"]).is_empty() && listed(&["network", "ls"]).is_empty() && !Path::new(folder).exists()
}

#[test]
#[ignore = "needs a container engine on a distant machine"]
fn needs_distant_engine_a_job_runs_in_its_container_beside_its_service() {
    let project = with_a_service(
        "test -e /.pipewright && ping -c 1 db && echo @@ $WORD $(ls) $(Agent.WorkFolder) $(Agent.ContainerNetwork)",
    );
    let printed = project.run(&["--backend", &backend()]).code(0).prints().concat();
    let [word, file, folder, network] = printed.split(' ').collect::<Vec<_>>()[..] else { panic!("{printed}") };
    assert_eq!([word, file], ["given", "azure-pipelines.yml"]);
    assert!(!Path::new(folder).starts_with(project.state()));
    wait_until("nothing is left", || is_gone(folder, network));
}

#[test]
#[ignore = "needs a container engine on a distant machine"]
fn needs_distant_engine_nothing_is_left_when_the_controller_is_killed() {
    let project = with_a_service("echo @@ $(Agent.WorkFolder) $(Agent.ContainerNetwork); sleep 600");
    let (mut run, _log, printed) = common::start(&project, &["--backend", &backend()]);
    let (folder, network) = printed.split_once(' ').unwrap();
    assert!(!is_gone("", network));
    run.kill().and_then(|()| run.wait()).unwrap();
    wait_until("nothing is left", || is_gone(folder, network));
}
