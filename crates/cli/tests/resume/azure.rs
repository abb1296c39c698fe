//! `resume` and `--no-deps` for Azure pipelines.

use pipewright_testkit::{Output, Project, Value, json};

use crate::{NO_RECORD, on_every_back_end, pipeline, resume, start_until_ready};

on_every_back_end!(here: ten_steps_go_on_from_the_ninth);
on_every_back_end!(elsewhere: a_distant_job_goes_on_in_the_copy_of_its_folder);

fn step(name: &str, script: &str) -> Value {
    json!({"bash": format!("set -e; echo '@@ {name}'; {script}"), "displayName": name})
}

fn rewrite(project: &Project, document: Value) {
    project.write("azure-pipelines.yml", format!("{document:#}"));
}

fn ten_steps_go_on_from_the_ninth(backend: &str) {
    let mut steps = vec![
        step("1", "mkdir build; touch -d 2020-01-01 build/a; ln build/a build/b; echo changed >> kept.txt"),
        step("2", "echo '##vso[task.setvariable variable=color]green'; echo \"##vso[task.prependpath]$PWD/build\""),
        step("3", "printf '#!/bin/sh\\necho tool' > build/tool; chmod +x build/tool; echo outside > ~/outside"),
        step("4", "echo \"$PWD $(Build.BuildId) $(Build.BuildNumber) $(n) $(stat -c %y kept.txt)\" > build/facts"),
    ];
    steps.extend((5..9).map(|number| step(&number.to_string(), ":")));
    steps.extend([step("9", "./nine.sh"), step("10", "git status --short --untracked-files=no | sed 's/^/@@ /'")]);
    steps.push(json!({"bash": "echo '@@ tidy'; rm -rf build ~/outside", "condition": "always()"}));
    let project = pipeline(json!({"variables": {"n": "$[counter('n', 5)]"}, "steps": steps}));
    let project = project.file("kept.txt", "kept\n").file("gone.txt", "").commit().file("nine.sh", "#!/bin/sh\nexit 1");
    let project = project.user_settings(NO_RECORD);
    let first = project.run(&["--backend", backend]).code(1);
    assert_eq!(first.prints().join(" "), "1 2 3 4 5 6 7 8 9 tidy");

    std::fs::remove_file(project.root().join("gone.txt")).unwrap();
    project.write(
        "nine.sh",
        r#"#!/bin/bash -ex
        test "$(cat build/facts)" = "$PWD $BUILD_BUILDID $BUILD_BUILDNUMBER $N $(stat -c %y kept.txt)"
        test ! -e gone.txt -a build/a -ef build/b -a "$(git rev-parse HEAD)" = "$BUILD_SOURCEVERSION"
        git fetch -q origin
        echo "@@ $COLOR $(tool) $(date -r build/a +%Y) $(cat ~/outside || echo afresh)""#,
    );
    let second = resume(&project, &[]).code(0).stdout_has("background are not restored");
    let second = second.stdout_has("run 1 has no record of which files its steps read");
    // Only the sandbox can preserve more than the job's own folder.
    let outside = if backend == "sandbox" { "outside" } else { "afresh" };
    assert_eq!(second.prints(), ["9", &format!("green tool 2020 {outside}"), "10", " M kept.txt", "tidy"]);
    assert_eq!(std::fs::read_dir(project.state().join("work")).unwrap().count(), 0);
    project.pipewright(&["logs", "--step", "8"]).stdout_has("@@ 8");
    resume(&project, &["1"]).code(2).stderr_has("nothing failed in run 2");
}

fn producer_and_consumer(check: &str) -> Value {
    let set = "echo '##vso[task.setvariable variable=v;isOutput=true]seven'";
    json!({"jobs": [
        {"job": "Make", "steps": [
            {"bash": format!("echo '@@ make'; mkdir out; echo made > out/f; {set}"), "name": "set"},
            {"publish": "out", "artifact": "drop_$(Build.BuildId)"},
        ]},
        {"job": "Use", "dependsOn": "Make", "variables": {"v": "$[dependencies.Make.outputs['set.v']]"}, "steps": [
            step("check", check),
            {"download": "current", "artifact": "drop_$(Build.BuildId)"},
            {"bash": "echo \"@@ $(v) $(Build.BuildId) $(cat ../drop_*/f)\""},
            {"publish": "azure-pipelines.yml", "artifact": "report", "condition": "always()"},
        ]},
        {"job": "Last", "dependsOn": "Use", "steps": [step("last", ":")]},
    ]})
}

#[test]
fn a_job_that_passed_is_carried_over_with_its_outputs_and_artifacts() {
    let project = pipeline(producer_and_consumer("false"));
    project.run(&[]).code(1);
    assert_eq!(resume(&project, &[]).code(1).prints(), ["check"]);
    rewrite(&project, producer_and_consumer("true"));
    let third = resume(&project, &["1"]).code(0).stderr_has("carried over from run 1");
    assert_eq!(third.prints(), ["check", "seven 1 made", "last"]);
    assert_eq!(third.jobs(), ["Last succeeded", "Make succeeded", "Use succeeded"]);
    let report =
        |run| std::fs::read_to_string(project.state().join(format!("runs/{run}/artifacts/report/azure-pipelines.yml")));
    assert!(report(1).unwrap().contains("; false") && report(3).unwrap().contains("; true"));
    assert_eq!(resume(&project, &["--from", "check"]).code(0).prints(), ["check", "seven 1 made", "last"]);
}

#[test]
fn a_job_alone_takes_what_it_needs_from_the_last_run_that_has_it() {
    let project = pipeline(producer_and_consumer("true"));
    project.run(&["-j", "Use", "--no-deps"]).code(1).stdout_has("no earlier run has the artifacts and outputs of Make");
    project.run(&["-j", "Make"]).code(0);
    project.run(&["-j", "Last", "--no-deps"]).code(0);
    for _ in 0..2 {
        assert_eq!(project.run(&["-j", "Use", "--no-deps"]).code(0).prints(), ["check", "seven 2 made"]);
    }
}

#[test]
fn without_a_record_steps_are_told_apart_after_an_edit() {
    let plain = |text: &str| json!({"bash": text});
    let project =
        pipeline(json!({"steps": [plain("echo @@ a"), plain("echo @@ b"), plain("echo @@ c"), plain("false")]}));
    let project = project.user_settings(NO_RECORD);
    project.run(&[]).code(1);
    rewrite(
        &project,
        json!({"steps": [plain("echo @@ new"), plain("echo @@ a"), plain("echo @@ c"), plain("echo @@ d; false")]}),
    );
    assert_eq!(resume(&project, &[]).code(1).prints(), ["new", "d"]);
    rewrite(
        &project,
        json!({"steps": [plain("echo @@ new"), plain("echo @@ A"), plain("echo @@ c"), plain("echo @@ e")]}),
    );
    assert_eq!(resume(&project, &[]).code(0).stdout_has("was edited since it passed").prints(), ["e"]);
}

#[test]
fn from_goes_back_or_forward() {
    let set = |value: &str| format!("echo \"@@ was $V\"; echo '##vso[task.setvariable variable=v]{value}'");
    let project =
        pipeline(json!({"steps": [step("a", &set("1")), step("b", &set("2")), step("c", "false"), step("d", ":")]}));
    project.run(&[]).code(1);
    resume(&project, &["--from", "nowhere"]).code(2).stderr_has("there is no step `nowhere`");
    assert_eq!(resume(&project, &["--from", "b"]).code(1).stdout_has("is not undone").prints(), ["b", "was 1", "c"]);
    assert_eq!(resume(&project, &["--from", "d"]).code(0).stderr_has("Steps skipped on request").prints(), ["d"]);
}

#[test]
fn flags_come_back_and_secrets_do_not() {
    let sets = "echo '##vso[task.setvariable variable=made;isSecret=true]'$(rev <<< 'terc3s-wen'); \
                echo '##vso[task.setvariable variable=url]me:$(key)@db'";
    let uses = "grep -q yes ok; test $(url) = me:$(key)@db; echo \"@@ $(v) $PLAIN ${#MY_TOKEN} $(made)\"";
    let project = pipeline(json!({"steps": [step("sets", sets), step("uses", uses)]})).file("ok", "no");
    let given = ["-s", "key=hunter2", "--env", "MY_TOKEN=t0ken-1"];
    project.run(&[&given[..], &["--var", "v=1", "--env", "PLAIN=p"]].concat()).code(1);
    ["hunter2", "t0ken-1", "new-s3cret"].iter().for_each(|secret| project.assert_not_stored(secret));
    project.write("ok", "yes");
    resume(&project, &[]).code(2).stderr_has("--secret key=… --env MY_TOKEN=…");
    resume(&project, &given).code(1).stdout_has("the secret `made`, which a step set, is not restored");
    let last = resume(&project, &[&given[..], &["-s", "made=other", "--var", "v=2"]].concat()).code(0);
    assert_eq!(last.prints(), ["uses", "2 p 7 ***"]);
}

#[test]
fn a_secure_file_is_not_preserved_and_comes_again() {
    let project = pipeline(json!({"steps": [
        {"task": "DownloadSecureFile@1", "name": "key", "inputs": {"secureFile": "key.pem"}},
        step("use", "test -e ok; wc -c < $(key.secureFilePath) | sed 's/^/@@ /'"),
        {"bash": ":", "condition": "always()"},
    ]}));
    let project =
        project.file("../key.pem", "private-bits").user_settings("[azure.secure-files]\n'key.pem' = '../key.pem'");
    project.run(&[]).code(1);
    project.assert_not_stored("private-bits");
    project.write("ok", "");
    assert_eq!(resume(&project, &[]).code(0).prints(), ["use", "12"]);
}

#[test]
fn edits_follow_a_checkout_that_was_moved() {
    let project = pipeline(json!({"steps": [
        {"checkout": "self", "fetchDepth": 1},
        step("move", "cd ..; mv s inner; mkdir s; mv inner s/"),
        step("use", "git -C inner log --oneline > /dev/null; sh inner/script.sh"),
    ]}));
    project.write("script.sh", "exit 1");
    project.run(&[]).code(1);
    project.write("script.sh", "echo '@@ mended'");
    assert_eq!(resume(&project, &[]).code(0).prints(), ["use", "mended"]);
}

#[test]
fn a_deployment_goes_on_in_the_hook_that_failed() {
    let hooks = json!({
        "preDeploy": {"steps": [step("pre", "touch ../ready")]},
        "deploy": {"steps": [step("one", ":"), step("two", "test -e ../ready -a -n \"$GO\"")]},
        "on": {"failure": {"steps": [step("undo", "rm ../ready")]}, "success": {"steps": [step("done", ":")]}},
    });
    let project = pipeline(json!({"jobs": [{"deployment": "D", "environment": "e", "strategy": {"runOnce": hooks}}]}));
    assert_eq!(project.run(&[]).code(1).prints(), ["pre", "one", "two", "undo"]);
    assert_eq!(resume(&project, &["--var", "go=1"]).code(0).prints(), ["two", "done"]);
}

#[test]
fn a_kept_workspace_is_resumed_as_it_was_whatever_ran_in_it_since() {
    let project = pipeline(json!({"pool": "lab", "steps": [
        step("write", "echo $(Build.BuildId) > ../id"),
        step("read", "test -n \"$GO\"; echo \"@@ $(cat ../id)\""),
    ]}));
    let project = project.user_settings("[machines.pools.lab]\nkeep-workspaces = true");
    project.run(&[]).code(1);
    project.run(&["--var", "go=1"]).code(0);
    assert_eq!(resume(&project, &["1", "--var", "go=1"]).code(0).prints(), ["read", "1"]);
}

#[test]
fn a_run_that_was_killed_goes_on_and_one_without_its_workspace_starts_over() {
    let project =
        pipeline(json!({"steps": [step("a", ":"), step("b", "echo ready; [ -n \"$GO\" ] || sleep 1000; false")]}));
    let mut run = start_until_ready(&project, "1");
    resume(&project, &[]).code(2).stderr_has("run 1 is in progress");
    run.kill().and_then(|()| run.wait()).unwrap();
    let again = |project| -> Output { resume(project, &["--var", "go=1"]).code(1) };
    assert_eq!(again(&project).prints(), ["b"]);
    project.pipewright(&["clean", "--workspaces"]).code(0);
    assert_eq!(again(&project).stdout_has("its workspace is gone").prints(), ["a", "b"]);
}

/// Such a copy has whole seconds for times and no hard links, and holds nothing from outside the job's folder.
fn a_distant_job_goes_on_in_the_copy_of_its_folder(backend: &str) {
    let project = pipeline(json!({"steps": [
        {"task": "DownloadSecureFile@1", "inputs": {"secureFile": "key.pem"}},
        step("build", "mkdir build; touch -d 2020-01-01 build/a; ln -s /usr/bin build/bin; pwd > build/place"),
        step("check", "./check.sh"),
        {"bash": "echo '@@ tidy'; rm -rf build", "condition": "always()"},
    ]}));
    let settings = "azure.secure-files.'key.pem' = '../key.pem'";
    let project =
        project.file("check.sh", "#!/bin/sh\nexit 1").file("../key.pem", "private-bits").user_settings(settings);
    let kept = || std::fs::read_dir(project.state().join("work")).map_or(0, Iterator::count);
    project.run(&["--backend", backend]).code(1).stderr_has("pipewright shell 1 Job");
    project.assert_not_stored("private-bits");
    resume(&project, &["--backend", "sandbox"]).code(1).says("cannot be the same on `sandbox`");

    project.write(
        "check.sh",
        "#!/bin/sh -e\ncd \"$(cat build/place)\"; echo @@ $(date -r build/a +%Y) $(readlink build/bin)",
    );
    assert_eq!(resume(&project, &["--backend", backend]).code(0).prints(), ["check", "2020 /usr/bin", "tidy"]);
    assert_eq!(kept(), 0);

    project.write("check.sh", "#!/bin/sh\nexit 1");
    project.run(&["--backend", backend]).code(1);
    assert_eq!(kept(), 1);
    project.pipewright(&["clean", "--workspaces"]).code(0);
    assert_eq!(kept(), 0);
    let project = project.user_settings(&format!("{settings}\nmachines.copy-back-mib = 0"));
    project.run(&["--backend", backend]).code(1).stderr_has("pipewright resume").never_says("pipewright shell");
    assert_eq!(resume(&project, &[]).code(1).says("its workspace is gone").prints(), ["build", "check", "tidy"]);
}
