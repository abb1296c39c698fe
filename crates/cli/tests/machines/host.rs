//! No process outlives its job, even with nothing around the worker.

use pipewright_testkit::{Project, wait_until};

use crate::support::{Started, is_sleeping, script, unique_sleep};

/// A step that leaves a daemon in a session of its own, waits until that runs, and then does `last`.
fn leaving_a_daemon(last: &str) -> (Project, String) {
    let project = script(&format!(
        "setsid sleep $NAP >/dev/null 2>&1 &\nuntil grep -qs ^sleep /proc/$!/cmdline; do :; done\necho '@@ ready'\n{last}"
    ));
    let nap = unique_sleep(&project);
    (project.env("NAP", &nap), nap)
}

#[test]
fn a_daemon_ends_with_its_job() {
    let (project, nap) = leaving_a_daemon("");
    assert_eq!(project.run(&[]).code(0).prints(), ["ready"]);
    assert!(!is_sleeping(&nap));
}

#[test]
fn a_job_ends_when_pipewright_is_killed() {
    let (project, nap) = leaving_a_daemon("sleep $NAP");
    let run = Started::run(&project, &[]).ready();
    assert!(is_sleeping(&nap));
    run.signal("KILL").finish();
    wait_until("the job has ended", || !is_sleeping(&nap));
}

#[test]
fn a_job_ends_when_its_worker_is_killed() {
    let (project, nap) = leaving_a_daemon("kill -KILL $PPID; exec env -i sleep $NAP");
    project.run(&[]).code(1).says("lost the job's machine");
    assert!(!is_sleeping(&nap));
}
