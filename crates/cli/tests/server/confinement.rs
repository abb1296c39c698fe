use pipewright_testkit::{json, project};

use crate::forge::{PullRequest, hooked};
use crate::repository;
use crate::site::Site;

#[test]
fn neither_the_servers_environment_nor_the_repositorys_settings_reach_a_step() {
    let settings = "[env]\nFROM_REPOSITORY = 'leaked'";
    let repository =
        repository("steps:\n- bash: env").file("pipewright.toml", settings).commit().env("SITE_NOTE", "leaked");
    let site = Site::serving(repository, json!({"settings": "env.FROM_ADMIN = 'meant'"}));
    site.ends_as(site.run_by_hand("app"), "succeeded");
    let log = site.log(1);
    assert!(log.contains("FROM_ADMIN=meant") && !log.contains("leaked") && !log.contains("PIPEWRIGHT_HOME"), "{log}");
    site.get("runs/1/events").says("pipewright.toml is not read here");
}

#[test]
fn a_job_runs_on_the_host_only_if_an_admin_says_so() {
    let site = Site::with_flags(repository("steps:\n- bash: touch ~/touched"), &[]);
    site.define("app", json!({}));
    site.run_when(site.run_by_hand("app"), |run| run["finished"].is_i64());
    assert!(!site.repository.home().join("touched").exists());
    site.define("app", json!({"settings": "machines.backend = 'host'"}));
    site.ends_as(site.run_by_hand("app"), "succeeded");
    assert!(site.repository.home().join("touched").exists());
}

#[test]
fn a_pipeline_clones_from_this_machine_only_below_an_admins_rewrite() {
    let private = project!().file("steps.yml", "steps:\n- bash: echo private").commit();
    let using = |name: &str| {
        format!(
            "resources: {{repositories: [{{repository: it, type: github, name: '{name}'}}]}}\nsteps:\n- template: steps.yml@it"
        )
    };
    let climbing = format!("team/../../{}/project", private.scratch().file_name().unwrap().to_str().unwrap());
    let site = Site::start(repository(&using("team/project")).file("climbs.yml", using(&climbing)).commit());
    let settings = format!("url-rewrites.'https://github.com/team/' = '{}/'", private.scratch().display());
    site.define("app", json!({"settings": settings, "pipelines": [crate::FILE, "climbs.yml"]}));
    site.ends_as(site.run_by_hand("app"), "succeeded");
    let refused = site.ends_as(site.run_by_hand("app-climbs"), "failed");
    assert!(refused["detail"].as_str().unwrap().contains("not allowed"), "{refused}");
}

#[test]
fn a_forks_pull_request_waits_for_approval_of_each_commit() {
    let site = Site::serving(repository("steps:\n- bash: touch ~/touched"), hooked("github"));
    (0..2).for_each(|_| site.propose(PullRequest { fork: true, ..PullRequest::of(&site.commit_aside("a")) }));
    assert_eq!(site.runs().iter().map(|run| run["state"].clone()).collect::<Vec<_>>(), ["canceled", "held"]);
    site.post("runs/1/release").is(409);
    site.post("runs/2/release").is(204);
    site.run_when(2, |run| run["finished"].is_i64());
    assert!(!site.repository.home().join("touched").exists(), "it ran on the host");
}

#[test]
#[ignore = "needs the sandbox"]
fn a_job_sees_neither_the_servers_state_nor_other_jobs_needs_sandbox() {
    let site = Site::with_flags(repository("steps:\n- bash: touch left-behind; exit 1"), &[]);
    site.define("app", json!({}));
    site.ends_as(site.run_by_hand("app"), "failed");
    let look = format!("steps:\n- bash: cd {}; find . -maxdepth 6", site.repository.state().display());
    site.repository.write("look.yml", look);
    site.commit("a", "Look");
    site.define("other", json!({"pipelines": ["look.yml"]}));
    let run = site.run_by_hand("other");
    site.ends_as(run, "succeeded");
    let seen = site.log(run);
    assert!(seen.contains(&format!("./server/work/{run}/")), "{seen}");
    for hidden in ["sqlite", "secrets.key", "left-behind", "projects/1", "server/runs"] {
        assert!(!seen.contains(hidden), "{hidden} in {seen}");
    }
}

const LEAVES_TRACES: &str = "
trigger: none
steps:
- {task: Cache@2, inputs: {key: 'k | $(Build.BuildId)', restoreKeys: k, path: kept}}
- bash: |
    mkdir -p kept; echo \"key=${KEY:0:4} cache=$(ls kept) tools=$(ls $AGENT_TOOLSDIRECTORY) fork=$SYSTEM_PULLREQUEST_ISFORK\"
    touch kept/$BUILD_REASON $AGENT_TOOLSDIRECTORY/$BUILD_REASON
  env: {KEY: $(key)}";

#[test]
#[ignore = "needs the sandbox"]
fn a_fork_gets_no_secret_and_leaves_nothing_for_other_runs_needs_sandbox() {
    let site = Site::with_flags(repository(LEAVES_TRACES), &[]);
    site.define("app", hooked("github"));
    site.api("PUT", "projects/app/secrets/key", json!({"value": "real-secret"})).is(204);
    site.ends_as(site.run_by_hand("app"), "succeeded");
    site.propose(PullRequest { fork: true, ..PullRequest::of(&site.commit_aside("a")) });
    site.post("runs/2/release").is(204);
    site.ends_as(2, "succeeded");
    site.ends_as(site.run_by_hand("app"), "succeeded");
    assert!(site.log(2).contains("key=$(ke cache= tools= fork=True"), "{}", site.log(2));
    assert!(site.log(3).contains("key=real cache=Manual tools=Manual fork=False"), "{}", site.log(3));
}

#[test]
#[ignore = "needs the sandbox"]
fn each_forks_pull_request_has_download_caches_of_its_own_needs_sandbox() {
    let script = "mkdir -p ~/.cache/pip; echo found=$(ls ~/.cache/pip).; touch ~/.cache/pip/$(Build.BuildId); sleep 2";
    let site = Site::with_flags(repository(&format!("trigger: none\nsteps:\n- bash: {script}")), &[]);
    site.define("app", hooked("github"));
    site.ends_as(site.run_by_hand("app"), "succeeded");
    for (run, number) in [(2, 7), (3, 8), (4, 7)] {
        site.propose(PullRequest { fork: true, number, ..PullRequest::of(&site.commit_aside("a")) });
        site.post(&format!("runs/{run}/release")).is(204);
        site.ends_as(run, "succeeded");
    }
    site.ends_as(site.run_by_hand("app"), "succeeded");
    for (run, found) in [(2, "found=."), (3, "found=."), (4, "found=2."), (5, "found=1.")] {
        assert!(site.log(run).contains(found), "{}", site.log(run));
    }
    assert!(!site.repository.state().join("server/checkpoints").exists());
}

#[test]
fn a_pull_request_is_trusted_only_if_its_head_is_on_the_branch_that_it_names() {
    for forge in ["github", "gitlab", "gitea"] {
        let site =
            Site::serving(repository("trigger: none\npr: {autoCancel: false}\nsteps: [bash: echo]"), hooked(forge));
        let propose = |has_branch: bool| {
            site.propose(PullRequest { forge, has_branch, ..PullRequest::of(&site.commit_aside("a")) });
            let run = site.runs().pop().unwrap();
            assert_eq!((run["state"] == "held", &run["pull_request"]["fork"]), (!has_branch, &json!(!has_branch)));
        };
        // First there is no such branch, then there is, and then the head lies beyond it.
        for has_branch in [false, true, false] {
            propose(has_branch);
        }
    }
}
