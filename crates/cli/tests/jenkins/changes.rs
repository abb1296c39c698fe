//! What a build has changed since the last one, or against a target branch.

use crate::jenkinsfile;

const PIPELINE: &str = r#"pipeline { agent none; stages {
  stage('Docs') { when { changeset 'docs/**' }; steps { echo '@@ docs' } }
  stage('Fix') { when { changelog '.*fix.*' }; steps { echo '@@ fix' } }
  stage('List') { steps { script {
    for (set in currentBuild.changeSets) { for (entry in set.items) { echo "@@ ${entry.affectedPaths}" } }
  } } }
} }"#;

#[test]
fn a_build_is_compared_with_the_last_of_its_branch() {
    let project = jenkinsfile(PIPELINE);
    assert_eq!(project.run(&[]).code(0).stdout_has("no earlier build to compare with").prints(), [""; 0]);
    let project = project.file("docs/a b.md", "a").commit();
    project.git(&["commit", "--allow-empty", "-qm", "Empty"]);
    project.write("main.c", "");
    project.git(&["add", "."]);
    project.git(&["commit", "-qm", "A fix"]);
    assert_eq!(project.run(&[]).code(0).prints(), ["docs", "fix", "[docs/a b.md]", "[]", "[main.c]"]);
    assert_eq!(project.run(&[]).code(0).prints(), [""; 0]);
    project.write("docs/a b.md", "uncommitted");
    assert_eq!(project.run(&[]).code(0).prints(), ["docs", "[docs/a b.md]"]);
}

#[test]
fn a_pull_request_is_compared_with_its_target() {
    let project = jenkinsfile(PIPELINE);
    project.git(&["checkout", "-qb", "topic"]);
    let project = project.file("docs/a.md", "a").commit();
    for _ in 0..2 {
        assert_eq!(project.run(&["--var", "CHANGE_TARGET=main"]).code(0).prints(), ["docs", "[docs/a.md]"]);
    }
}

#[test]
fn a_plan_decides_a_changeset_only_if_it_is_told_the_paths() {
    let project = jenkinsfile(PIPELINE);
    let verdict =
        |flags: &[&str]| project.pipewright(&[&["plan", "--json"], flags].concat()).json()["jobs"][0]["would"].clone();
    assert_eq!(
        [verdict(&["--changed", "docs/a"]), verdict(&["--changed", "b"]), verdict(&[])],
        ["run", "skip", "depend"]
    );
}

#[test]
fn the_primary_branch_is_the_remotes_default() {
    let project = jenkinsfile("echo \"@@ ${env.BRANCH_IS_PRIMARY}\"");
    assert_eq!(project.run(&[]).prints(), ["true"]);
    project.git(&["update-ref", "refs/remotes/origin/develop", "HEAD"]);
    project.git(&["symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/develop"]);
    assert_eq!(project.run(&[]).prints(), ["null"]);
    assert_eq!(project.run(&["--branch", "develop"]).prints(), ["true"]);
}
