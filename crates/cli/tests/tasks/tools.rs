use crate::{pipeline, with_programs};

/// A `node` that answers as this version.
fn node(version: &str) -> String {
    format!("#!/bin/bash\nif [ \"$1\" = -p ]; then echo {version}; echo \"$0\"; else echo '@@ {version}'; fi\n")
}

const NODE: &str = "steps:\n- {task: UseNode@1, inputs: {version: $(v)}}\n- bash: node\n";

#[test]
fn the_highest_installed_match_is_used_and_never_another_version() {
    let mut project = with_programs(pipeline(NODE), &[]);
    for (folder, version) in [("v71.2.0", "71.2.0"), ("v71.10.0", "71.10.0"), ("v72.0.0", "73.0.0")] {
        project = project.file(&format!("../home/.nvm/versions/node/{folder}/bin/node"), node(version));
    }
    assert_eq!(project.run(&["--var", "v=71.x"]).code(0).prints(), ["71.10.0"]);
    let refused = project
        .run(&["--var", "v=72"])
        .code(1)
        .stdout_has("there is no node 72 here")
        .stdout_has("73.0.0")
        .stdout_has("micromamba");
    assert!(refused.prints().is_empty());
}

#[test]
fn a_missing_version_is_installed_once_and_checked() {
    let install = r#"echo "@@ installing $2"; mkdir -p "$3/bin"; cp "$HOME/node" "$3/bin/""#;
    let project = with_programs(pipeline(NODE), &[("mise", install)]).file("../home/node", node("74.1.0"));
    project.run(&["--var", "v=75"]).code(1).stdout_has("the installed tool is not node 75");
    assert_eq!(project.run(&["--var", "v=74.x"]).code(0).prints(), ["installing node@74", "74.1.0"]);
    assert_eq!(project.run(&["--var", "v=74.x"]).code(0).prints(), ["74.1.0"]);
}

#[test]
fn python_comes_from_uv_as_an_environment_of_the_jobs_own() {
    let python = r#"#!/bin/bash
case $1 in
  -c) echo 3.71.2; echo "$0" ;;
  -m) mkdir -p "${@: -1}/bin"; cp "$0" "${@: -1}/bin/python" ;;
  *) echo "@@ ${0#"$AGENT_TEMPDIRECTORY"}" ;;
esac"#;
    let install = r#"mkdir -p "$4/cpython-$5/bin"; cp "$HOME/python" "$4/cpython-$5/bin/python3""#;
    let yaml = "steps:\n- {task: UsePythonVersion@0, inputs: {versionSpec: 3.71}}\n- bash: python\n";
    let project = with_programs(pipeline(yaml), &[("uv", install)]).file("../home/python", python);
    assert_eq!(project.run(&[]).code(0).prints(), ["/step-2-python/bin/python"]);
    project.run(&[]).code(0).never_says("uv python install");
}

#[test]
#[ignore = "needs micromamba and conda-forge"]
fn needs_micromamba_the_examples_install_cache_test_and_publish() {
    for (example, artifact) in [("python", "wheel"), ("node", "package")] {
        let project = pipewright_testkit::project!();
        let source = format!("{}/../../examples/{example}/.", env!("CARGO_MANIFEST_DIR"));
        assert!(project.program("cp").args(["-R", &source, "."]).status().unwrap().success());
        // The real home says where packages come from.
        let project = project.commit().env("HOME", std::env::home_dir().unwrap()).env("PIPEWRIGHT_BACKEND", "auto");
        let first = project.run(&["--artifacts", "../got"]).code(0).stdout_has("There is no cache");
        assert_eq!(first.events("tests")[0]["passed"], 2);
        assert_eq!(project.scratch().join("got").join(artifact).read_dir().unwrap().count(), 1);
        project.run(&[]).code(0).stdout_has("Restoring the cache").never_says("micromamba create");
    }
}
