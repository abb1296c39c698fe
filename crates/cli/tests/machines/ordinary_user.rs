//! Folders that a user other than root cannot read or remove. Only root can set these tests up.

use std::fs;
use std::os::unix::fs::chown;

use pipewright_testkit::{Output, Project, json, project};

use crate::support::{as_nobody, pipeline};

/// Gives a function that runs `pipewright` as an ordinary user.
fn as_a_user(project: &Project) -> impl Fn(&[&str]) -> Output {
    let words = as_nobody(project);
    move |arguments| project.program(&words[0]).args(&words[1..]).args(arguments).output().unwrap().into()
}

/// Makes a folder root's, as a container that a step starts would leave it.
fn give_to_root(folder: &str) {
    chown(folder, Some(0), Some(0)).unwrap();
}

const LEAVE_A_FOLDER: &str = "test ! -e left && mkdir left && touch left/file own && echo @@ $PWD/left";

#[test]
#[ignore = "needs root"]
fn needs_root_a_pools_workspace_with_a_folder_of_roots_is_set_aside() {
    let azure = json!({"jobs": [{"job": "a", "pool": "own", "workspace": {"clean": "all"}, "steps": [{"bash": LEAVE_A_FOLDER}]}]});
    let jenkins =
        project!().file("Jenkinsfile", format!("node('own') {{ deleteDir(); sh '{LEAVE_A_FOLDER}' }}")).commit();
    for project in [pipeline(azure), jenkins] {
        let project = project.user_settings("machines.pools.own.keep-workspaces = true");
        let pipewright = as_a_user(&project);
        give_to_root(&pipewright(&["run", "--json"]).code(0).prints()[0]);
        pipewright(&["run"]).code(0).says("set aside");
        pipewright(&["run"]).code(0).never_says("set aside");
    }
}

#[test]
#[ignore = "needs root"]
fn needs_root_a_failed_jobs_folder_that_cannot_be_removed_is_reported_once() {
    let project = pipeline(json!({"steps": [{"bash": format!("{LEAVE_A_FOLDER}; exit 1")}]}));
    let project = project.user_settings("history.keep-workspaces = 1");
    let pipewright = as_a_user(&project);
    give_to_root(&pipewright(&["run", "--json"]).code(1).prints()[0]);
    pipewright(&["run"]).says("set aside");
    pipewright(&["run"]).never_says("clean-up is incomplete");
    assert!(fs::exists(project.state().join("work/1")).is_ok_and(|exists| !exists));
}

#[test]
#[ignore = "needs root"]
fn needs_root_credentials_that_cannot_be_taken_out_of_a_workspace_are_warned_of() {
    let sign_in = json!({"task": "npmAuthenticate@0", "inputs": {"workingFile": ".npmrc", "customEndpoint": "feed"}});
    let after_the_failure =
        |script: &str| json!([sign_in, {"bash": "exit 1"}, {"bash": script, "condition": "always()"}]);
    let cases = [
        (after_the_failure("true"), false),
        (after_the_failure("mkdir -m 0 locked"), true),
        (json!([sign_in, {"bash": "chmod 400 .npmrc; chmod 500 .; exit 1"}]), true),
        (json!([{"bash": "chmod 500 $AGENT_TEMPDIRECTORY; echo $(key); exit 1"}]), true),
    ];
    for (steps, is_warned_of) in cases {
        let settings = "secrets.key = 'private-key'\nazure.connections.feed = { url = 'https://feed.test/', password = 'private-word' }";
        let project = pipeline(json!({"steps": steps})).file(".npmrc", "").user_settings(settings);
        let output = as_a_user(&project)(&["run"]).code(1);
        assert_eq!(output.all().contains("credentials may be left"), is_warned_of, "{}", output.all());
        if !is_warned_of {
            project.assert_not_stored("private-");
        }
    }
}
