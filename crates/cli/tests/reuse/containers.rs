//! Reads, checkpoints and caches of steps in containers.

use pipewright_testkit::{Project, json, project};

use crate::{pipeline, reuse, slow_step, step};

macro_rules! on_both_engines {
    ($($case:ident),* $(,)?) => {
        mod needs_docker { $(#[test] #[ignore] fn $case() { super::$case("docker") })* }
        mod needs_podman { $(#[test] #[ignore] fn $case() { super::$case("podman") })* }
    };
}

on_both_engines!(only_work_in_the_jobs_folder_is_reused, downloads_are_kept_and_installations_are_not);

fn image() -> String {
    std::env::var("PIPEWRIGHT_TEST_IMAGE").unwrap_or_else(|_| "testbed/base".into())
}

fn with_work(backend: &str, script: &str) -> Project {
    let project = pipeline(json!({"steps": [slow_step("work", script), step("last", "sh -e last.sh")]}));
    project.file("a.txt", "1").file("last.sh", "").commit().env("PIPEWRIGHT_BACKEND", backend)
}

fn only_work_in_the_jobs_folder_is_reused(engine: &str) {
    let backend = format!("{engine}:{}", image());
    // Other tests use the engine meanwhile, and what they do to it would count as this job's work.
    let apart = |project: Project| project.user_settings("machines.docker-socket = false");
    let project = apart(with_work(&backend, "cp a.txt made; rm $(mktemp)"));
    project.run(&[]).code(0);
    project.write("last.sh", "git log -1; echo @@ $(cat made)");
    assert_eq!(reuse(&project).code(0).prints(), ["last", "1"]);
    project.write("a.txt", "2");
    assert_eq!(reuse(&project).code(0).prints(), ["work", "last", "2"]);

    for (script, cause) in [
        ("touch /tmp/tool", "/tmp/tool has changed in the container"),
        ("sleep 1000 > /dev/null 2>&1 &", "a process is running in the background"),
    ] {
        let project = apart(with_work(&backend, script));
        project.run(&[]).code(0);
        project.write("last.sh", ": edited");
        assert_eq!(reuse(&project).code(0).stderr_has(cause).prints(), ["work", "last"]);
    }
}

#[test]
#[ignore = "needs Docker"]
fn needs_docker_a_step_that_makes_an_image_is_not_reused() {
    let project = with_work("sandbox", &format!("docker tag {} made-by-a-step; docker rmi made-by-a-step", image()));
    project.run(&[]).code(0);
    project.write("last.sh", ": edited");
    assert_eq!(reuse(&project).code(0).stderr_has("engine's images").prints(), ["work", "last"]);
}

/// A tool's cache is set up only in an image that has its `program`.
fn in_image_with(program: &str, script: &str) -> Project {
    let project = project!().file("../stand-in", "#!/bin/sh\n");
    let volume = format!("{}:/usr/local/bin/{program}:ro", project.scratch().join("stand-in").display());
    let container = json!({"image": image(), "options": format!("-v {volume}")});
    project.write("azure-pipelines.yml", json!({"container": container, "steps": [{"bash": script}]}).to_string());
    project.commit().env("PIPEWRIGHT_BACKEND", "auto")
}

fn downloads_are_kept_and_installations_are_not(engine: &str) {
    let script =
        "cd ~/.m2/repository; echo @@ $(find . -name '*.pom'); mkdir -p got/1 made/1; touch got/1/a.pom made/1/b.pom
        echo 'a.pom>central=' > got/1/_remote.repositories; echo 'b.pom>=' > made/1/_remote.repositories";
    let project = in_image_with("java", script).user_settings(&format!("machines.engine = '{engine}'"));
    assert!(project.run(&[]).code(0).prints().is_empty());
    assert_eq!(project.run(&[]).code(0).prints(), ["./got/1/a.pom"]);
}

#[test]
#[ignore = "needs Docker"]
fn needs_docker_pnpm_is_told_to_use_the_kept_store() {
    let script = r#"cd "$(cut -d'"' -f2 ~/.config/pnpm/rc)"; echo @@ $(ls); touch fetched"#;
    let project = in_image_with("node", script);
    assert!(project.run(&[]).code(0).prints().is_empty());
    assert_eq!(project.run(&[]).code(0).prints(), ["fetched"]);
}
