use pipewright_testkit::{Output, project};

const PIPELINE: &str = "trigger:
  branches: {include: [main]}
  tags: {include: [v*]}
  paths: {exclude: [docs]}
jobs:
- job: Build
  pool: {vmImage: windows-latest}
  steps:
  - bash: touch $HOME/ran
    name: version
  - bash: notify
    displayName: Alarm
    condition: failed()
- job: Publish
  dependsOn: Build
  condition: and(succeeded(), startsWith(variables['Build.SourceBranch'], 'refs/tags/'))
  variables:
    number: $[ dependencies.Build.outputs['version.number'] ]
  steps:
  - bash: upload $(number)
    displayName: Upload
";

fn tested(tests: &str) -> Output {
    let project = project!().file("azure-pipelines.yml", PIPELINE).file("pipeline-tests.toml", tests).commit();
    let mut output = project.pipewright(&["test", "--junit", "../junit.xml"]);
    assert!(!project.home().join("ran").exists() && !project.state().exists());
    output.stdout += &std::fs::read_to_string(project.scratch().join("junit.xml")).unwrap_or_default();
    output
}

#[test]
fn made_up_results_and_outputs_decide_what_runs() {
    tested(
        r#"[[test]]
name = "a tag publishes"
branch = "refs/tags/v1"
given.version.outputs.number = "1.0"
triggers = true
runs = ["Build", "Publish > Upload"]
skips = ["Alarm"]
values.Upload = { script = "upload 1.0", "vars.number" = "1.*" }

[[test]]
name = "a failure raises the alarm"
branch = "refs/tags/v1"
given."Build > version".result = "failed"
result = "failed"
runs = ["Alarm"]
skips = ["Publish", "Upload"]

[[test]]
name = "docs build nothing"
changed = ["docs/a.md"]
triggers = false
"#,
    )
    .code(0)
    .stdout_has("3 passed, 0 failed");
}

#[test]
fn a_failed_expectation_is_explained_on_the_terminal_and_in_junit() {
    tested("[[test]]\nname = 'a <pull> request'\nbranch = 'refs/pull/1/merge'\nruns = ['Publish']")
        .code(1)
        .stdout_has("`Publish` should run, but it is skipped")
        .stdout_has("variables['Build.SourceBranch'] → 'refs/pull/1/merge'")
        .stdout_has("name=\"a &lt;pull&gt; request\"><failure message=");
}

#[test]
fn a_test_cannot_pass_by_naming_nothing() {
    tested("[[test]]\nskips = ['Publsh']").code(1).stdout_has("did you mean `Publish`?");
    tested("[[test]]\nname = 'empty'").code(1).stdout_has("expects nothing");
    tested("[[test]]\nruns = ['Build']\ngiven.vresion.result = 'failed'").code(1).stdout_has("no such step runs");
    tested("[[test]]\nrun = ['Build']").code(2).stderr_has("pipeline-tests.toml:2").stderr_has("did you mean `runs`?");
}

#[test]
fn the_examples_pass_their_own_tests() {
    let examples = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples");
    project!().pipewright(&["test", examples]).code(0).stdout_has("a tag releases");
}
