//! `runs`, `logs`, `artifacts`, `clean`, and the limits on what is kept.

use std::process::Stdio;

use pipewright_testkit::{Output, Project, json};

use crate::{pipeline, start_until_ready};

fn two_jobs() -> Project {
    pipeline(json!({"jobs": [
        {"job": "A", "steps": [
            {"bash": "echo apple; mkdir out; echo 12345 > out/f.txt", "displayName": "Make"},
            {"publish": "out", "artifact": "drop"},
        ]},
        {"job": "B", "steps": [
            {"bash": "echo banana", "displayName": "Peel"},
            {"bash": "printf 'bad \\033[2Jend'; exit 1", "displayName": "Slip"},
        ]},
    ]}))
}

/// Its step waits for as long as `~/wait` exists, unless `QUICK` is set.
fn waiting() -> Project {
    let script = "echo ready; while [ -e \"$HOME/wait\" ] && [ -z \"$QUICK\" ]; do sleep 0.05; done; echo done; exit 1";
    pipeline(json!({"steps": [{"bash": script}]})).file("../home/wait", "")
}

fn listed(project: &Project) -> Vec<String> {
    let runs = project.pipewright(&["runs", "--json"]).code(0).json();
    runs.as_array().unwrap().iter().map(|run| format!("{} {}", run["run"], run["result"].as_str().unwrap())).collect()
}

#[test]
fn runs_are_listed_and_summed_up() {
    let project = two_jobs();
    project.pipewright(&["logs"]).code(2).stderr_has("has no runs");
    project.run(&["-j", "A"]).code(0);
    project.run(&[]).code(1);
    assert_eq!(listed(&project), ["2 failed", "1 succeeded"]);
    project.pipewright(&["runs"]).code(0).stdout_has("RESULT").stdout_has("azure-pipelines.yml");
    project.pipewright(&["runs", "2"]).code(0).stdout_has("B > Slip");
    project.pipewright(&["runs", "9"]).code(2).stderr_has("there is no run 9");
}

#[test]
fn logs_are_chosen_by_job_step_and_pattern() {
    let project = two_jobs();
    project.run(&[]).code(1);
    project.pipewright(&["logs"]).code(0).stdout_has("[A] > Make\napple\n").stdout_has("bad end\n");
    project.pipewright(&["logs", "1", "-j", "b"]).code(0).stdout_has("banana").never_says("apple");
    assert_eq!(project.pipewright(&["logs", "--step", "P*l", "--json"]).lines(), ["banana"]);
    assert_eq!(project.pipewright(&["logs", "--failed"]).stdout, "[B] > Slip\nbad end\n");
    assert_eq!(project.pipewright(&["logs", "--grep", "^(apple|banana)", "--json"]).lines().len(), 2);
    project.pipewright(&["logs", "--grep", "cherry"]).code(1);
    project.pipewright(&["logs", "--grep", "("]).code(2);
    project.pipewright(&["logs", "--step", "Pell"]).code(2).stderr_has("Peel");
}

#[test]
fn following_ends_with_the_run() {
    let project = waiting();
    let mut run = start_until_ready(&project, "1");
    let follower = project.command(&["logs", "--follow"]).stdout(Stdio::piped()).spawn().unwrap();
    assert_eq!(listed(&project), ["1 running"]);
    std::fs::remove_file(project.home().join("wait")).unwrap();
    Output::from(follower.wait_with_output().unwrap()).code(0).stdout_has("ready\ndone\n");
    run.wait().unwrap();
}

#[test]
fn artifacts_are_listed_and_copied() {
    let project = two_jobs();
    project.run(&[]).code(1);
    project.pipewright(&["artifacts", "--files"]).code(0).stdout_has("drop  1 file, 6 B").stdout_has("f.txt");
    let copied = project.pipewright(&["artifacts", "1", "--name", "d*", "-o", "../copy", "--json"]).code(0);
    assert_eq!(copied.json(), json!([{"name": "drop", "bytes": 6, "files": [{"path": "f.txt", "bytes": 6}]}]));
    assert_eq!(std::fs::read_to_string(project.scratch().join("copy/drop/f.txt")).unwrap(), "12345\n");
    project.pipewright(&["artifacts", "--name", "dorp"]).code(2).stderr_has("no artifact `dorp`");
}

#[test]
fn neither_clean_nor_a_limit_removes_a_run_in_progress() {
    let project = waiting().user_settings("[history]\nkeep-runs = 2\nkeep-workspaces = 1");
    let mut run = start_until_ready(&project, "1");
    (0..3).for_each(|_| drop(project.run(&["--env", "QUICK=1"]).code(1)));
    assert_eq!(listed(&project), ["4 failed", "3 failed", "1 running"]);
    project.pipewright(&["clean", "--dry-run"]).code(0).stdout_has("Would remove 2 runs");
    project.pipewright(&["clean"]).code(0).stderr_has("Run 1 is in use").stdout_has("Removed 2 runs");
    let job_folders = || {
        let entries = std::fs::read_dir(project.state().join("jobs")).unwrap();
        entries.filter(|entry| entry.as_ref().unwrap().file_type().unwrap().is_dir()).count()
    };
    assert!(job_folders() == 1 && !project.state().join("runs/4").exists());
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_eq!(listed(&project), ["1 interrupted"]);
    project.pipewright(&["logs", "--follow"]).code(0).stderr_has("was interrupted");
    project.pipewright(&["clean", "--workspaces"]).code(0);
    assert!(job_folders() == 0 && !project.state().join("work/1").exists() && listed(&project).len() == 1);
}

#[test]
fn old_runs_and_workspaces_make_way() {
    let project = pipeline(json!({"steps": [{"bash": "yes | head -c 400000; exit 1"}]}))
        .user_settings("[history]\nmax-mib = 1\nkeep-workspaces = 1");
    (0..3).for_each(|_| drop(project.pipewright(&["run"]).code(1)));
    assert_eq!(listed(&project), ["3 failed", "2 failed"]);
    assert_eq!([1, 2, 3].map(|run| project.state().join(format!("work/{run}")).exists()), [false, false, true]);
}

#[test]
fn one_projects_limits_cost_no_other_project_a_run_or_a_workspace() {
    let roomy =
        pipeline(json!({"steps": [{"bash": "head -c 3M /dev/zero > bulk"}, {"publish": "bulk"}, {"bash": "false"}]}));
    roomy.run(&[]).code(1);
    let limits = "history = { max-mib = 1, keep-workspaces = 0, workspace-days = 0 }";
    let frugal = pipeline(json!({"steps": [{"bash": "true"}]})).file("pipewright.toml", limits);
    let frugal = frugal.env("PIPEWRIGHT_HOME", roomy.state());
    frugal.pipewright(&["trust"]).code(0);
    frugal.run(&[]).code(0);
    roomy.pipewright(&["artifacts", "1"]).code(0).stdout_has("1 file");
    assert!(roomy.state().join("work/1").exists());

    // The user's own file speaks for all projects.
    frugal.user_settings("history.max-mib = 1").run(&[]).code(0);
    roomy.pipewright(&["artifacts", "1"]).code(2).stderr_has("there is no run 1");
}
