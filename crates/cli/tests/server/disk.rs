//! The server on a disk of 64 MiB, of which it keeps a tenth free.

use pipewright_testkit::{json, wait_until};

use crate::repository;
use crate::site::Site;

/// The pipeline `app` passes, and `app-greedy` runs `script`.
fn on_a_small_disk(script: &str) -> Site {
    let greedy = json!({"trigger": "none", "steps": [{"bash": script}]});
    let repository = repository("trigger: none\nsteps: [bash: echo]").file("greedy.yml", greedy.to_string()).commit();
    let site = Site::start(repository.on_small_disk(64));
    let definition = json!({"url": site.repository.root(), "pipelines": [crate::FILE, "greedy.yml"]});
    site.api("PUT", "projects/app", definition).is(200);
    site.ends_as(site.run_by_hand("app"), "succeeded");
    site
}

#[test]
#[ignore = "needs unshare"]
fn needs_unshare_a_job_that_fills_the_disk_stops_no_other() {
    let fill = "cat /dev/zero > bulk";
    for script in [fill, &format!("{fill}; sleep 600"), "cat /dev/zero", "cat /dev/zero > $AGENT_TOOLSDIRECTORY/bulk"] {
        let mut site = on_a_small_disk(script);
        let greedy = site.run_when(site.run_by_hand("app-greedy"), |run| run["finished"].is_i64());
        assert_eq!(greedy["state"], "failed", "{script}: {greedy}");
        wait_until("there is room again", || site.health().status == 200);
        site.ends_as(site.run_by_hand("app"), "succeeded");
        site.restart();
        site.ends_as(site.run_by_hand("app"), "succeeded");
    }
}

#[test]
#[ignore = "needs unshare"]
fn needs_unshare_while_something_else_fills_the_disk_runs_wait_and_the_server_says_why() {
    let mut site = on_a_small_disk("true");
    site.kill();
    site.repository.shell(r#"cat /dev/zero > "$PIPEWRIGHT_HOME/bulk"; true"#);
    site.restart();
    wait_until("the server is unhealthy", || site.health().status == 503);
    site.health().says("less than its reserve of 6 MiB");
    let run = site.run_by_hand("app");
    site.get("queue").says("waiting because the disk");
    site.repository.shell(r#"rm "$PIPEWRIGHT_HOME/bulk""#);
    site.ends_as(run, "succeeded");
    site.health().is(200);
}
