//! No process outlives its job, even with nothing around the worker.

use pipewright_testkit::{Project, project, wait_until};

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
    project.run(&[]).code(1).stdout_has("lost the job's machine");
    assert!(!is_sleeping(&nap));
}

#[test]
fn a_worker_serves_the_next_job_with_nothing_left_of_the_last() {
    let pipeline = "jobs:
- job: first
  variables: { own: mine }
  steps:
  - bash: |
      setsid sleep 600 >/dev/null 2>&1 &
      echo $! $PPID > \"$HOME/ids\"
- job: second
  dependsOn: first
  steps:
  - bash: |
      read daemon worker < \"$HOME/ids\"
      echo \"@@ [$OWN] $((worker == PPID)) $(kill -0 $daemon 2>/dev/null || echo gone)\"
";
    let project = project!().file("azure-pipelines.yml", pipeline).commit();
    assert_eq!(project.run(&[]).code(0).prints(), ["[] 1 gone"]);
    assert_eq!(std::fs::read_dir(project.state().join("work")).unwrap().count(), 0);
}
