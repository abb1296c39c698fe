//! Which of an Azure pipeline's jobs `--reuse` takes over whole.

use pipewright_testkit::{Project, json};

use crate::{artifacts_of, pipeline, reuse, step};

fn one_job_each(scripts: &[(&str, &str)]) -> Project {
    let jobs: Vec<_> =
        scripts.iter().map(|(name, script)| json!({"job": name, "steps": [step(name, script)]})).collect();
    pipeline(json!({ "jobs": jobs })).file("src/a.txt", "a").file("b.txt", "b").commit()
}

fn ran_again(project: &Project, arguments: &[&str]) -> Vec<String> {
    let mut names = project.run(&[&["--reuse"], arguments].concat()).code(0).prints();
    names.sort();
    names
}

#[test]
fn an_edit_runs_the_jobs_that_read_the_file_or_the_commit() {
    let project = one_job_each(&[
        ("reads", "cat src/a.txt"),
        ("moves", "mv src elsewhere"),
        ("other", "cat b.txt; ls -l src"),
        ("git", "git log -1"),
        ("names", "echo $BUILD_SOURCEVERSION"),
        ("number", "echo $(Build.BuildId)"),
    ]);
    project.run(&[]).code(0);
    assert_eq!(ran_again(&project, &[]), ["number"]);
    project.write("src/a.txt", "edited");
    assert_eq!(ran_again(&project, &[]), ["git", "moves", "names", "number", "reads"]);
    project.pipewright(&["why", "reads"]).stdout_has("it read src/a.txt, which changed");
    project.pipewright(&["why", "other"]).stdout_has("carried over from run 1");
    project.write("new.txt", "");
    assert_eq!(reuse(&project).stderr_has("new.txt was added").prints().len(), 6);
}

#[test]
fn each_job_comes_from_the_latest_run_that_suits_it() {
    let project = one_job_each(&[("a", "cat src/a.txt"), ("b", "cat b.txt")]);
    project.run(&["-j", "a"]).code(0);
    project.run(&["-j", "b"]).code(0);
    project.write("b.txt", "edited");
    assert_eq!(ran_again(&project, &[]), ["b"]);
    project.write("b.txt", "b");
    reuse(&project).stderr_has("carried over from run 1").stderr_has("carried over from run 2");
    assert_eq!(project.run(&[]).prints().len(), 2);
}

#[test]
fn other_variables_secrets_or_surroundings_run_everything_again() {
    let project = one_job_each(&[("job", ":")]);
    project.run(&["-s", "key=first-value"]).code(0);
    for (flags, cause) in [
        (&["-s", "key=other-value"][..], "a secret has changed"),
        (&["-s", "key=other-value", "--var", "mode=debug"], "a variable"),
        (&["-s", "key=other-value", "--env", "CC=clang"], "--env has changed"),
    ] {
        assert_eq!(project.run(&[&["--reuse"], flags].concat()).stderr_has(cause).prints(), ["job"]);
    }
    project.run(&[]).code(0);
    let project = project.env("TERM", "other").env("SHLVL", "9");
    assert!(ran_again(&project, &[]).is_empty());
    reuse(&project.env("CFLAGS", "-O3")).stderr_has("the environment variable CFLAGS has changed");
}

#[test]
fn a_job_is_not_reused_if_what_it_takes_from_another_has_changed() {
    let set = "echo \"##vso[task.setvariable variable=v;isOutput=true]$(cat b.txt)\"";
    let project = pipeline(json!({"jobs": [
        {"job": "Make", "steps": [{"bash": set, "name": "set"}, {"publish": "a.txt", "artifact": "made"}]},
        {"job": "Use", "dependsOn": "Make", "variables": {"v": "$[dependencies.Make.outputs['set.v']]"}, "steps": [
            {"checkout": "none"},
            {"download": "current"},
            step("use", "cat ../made/a.txt > result; printenv V >> result"),
            {"publish": "result", "artifact": "used"},
        ]},
    ]}));
    let project = project.file("a.txt", "a1 ").file("b.txt", "b1").commit();
    project.run(&[]).code(0);
    assert!(ran_again(&project, &[]).is_empty());
    assert_eq!(artifacts_of(&project, 2), artifacts_of(&project, 1));
    // Run 3 renews only the first job, so run 4 must notice for itself that the second is out of date.
    project.write("a.txt", "a2 ");
    project.run(&["-j", "Make"]).code(0);
    assert_eq!(reuse(&project).stderr_has("has been published anew").prints(), ["use"]);
    project.write("b.txt", "b2");
    assert_eq!(ran_again(&project, &[]), ["use"]);
    assert_eq!(artifacts_of(&project, 5)["used/result"], "a2 b2\n");
}

#[test]
fn reuse_expires() {
    let project = one_job_each(&[("job", ":")]);
    project.run(&[]).code(0);
    let journal = project.state().join("runs/1/journal.jsonl");
    // Without its first digit, a time is decades ago.
    let aged = std::fs::read_to_string(&journal).unwrap().replace(r#""ended":1"#, r#""ended":"#);
    std::fs::write(journal, aged).unwrap();
    assert_eq!(reuse(&project).stderr_has("it ran more than 72 hours ago").prints(), ["job"]);
}

#[test]
fn a_stand_in_repository_is_watched_too() {
    let project = pipeline(json!({
        "resources": {"repositories": [{"repository": "tools", "type": "git", "name": "team/tools"}]},
        "steps": [{"checkout": "tools"}, step("use", "cat tool.txt")],
    }));
    let project = project.file("../tools/tool.txt", "1").file("../tools/unread.txt", "1").commit();
    let flags = ["--repo", "tools=../tools"];
    project.run(&flags).code(0);
    project.write("../tools/unread.txt", "2");
    assert!(ran_again(&project, &flags).is_empty());
    project.write("../tools/tool.txt", "2");
    project.run(&[&flags[..], &["--reuse"]].concat()).stderr_has("it read tool.txt@tools");
}
