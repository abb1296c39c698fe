//! What a job for a hosted Ubuntu image finds on this machine.

use pipewright_testkit::{Project, Value, json};

use crate::support::{pipeline, run_as_user, scripts_on_a_plain_system, with_only};

/// A pipeline on a machine with a few basic programs, and these scripts as further ones.
fn on_a_machine_with(document: Value, programs: &[(&str, &str)]) -> Project {
    let project = with_only(pipeline(document), &["git", "bash", "sh", "mkdir", "cp"]);
    for (name, script) in programs {
        project.write(&format!("../only/{name}"), format!("#!/bin/sh\n{script}\n"));
    }
    project
}

#[test]
fn python_and_pip_stand_in_for_a_hosted_job_and_never_for_the_users_own() {
    let steps = json!([{"bash": "python a; pip b; true"}]);
    let python3 = ("python3", "echo @@ python3 $*");
    let hosted = json!({"pool": {"vmImage": "ubuntu-22.04"}, "steps": steps});
    let output = on_a_machine_with(hosted.clone(), &[python3]).run(&[]).code(0).never_says("missing-program");
    assert_eq!(output.prints(), ["python3 a", "python3 -m pip b"]);
    let output = on_a_machine_with(hosted, &[python3, ("python", "echo @@ own")]).run(&[]).code(0);
    assert_eq!(output.prints(), ["own", "python3 -m pip b"]);
    let self_hosted = on_a_machine_with(json!({"pool": "Lab", "steps": steps}), &[python3]);
    assert!(self_hosted.run(&[]).code(0).stderr_has("needs `python`").prints().is_empty());
}

#[test]
fn installed_tools_get_the_images_variables() {
    let show = "echo @@ ${JAVA_HOME_71_X64#$HOME} ${GOROOT_1_71_X64#$HOME} ${CONDA#$HOME}; test $(CONDA) = $CONDA";
    let project = on_a_machine_with(json!({"steps": [{"bash": show}]}), &[])
        .file("../home/.jdks/a/release", "JAVA_VERSION=\"71.0.1\"\n")
        .file("../home/.jdks/a/bin/javac", "")
        .file("../home/sdk/go/VERSION", "go1.71.2\n")
        .file("../home/miniforge3/bin/conda", "");
    let output = project.run(&[]).code(0).never_says("Pre-job");
    assert_eq!(output.prints(), ["/.jdks/a /sdk/go /miniforge3"]);
    assert_eq!(project.run(&["--env", "CONDA=/own"]).code(0).prints(), ["/.jdks/a /sdk/go /own"]);
}

#[test]
fn a_tool_whose_variable_a_job_reads_is_installed_or_warned_of() {
    let document = json!({"steps": [{"bash": "echo @@ ${JAVA_HOME_71_X64:+set}"}]});
    on_a_machine_with(document.clone(), &[]).run(&[]).code(0).stdout_has("JAVA_HOME_71_X64 is not set");

    let java = "#!/bin/sh\necho 'java.version = 71'; echo \"java.home = ${0%/bin/java}\"";
    let install = r#"mkdir -p "$3/bin"; cp ~/java "$3/bin/java"; cp ~/java "$3/bin/javac""#;
    let project = on_a_machine_with(document, &[("mise", install)]).file("../home/java", java);
    assert_eq!(project.run(&[]).code(0).stdout_has("mise install-into java@71").prints(), ["set"]);
}

#[test]
#[ignore = "needs micromamba"]
fn needs_micromamba_conda_and_pypy_are_installed_for_a_job() {
    let project = pipeline(json!({"steps": [
        {"bash": "echo @@ $($CONDA/bin/conda --version | cut -d' ' -f1)"},
        {"task": "UsePythonVersion@0", "inputs": {"versionSpec": "pypy3.9"}},
        {"bash": "python -c 'import sys; print(\"@@\", sys.implementation.name, sys.version_info.minor)'"},
    ]}));
    // The real home says where packages come from.
    let project = project.env("HOME", std::env::home_dir().unwrap()).env("PIPEWRIGHT_BACKEND", "sandbox");
    assert_eq!(project.run(&[]).code(0).prints(), ["conda", "pypy 9"]);
}

#[test]
#[ignore = "needs npm"]
fn needs_npm_what_pip_and_npm_install_stays_in_the_job_even_on_the_host() {
    let install =
        "mkdir tool; echo '{\"name\": \"made-up\", \"version\": \"1.0.0\", \"bin\": \"cli.js\"}' >tool/package.json
        printf '#!/bin/sh\\necho @@ npm' >tool/cli.js; npm install --global --offline ./tool
        python -m zipfile -c made_up-1-py3-none-any.whl wheel/*; pip install --no-index *.whl";
    let project = scripts_on_a_plain_system(&[install, "made-up; python -m made_up"])
        .file("wheel/made_up.py", "print('@@ pip')")
        .file("wheel/made_up-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: made_up\nVersion: 1\n")
        .file("wheel/made_up-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        .file("wheel/made_up-1.dist-info/RECORD", "");
    assert_eq!(run_as_user(&project).code(0).prints(), ["npm", "pip"]);
    let project = project.user_settings("machines.pools.'*'.backend = 'host'");
    assert_eq!(run_as_user(&project).code(0).prints(), ["npm", "pip"]);
    assert!(!project.home().join(".local").exists());
}

#[test]
fn what_a_job_installs_globally_is_gone_even_from_a_kept_workspace() {
    let install = "test ! -e $PYTHONUSERBASE/installed && mkdir -p $PYTHONUSERBASE/installed";
    let project = pipeline(json!({"steps": [{"bash": install}]}));
    let project = project.user_settings("machines.pools.'*'.keep-workspaces = true");
    project.run(&[]).code(0);
    project.run(&[]).code(0);
}
