//! What is refused or said before a run, and `doctor`.

use std::io::Write;
use std::process::Stdio;

use pipewright_testkit::{Output, Project, json, project};

use crate::support::{pipeline, script, with_only, without_sandbox};

/// Only ever planned, never run.
fn naming_a_metadata_address(condition: &str) -> Project {
    let step = json!({ "bash": "echo 169.254.169.254", "displayName": "Ask the cloud", "condition": condition });
    pipeline(json!({ "steps": [step] }))
}

#[test]
fn a_metadata_address_is_refused_unless_skipped_or_allowed() {
    const REFUSED: &str = "`run` will be refused";
    let project = naming_a_metadata_address("succeeded()");
    for backend in ["host", "sandbox", "docker:image"] {
        project
            .pipewright(&["plan", "--backend", backend])
            .code(0)
            .stderr_has(REFUSED)
            .stderr_has("--skip-step 'Ask the cloud'");
    }
    project.pipewright(&["plan", "--skip-step", "Ask the cloud"]).code(0).never_says(REFUSED);
    project.user_settings("allow = ['metadata-address']").pipewright(&["plan"]).code(0).never_says(REFUSED);
    naming_a_metadata_address("false").pipewright(&["plan"]).code(0).never_says(REFUSED);
}

#[test]
fn auto_without_a_sandbox_says_so_and_goes_on() {
    let output = without_sandbox(script("echo '@@ ran'")).run(&[]).code(0);
    assert_eq!(output.stdout_has("no sandbox").stdout_has("refuses namespaces").prints(), ["ran"]);
}

#[test]
fn auto_without_a_sandbox_refuses_to_change_the_machine_unasked() {
    without_sandbox(script("if false; then sudo true; fi")).run(&[]).code(2).stderr_has("uses sudo");
    let project = without_sandbox(script("rm -r ~/build")).file("../home/build/kept", "");
    project.run(&[]).code(2).stderr_has("deletes in your home").stderr_has("--backend host");
    assert!(project.home().join("build").exists());
    project.run(&["--backend", "host"]).code(0).never_says("no sandbox");
    assert!(!project.home().join("build").exists());
}

#[test]
fn a_sandbox_that_was_asked_for_is_never_replaced_by_the_host() {
    let output = without_sandbox(script("echo '@@ ran'")).run(&["--backend", "sandbox"]).code(3);
    assert!(output.stdout_has("there is no sandbox here").prints().is_empty());
}

/// Ignored only because it needs util-linux's `script` for a terminal.
#[test]
#[ignore]
fn needs_sandbox_on_a_terminal_the_host_is_asked_about_once() {
    let project = without_sandbox(script("touch ~/ran")).env("BINARY", env!("CARGO_BIN_EXE_pipewright"));
    let answering = |answer: &str| {
        let mut terminal = project.program("script");
        terminal.args(["-qec", "\"$BINARY\" run", "/dev/null"]).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = terminal.spawn().unwrap();
        child.stdin.as_mut().unwrap().write_all(answer.as_bytes()).unwrap();
        Output::from(child.wait_with_output().unwrap())
    };
    answering("\n").code(2).stdout_has("[y/N]");
    assert!(!project.home().join("ran").exists());
    answering("y\n").code(0).stdout_has("[y/N]");
    answering("").code(0).never_says("[y/N]");
}

#[test]
fn what_a_back_end_cannot_do_is_said_by_name() {
    let project = script("echo '@@ ran'");
    assert!(project.run(&["--offline"]).code(1).stdout_has("`host` cannot honour --offline").prints().is_empty());
    let project = with_only(project, &["git", "bash", "sh"]);
    for (backend, client) in [("ssh:127.0.0.1", "ssh"), ("slurm", "srun"), ("kubernetes:image", "kubectl")] {
        project.run(&["--backend", backend]).code(3).stdout_has(&format!("`{client}`"));
    }
}

#[test]
fn a_container_job_is_unavailable_without_an_engine() {
    let project = pipeline(json!({ "container": "image", "steps": [{ "bash": "echo '@@ ran'" }] }));
    let project = with_only(project, &["git", "bash", "sh"]);
    project.run(&[]).code(3).stdout_has("docker is not installed").stdout_has("--container image=none");
    assert_eq!(project.run(&["--container", "image=none"]).code(0).prints(), ["ran"]);
}

#[test]
fn doctor_names_what_is_missing_and_fails_only_for_what_all_pipelines_need() {
    let output = without_sandbox(with_only(project!(), &["git", "bash"])).pipewright(&["doctor"]).code(0);
    output
        .stdout_has("sudo apparmor_parser --replace /etc/apparmor.d/pipewright")
        .stdout_has("install PowerShell")
        .stdout_has("install the package git-lfs");
    with_only(project!(), &["bash"]).pipewright(&["doctor"]).code(1).stdout_has("checkouts need it");
}

#[test]
fn the_apparmor_profile_names_this_binary() {
    let project = project!();
    let binary = project.scratch().join("a [b]");
    std::fs::copy(project.binary(), &binary).unwrap();
    let mut doctor = project.program("sh");
    doctor.args(["-c", r#""$0" doctor --apparmor-profile"#]).arg(&binary);
    let attachment = format!(r#"profile pipewright "{}/a \[b\]" flags=(unconfined)"#, project.scratch().display());
    Output::from(doctor.output().unwrap()).code(0).stdout_has(&attachment).stdout_has("userns,");
}
