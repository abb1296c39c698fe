//! Bringing a failed run to a laptop, which has a state folder and a clone of its own.

use std::os::unix::net::UnixListener;

use pipewright_testkit::{Project, json, project};

use crate::forge::{PullRequest, hooked};
use crate::site::Site;
use crate::{FILE, jenkins_repository, repository};

const SECRET_VALUE: &str = "the-stored-secret";

const PIPELINE: &str = r#"
trigger: none
parameters: [{name: flavour, default: plain}]
variables: [group: keys]
jobs:
- job: Build
  steps: [bash: echo built as $(Build.BuildId) > out, {publish: out, artifact: drop}]
- job: Test
  dependsOn: Build
  steps:
  - bash: |
      echo prepared
      printf '#!/bin/sh\ncat %s/note\n' "$PWD" > tool; chmod 555 tool; ln -s "$PWD/tool" link
      echo "kept with $(key)" > note; touch "named-$(key)"; printf '\0%s' "$PWD" > compiled
  - bash: ./link && git log -1 --format=%s && test -e fixed && test ${#KEY} = 4
    env: {KEY: $(key)}
- job: Ship
  dependsOn: Test
  steps: [download: current, bash: 'cat ../drop/out; echo ${{ parameters.flavour }} for $(site) in $(Build.BuildId)']
"#;

const SETTINGS: &str = "groups.keys = { vars.site = 'lab', secrets.key = { secret = 'deploy' } }";

fn clone_of(site: &Site) -> Project {
    let laptop = project!();
    laptop.git(&["pull", "-q", site.repository.root().to_str().unwrap(), "main"]);
    laptop
}

fn site_with_failed_run(flags: &[&str]) -> Site {
    let site = Site::with_flags(repository(PIPELINE), flags);
    site.define("app", json!({"settings": SETTINGS}));
    site.api("PUT", "projects/app/secrets/deploy", json!({"value": SECRET_VALUE})).is(204);
    site.api("POST", "pipelines/app/runs", json!({"parameters": {"flavour": "spicy"}})).is(201);
    site.ends_as(1, "failed");
    site
}

#[test]
fn a_pulled_run_has_its_logs_and_artifacts_and_no_secret() {
    let site = site_with_failed_run(&["--backend", "host"]);
    site.as_admin().get("/runs/1").words().says(&format!("pipewright pull --server {} 1", site.url));
    let laptop = clone_of(&site);
    let pulled = site.client_in(&laptop, &site.token, &["pull", "1"]).code(0);
    pulled.says("masked in 1/s/note").says("named-***").says("1/s/compiled").says("need --secret deploy=…");
    laptop.assert_not_stored(SECRET_VALUE);
    laptop.pipewright(&["logs"]).code(0).says("prepared");
    laptop.pipewright(&["artifacts"]).code(0).says("drop");
    laptop.pipewright(&["resume"]).code(2).says("--secret deploy=…");
    laptop.pipewright(&["resume", "--backend", "host"]).code(2).says("only in the sandbox");
    site.get("audit").says("pulled the inputs of run 1");
}

#[test]
fn pulling_needs_the_right_to_run_and_a_project_may_forbid_it() {
    let site = Site::serving(repository("steps: [bash: exit 1]"), json!({}));
    site.ends_as(site.run_by_hand("app"), "failed");
    let laptop = clone_of(&site);
    site.admin(&["user", "add", "reader", "view"]);
    let reader = site.admin(&["token", "add", "reader", "tests"]);
    site.client_in(&laptop, &reader, &["pull", "1"]).code(2).says("403");
    site.api_as(&reader, "GET", "runs/1/pull/journal", json!({})).is(403);
    site.get("runs/1/pull/folder?kind=workspace&name=/").is(404);
    site.define("app", json!({"forbid_pull": true}));
    site.client_in(&laptop, &site.token, &["pull", "1"]).code(2).says("does not let its runs be pulled");
    site.as_admin().get("/runs/1").never_says("pipewright pull");
    laptop.pipewright(&["logs"]).code(2).says("has no runs");
}

#[test]
#[ignore = "needs the sandbox"]
fn a_pulled_run_opens_a_shell_and_resumes_with_a_fix_from_the_working_tree_needs_sandbox() {
    let mut site = site_with_failed_run(&[]);
    let laptop = clone_of(&site);
    laptop.write("own.yml", "steps: [bash: echo]");
    laptop.run(&["own.yml"]).code(0);
    site.client_in(&laptop, &site.token, &["pull", "1"]).code(0).says("is run 2 here");
    site.kill();
    std::fs::rename(site.repository.state(), site.repository.scratch().join("out-of-reach")).unwrap();

    let look = "./link; git fsck && git log --oneline | wc -l; touch ~/escaped";
    laptop.pipewright(&["shell", "-c", look]).code(0).stdout_has("kept with ***\n1\n");
    assert!(!laptop.home().join("escaped").exists());
    laptop.pipewright(&["resume", "--secret", "deploy=mine"]).code(1);
    laptop.write("fixed", "");
    let resumed = laptop.pipewright(&["resume", "--secret", "deploy=mine"]).code(0);
    resumed.says("built as 1").says("spicy for lab in 1").never_says("| prepared");
    laptop.run(&[FILE, "-j", "Ship", "--no-deps", "--var", "site=own"]).never_says("built as 1");
}

#[test]
#[ignore = "needs the sandbox"]
fn a_forks_run_goes_on_at_its_own_commit_without_secrets_or_the_docker_socket_needs_sandbox() {
    let yaml = "trigger: none\nsteps:\n- bash: ls; echo key=$(key). engine=$DOCKER_HOST.; test ! -S /run/docker.sock && test -e fixed";
    let site = Site::serving(repository(yaml), hooked("github"));
    let laptop = clone_of(&site).user_settings("secrets.key = 'the-laptops'\nmachines.backend = 'host'");
    let socket = laptop.scratch().join("docker.sock");
    drop(UnixListener::bind(&socket).unwrap());
    let laptop = laptop.env("DOCKER_HOST", format!("unix://{}", socket.display()));
    laptop.write("own.yml", "steps: [bash: echo engine=$DOCKER_HOST.]");
    laptop.run(&["own.yml", "--backend", "sandbox"]).code(0).says("engine=unix://");
    site.propose(PullRequest { fork: true, ..PullRequest::of(&site.commit_aside("proposed")) });
    site.post("runs/1/release").is(204);
    site.ends_as(1, "failed");
    site.client_in(&laptop, &site.token, &["pull", "1"]).code(0).says("gets no secrets").says("git fetch ");
    laptop.pipewright(&["shell", "-s", "key=given"]).code(2).says("gets no secrets");
    laptop.pipewright(&["shell", "-c", "touch fixed ~/escaped"]).code(0);
    laptop.pipewright(&["resume"]).code(0).says("proposed").says("key=. engine=.").says("uses the run's commit");
    assert!(!laptop.home().join("escaped").exists());
    laptop.pipewright(&["runs"]).says("succeeded");
}

#[test]
#[ignore = "needs the sandbox"]
fn a_pulled_jenkins_build_replays_steps_that_named_the_servers_paths_needs_sandbox() {
    let groovy = r#"
        node {
          checkout scm
          sh "echo first; touch ${env.WORKSPACE}/made"
          stash name: 'all', includes: 'made'
          def place = pwd()
          sh "test -e ${place}/made && test -e fixed"
          dir('other') { unstash 'all'; sh 'echo found $(ls) in $BUILD_NUMBER' }
        }"#;
    let site = Site::with_flags(jenkins_repository(groovy), &[]);
    site.define("app", json!({"pipelines": ["Jenkinsfile"]}));
    site.ends_as(1, "failed");
    let laptop = clone_of(&site);
    site.client_in(&laptop, &site.token, &["pull", "1"]).code(0);
    laptop.write("fixed", "");
    laptop.pipewright(&["resume"]).code(0).says("found made in 1").never_says("+ echo first");
}

#[test]
#[ignore = "needs the sandbox"]
fn the_paths_and_flags_in_a_servers_journal_count_for_nothing_needs_sandbox() {
    let site = Site::serving(repository("steps: [bash: 'touch left-here ~/escaped; exit 1']"), json!({}));
    site.ends_as(site.run_by_hand("app"), "failed");
    let laptop = clone_of(&site).file("../home/precious/file", "");
    let precious = laptop.state().join("../home/precious");
    let workspace = json!({"root": precious, "layer": precious.with_extension("layer"), "backend": "host"});
    let entries = [
        json!({"topic": "invocation", "value": {"flags": [{"backend": "host"}], "artifacts": precious}}),
        json!({"topic": "job:Job", "value": "began"}),
        json!({"topic": "job:Job", "value": {"machine": workspace}}),
        json!({"topic": "job:Job", "value": {"machine": [workspace["root"], workspace["layer"], "host"]}}),
    ];
    let journal = site.repository.state().join("server/runs/1/journal.jsonl");
    let added: String = entries.iter().map(|entry| format!("{entry}\n")).collect();
    std::fs::write(&journal, std::fs::read_to_string(&journal).unwrap() + &added).unwrap();

    site.client_in(&laptop, &site.token, &["pull", "1"]).code(0);
    laptop.pipewright(&["resume"]).code(1).says("exited with code");
    assert_eq!(std::fs::read_dir(&precious).unwrap().count(), 1);
    assert!(!laptop.home().join("escaped").exists());
}
