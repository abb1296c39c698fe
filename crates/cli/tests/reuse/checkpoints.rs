//! What a checkpoint holds, when none is taken, and for how long it is kept.

use pipewright_testkit::{Project, Value, json};

use crate::{SLOW, in_sandbox, pipeline, resume, reuse, size_of, slow_step, step};

/// These steps, and a last one that reads `last.sh`.
fn ending_in_a_script(mut steps: Vec<Value>) -> Project {
    steps.push(step("last", "bash -e last.sh"));
    in_sandbox(pipeline(json!({ "steps": steps })).file("last.sh", "").commit())
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_checkpoint_holds_the_folder_the_sandbox_and_the_variables() {
    let prepare = "pwd > place; touch -d 2020-01-01 old; ln old linked; echo changed >> kept.txt
        rm ~/removed; rm -r ~/folder; mkdir ~/folder; echo tool > /tmp/tool
        echo '##vso[task.setvariable variable=color]green'; echo '##vso[build.updatebuildnumber]seven'";
    let project = ending_in_a_script(vec![slow_step("prepare", prepare), step("quick", "mkdir once")]);
    let project = project.file("kept.txt", "kept\n").file("../home/removed", "").file("../home/folder/inside", "");
    project.run(&[]).code(0);
    project.write(
        "last.sh",
        r#"test "$(cat place)" = "$PWD" -a old -ef linked -a ! -e ~/removed -a ! -e ~/folder/inside
        test "$(git rev-parse HEAD)" = "$BUILD_SOURCEVERSION"
        echo @@ $COLOR $BUILD_BUILDNUMBER $(date -r old +%Y) $(cat /tmp/tool kept.txt)"#,
    );
    let second = reuse(&project).code(0).stderr_has("2 steps, Checkout self to prepare, from run 1");
    assert_eq!(
        second.stderr_has("too quick for a checkpoint").prints(),
        ["quick", "last", "green seven 2020 tool kept changed"]
    );
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_checkpoints_share_their_data_and_fall_under_the_limits() {
    let project = ending_in_a_script(vec![slow_step("fill", "head -c 8M /dev/urandom > bulk"), slow_step("more", ":")]);
    let project = project.user_settings("history.keep-workspaces = 2");
    let folder = project.state().join("checkpoints");
    project.run(&[]).code(0);
    for number in 2..=4 {
        project.write("last.sh", format!("test -s bulk # {number}"));
        assert_eq!(reuse(&project).code(0).prints(), ["last"]);
    }
    assert!((8 << 20..9 << 20).contains(&size_of(&folder)), "{}", size_of(&folder));
    assert_eq!([2, 3, 4].map(|run| folder.join(run.to_string()).exists()), [false, true, true]);

    project.pipewright(&["clean", "--workspaces"]).code(0).stdout_has("8.");
    assert_eq!(size_of(&folder), 0);
    let project = project.user_settings("history.max-mib = 4");
    project.write("last.sh", ": again");
    assert_eq!(reuse(&project).stderr_has("its checkpoint has been removed").prints(), ["fill", "more", "last"]);
    assert_eq!(size_of(&folder), 0);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_checkpoint_holds_no_login_and_the_login_comes_again() {
    let project = ending_in_a_script(vec![
        json!({"task": "DownloadSecureFile@1", "name": "key", "inputs": {"secureFile": "key.pem"}}),
        json!({"task": "npmAuthenticate@0", "inputs": {"workingFile": ".npmrc", "customEndpoint": "feed"}}),
        slow_step("install", "test -n '$(token)'"),
    ]);
    let settings = "azure.secure-files.'key.pem' = '../key.pem'
        azure.connections.feed = { url = 'http://127.0.0.1:9/npm/', password = 'feed-password' }";
    let project = project.file(".npmrc", "fund=false\n").file("../key.pem", "private-bits").user_settings(settings);
    let flags = ["--reuse", "-s", "token=script-secret"];
    project.run(&flags).code(0);
    assert!(project.state().join("checkpoints/1").exists());
    for secret in ["private-bits", "feed-password", "script-secret"] {
        project.assert_not_stored(secret);
    }
    project.write("last.sh", "echo @@ $(wc -c < $KEY_SECUREFILEPATH) $(grep -c _authToken .npmrc)");
    assert_eq!(project.run(&flags).code(0).prints(), ["last", "12 1"]);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_work_outside_a_checkpoint_is_done_again() {
    let again = |project: &Project, cause: &str| {
        project.run(&[]).code(0);
        project.write("last.sh", ": edited");
        assert_eq!(reuse(project).stderr_has(cause).prints(), ["work", "last"]);
    };
    let with = |script: &str| ending_in_a_script(vec![slow_step("work", script)]);
    std::thread::scope(|scope| {
        scope.spawn(|| again(&with("sleep 1000 > /dev/null &"), "a process is running in the background"));
        scope.spawn(|| again(&with(":").env("PIPEWRIGHT_BACKEND", "host"), "not in a sandbox"));
        let writes = with("touch ~/shared/new").user_settings("machines.sandbox.writable = ['~/shared']");
        again(&writes, "shared has changed");
    });
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_reuse_leaves_a_failed_run_to_be_resumed() {
    let project = ending_in_a_script(vec![step("prepare", &format!("{SLOW}; echo $RANDOM$RANDOM > made"))]);
    project.write("last.sh", "test -e tried || { touch tried; false; }");
    project.run(&[]).code(1);
    assert_eq!(reuse(&project).code(1).prints(), ["last"]);
    assert_eq!(resume(&project, &["1"]).code(0).prints(), ["last"]);
    // That passed only because of what the failed attempt had left.
    assert_eq!(reuse(&project).code(1).prints(), ["last"]);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_job_after_one_that_ran_again_goes_on_from_its_checkpoint() {
    let project = pipeline(json!({"jobs": [
        {"job": "Lint", "steps": [step("lint", "cat a.txt")]},
        {"job": "Build", "dependsOn": "Lint", "steps": [slow_step("build", ":"), step("tail", ":")]},
    ]}));
    let project = in_sandbox(project.file("a.txt", "1").commit());
    project.run(&[]).code(0);
    project.write("a.txt", "2");
    assert_eq!(reuse(&project).code(0).prints(), ["lint", "tail"]);
}
