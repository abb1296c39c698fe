//! Slots and kept workspaces.

use std::fs;

use pipewright_testkit::{Project, Value, json};

use crate::support::{Started, pipeline, with_meeting_place};

fn in_the_lab(jobs: &[&str], script: &str, pool: &str) -> Project {
    let job = |name| json!({ "job": name, "steps": [{ "bash": script }] });
    let project = pipeline(json!({ "pool": "lab", "jobs": jobs.iter().map(job).collect::<Value>() }));
    project.user_settings(&format!("[machines.pools.lab]\n{pool}"))
}

/// Holds its job until the test lets go, the first time only.
const HOLD: &str =
    "if mkdir $MEET/held 2>/dev/null; then echo '@@ ready'; until [ -e $MEET/go ]; do sleep .05; done; fi";

#[test]
fn jobs_that_run_together_have_the_values_of_different_slots() {
    let script = "mkdir $MEET/$ID || exit; touch $MEET/seen$ID
        until [ -e $MEET/seen7 -a -e $MEET/seen8 ]; do sleep .05; done
        echo \"@@ $SITE\"; rmdir $MEET/$ID";
    let (project, _) =
        with_meeting_place(in_the_lab(&["a", "b", "c", "d"], script, "env = { ID = [7, 8], SITE = 'x' }"));
    assert_eq!(project.run(&[]).code(0).prints(), ["x"; 4]);
}

#[test]
fn capacity_holds_over_runs() {
    let (project, place) = with_meeting_place(in_the_lab(&["a"], HOLD, "capacity = 1"));
    let first = Started::run(&project, &[]).ready();
    let second = Started::run(&project, &[]).until("for a free slot in the pool `lab`");
    fs::write(place.join("go"), "").unwrap();
    first.finish().code(0);
    second.finish().code(0);
}

#[test]
fn a_kept_workspace_serves_one_run_at_a_time() {
    let script = format!(
        "echo >> $(Build.BinariesDirectory)/uses; echo \"@@ $(wc -l < $(Build.BinariesDirectory)/uses)\"\n{HOLD}"
    );
    let (project, place) = with_meeting_place(in_the_lab(&["a"], &script, "keep-workspaces = true"));
    let first = Started::run(&project, &[]).ready();
    assert_eq!(project.run(&[]).code(0).prints(), ["1"]);
    fs::write(place.join("go"), "").unwrap();
    first.finish().code(0);
    assert_eq!(project.run(&[]).code(0).prints(), ["2"]);
    assert_eq!(project.user_settings("").run(&[]).code(0).prints(), ["1"]);
}

#[test]
fn workspace_clean_acts_on_a_kept_workspace() {
    let steps = json!([{ "bash": "cd $(Build.BinariesDirectory); echo \"@@ [$(ls)]\"; touch built" }]);
    let project = pipeline(
        json!({ "pool": "lab", "jobs": [{ "job": "a", "workspace": { "clean": "outputs" }, "steps": steps }] }),
    );
    let project = project.user_settings("machines.pools.lab.keep-workspaces = true");
    for _ in 0..2 {
        assert_eq!(project.run(&[]).code(0).prints(), ["[]"]);
    }
}

#[test]
fn a_pool_with_no_value_for_any_slot_is_a_mistake() {
    in_the_lab(&["a"], "true", "env.ID = []").run(&[]).code(2).stderr_has("the list is empty");
}
