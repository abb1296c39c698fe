use pipewright_testkit::{json, wait_until};

use crate::forge::{NO_COMMIT, SECRET, deliver, hooked, push};
use crate::repository;
use crate::site::{Site, gated};

#[test]
fn a_kill_interrupts_what_ran_and_loses_nothing_that_waited() {
    let yaml = gated("").replace("echo waiting", "echo $$ > ~/pid; echo waiting");
    let mut site = Site::serving(repository(&yaml).file("../state/server/server.toml", "parallel-runs = 1"), json!({}));
    let [running, queued] = [(); 2].map(|()| site.run_by_hand("app"));
    site.wait_for_output(running, "waiting");
    let step = std::fs::read_to_string(site.repository.home().join("pid")).unwrap();
    site.kill();
    let is_alive =
        || site.repository.program("bash").args(["-c", "kill -0 $0", step.trim()]).output().unwrap().status.success();
    wait_until("the step has ended too", || !is_alive());
    site.open_gate();
    site.restart();
    site.ends_as(running, "interrupted");
    assert!(site.log(running).contains("waiting"));
    site.ends_as(queued, "succeeded");
}

#[test]
fn whenever_the_kill_comes_each_webhook_and_schedule_gives_one_run() {
    let yaml = "schedules: [{cron: '0 3 29 2 *', always: true}]\nsteps:\n- bash: echo";
    let mut site = Site::serving(repository(yaml), hooked("github"));
    let delays = [0, 15, 40, 80, 150, 300];
    for (count, delay) in (1..).zip(delays) {
        let commit = site.commit("a", "Change");
        site.database().execute("UPDATE schedules SET due = 1", []).unwrap();
        deliver(&site.url, "github", SECRET, &commit, true, &push("refs/heads/main", NO_COMMIT, &commit)).is(202);
        std::thread::sleep(std::time::Duration::from_millis(delay));
        site.restart();
        for rows in ["deliveries WHERE due IS NOT NULL", "schedules WHERE due = 1", "runs WHERE finished IS NULL"] {
            site.wait_for_none(rows);
        }
        let causes = site.causes();
        assert_eq!(
            (causes.len(), causes.iter().filter(|cause| cause.ends_with("Schedule")).count()),
            (2 * count, count)
        );
    }
    assert!(
        site.runs().iter().all(|run| run["state"] == "succeeded" || run["state"] == "interrupted"),
        "{:#?}",
        site.runs()
    );
}

#[test]
fn a_backup_taken_while_serving_can_be_served() {
    let mut site =
        Site::serving(repository(&gated("").replace("echo waiting", "echo $(key) | rev; echo waiting")), json!({}));
    site.api("PUT", "projects/app/secrets/key", json!({"value": "kept-safe"})).is(204);
    site.wait_for_output(site.run_by_hand("app"), "waiting");
    site.repository.pipewright(&["serve", "--listen", "127.0.0.1:0"]).code(1).says("another server");
    site.admin(&["backup", "../copy"]);
    site.repository.pipewright(&["admin", "backup", "../copy"]).code(2).says("not empty");
    site.kill();
    site.open_gate();
    std::fs::rename(site.repository.state(), site.repository.scratch().join("lost")).unwrap();
    std::fs::rename(site.repository.scratch().join("copy"), site.repository.state()).unwrap();
    site.restart();
    site.ends_as(1, "interrupted");
    site.ends_as(site.run_by_hand("app"), "succeeded");
    assert!(site.log(1).contains("waiting") && site.log(2).contains("efas-tpek"));
}

#[test]
fn numbers_counters_and_failed_runs_go_on_from_a_backup_at_another_path() {
    let yaml = "name: 1.$(Rev:r)\nvariables: {serial: \"$[counter('a', 100)]\"}
steps:\n- bash: echo $(Build.BuildNumber) $(serial); test -e ~/gate";
    let mut site = Site::serving(repository(yaml), json!({}));
    site.ends_as(site.run_by_hand("app"), "failed");
    site.admin(&["backup", "../copy"]);
    site.kill();
    std::fs::remove_dir_all(site.repository.state()).unwrap();
    std::os::unix::fs::symlink("copy", site.repository.state()).unwrap();
    site.open_gate();
    site.restart();
    assert_eq!(site.ends_as(site.run_by_hand("app"), "succeeded")["number"], 2);
    assert!(site.log(2).contains("1.2 101"), "{}", site.log(2));
    site.api("POST", "runs/1/rerun", json!({"only_failed": true})).is(201);
    site.ends_as(3, "succeeded");
}
