use pipewright_testkit::json;

use crate::site::{Site, WAIT_FOR_GATE};
use crate::{FILE, repository};

#[test]
fn polling_finds_new_commits_and_branches_but_does_not_build_what_was_there() {
    let site = Site::start(repository("steps:\n- bash: echo"));
    site.admin(&["project", "add", "app", site.repository.root().to_str().unwrap(), "--poll", "1"]);
    site.wait_for_none("pipelines WHERE NOT discovered");
    let commit = site.commit("a", "Change");
    assert_eq!(site.ends_as(1, "succeeded")["revision"]["commit"], commit);
    site.repository.git(&["branch", "topic"]);
    site.ends_as(2, "succeeded");
    assert_eq!(site.causes(), ["refs/heads/main IndividualCI", "refs/heads/topic IndividualCI"]);
}

#[test]
fn a_project_says_when_its_pipeline_is_not_in_the_repository() {
    let site = Site::start(repository("steps:\n- bash: echo"));
    site.admin(&["project", "add", "app", site.repository.root().to_str().unwrap(), "--pipeline", "Jenkinsfile"]);
    site.wait_for_none("projects WHERE fetch_fault IS NULL");
    site.get("projects").says("has no file `Jenkinsfile`");
}

/// Makes every schedule due, and waits until each has had its turn.
pub fn let_time_pass(site: &Site) {
    site.database().execute("UPDATE schedules SET due = 1", []).unwrap();
    site.wait_for_none("schedules WHERE due = 1");
}

#[test]
fn a_schedule_runs_its_branches_only_after_a_change() {
    let schedule = "schedules: [{cron: '0 3 29 2 *', displayName: Leap, branches: {include: [main]}}]";
    let repository =
        repository(&format!("trigger: none\n{schedule}\nsteps:\n- bash: echo $(Build.CronSchedule.DisplayName) year"));
    repository.git(&["branch", "other"]);
    let site = Site::serving(repository, json!({"poll_seconds": 1}));
    let_time_pass(&site);
    site.ends_as(1, "succeeded");
    assert!(site.log(1).contains("Leap year"));
    let_time_pass(&site);
    assert_eq!(site.causes(), ["refs/heads/main Schedule"]);
    let commit = site.commit("a", "Change");
    site.wait_for_none(&format!("branches WHERE reference = 'refs/heads/main' AND commit_id != '{commit}'"));
    let_time_pass(&site);
    assert_eq!(site.ends_as(2, "succeeded")["revision"]["commit"], commit);
}

const PUBLISHES: &str = "steps:\n- bash: echo built-$(Build.BuildId) > out\n- {publish: out, artifact: drop}";
const FOLLOWS: &str = "
resources:
  pipelines: [{pipeline: up, source: app, trigger: {branches: [main]}}]
steps:
- {download: up, artifact: drop}
- bash: cat $(Pipeline.Workspace)/up/drop/out";

#[test]
fn the_end_of_a_pipeline_starts_one_that_names_it() {
    let repository = repository(PUBLISHES).file("next.yml", FOLLOWS).commit();
    repository.git(&["branch", "other"]);
    let site = Site::serving(repository, json!({"pipelines": [FILE, "next.yml"]}));
    site.api("POST", "pipelines/app/runs", json!({"branch": "other"})).is(201);
    site.ends_as(1, "succeeded");
    site.run_by_hand("app");
    assert_eq!(site.ends_as(3, "succeeded")["pipeline"], "app-next");
    assert!(site.log(3).contains("built-2"));
    assert_eq!(site.causes()[1..], ["refs/heads/main Manual", "refs/heads/main ResourceTrigger"]);
}

#[test]
fn another_project_reads_artifacts_only_if_it_is_trusted() {
    let site = Site::serving(repository(PUBLISHES).file("next.yml", FOLLOWS).commit(), json!({}));
    site.define("other", json!({"pipelines": ["next.yml"]}));
    site.run_by_hand("app");
    site.ends_as(2, "failed");
    site.define("app", json!({"trusts": ["oth*"]}));
    site.ends_as(site.run_by_hand("other"), "succeeded");
}

#[test]
fn the_form_offers_the_parameters_and_the_run_gets_them() {
    let yaml = "
parameters:
- {name: colour, displayName: Which colour, values: [red, green], default: red}
- {name: loud, type: boolean, default: true}
- {name: list, type: object, default: [a, b]}
steps:
- bash: echo ${{ parameters.colour }} ${{ parameters.loud }} ${{ join('+', parameters.list) }}";
    let site = Site::serving(repository(yaml), json!({}));
    let admin = site.as_admin();
    admin.get("/pipelines/app/start").says("Which colour").says("<option value=\"true\" selected>").says("- a\n- b");
    admin.post("/pipelines/app/start", "parameter.colour=blue").is(400).says("red, green");
    admin.post("/pipelines/app/start", "parameter.PATH=x").is(400).says("no parameter");
    admin.post("/pipelines/app/start", "branch=refs/pull/1/head").is(404);
    admin
        .post("/pipelines/app/start", "parameter.colour=green&parameter.loud=false&parameter.list=-+x%0D%0A-+y")
        .is(303);
    assert_eq!(site.ends_as(1, "succeeded")["user"], "admin");
    assert!(site.log(1).contains("green False x+y"));
}

#[test]
fn a_broken_pipeline_fails_and_says_why() {
    let site = Site::serving(repository("steps:\n- bsah: echo"), json!({}));
    let run = site.ends_as(site.run_by_hand("app"), "failed");
    assert!(run["detail"].as_str().unwrap().contains("azure-pipelines.yml:2"), "{run}");
}

#[test]
fn a_download_takes_the_run_that_triggered_and_not_the_latest() {
    let follows = FOLLOWS.replace("steps:\n", &format!("steps:\n- bash: {WAIT_FOR_GATE}\n"));
    let repository = repository(PUBLISHES).file("next.yml", follows).commit();
    let site = Site::serving(repository, json!({"pipelines": [FILE, "next=next.yml"]}));
    site.ends_as(site.run_by_hand("app"), "succeeded");
    site.ends_as(site.run_by_hand("app"), "succeeded");
    site.open_gate();
    site.ends_as(2, "succeeded");
    assert!(site.log(2).contains("built-1"), "{}", site.log(2));
}
