//! A secret shows nowhere.

use crate::{contents, pipeline};

#[test]
fn a_secret_is_masked_in_every_form_and_every_place() {
    let project = pipeline(
        r###"name: run-$(first)
steps:
- bash: |
    printf '@@ %s' "${A:0:4}"; sleep 0.2; echo "${A:4}"
    echo "@@ ${A}ghij"
    echo "@@ $(printf %s "user:$A" | base64)"
    echo "$KEY" | sed 's/^/@@ /'
    echo "##vso[task.logissue type=warning]$A"
    echo "##vso[build.addbuildtag]$A"
    echo "<testsuite><testcase name='$A'><failure message='$A'/></testcase></testsuite>" > TEST-a.xml
  displayName: Use $(first)
  env: {A: $(first), KEY: $(key)}
- task: PublishTestResults@2
- bash: rm TEST-a.xml; echo $(first); exit 1
"###,
    );
    let secrets = ["-s", "first=s3cr3t-def", "-s", "second=defghij", "-s", "key=line-one-of-key\nline-two-of-key"];
    let output = project.run(&secrets).code(1);
    assert_eq!(output.prints(), ["***", "***", "dXNlcjp***", "***", "***"]);
    let others = [
        project.pipewright(&[&["run"], &secrets[..]].concat()),
        project.pipewright(&[&["plan", "--json"], &secrets[..]].concat()),
    ];
    let kept = contents(&project.state())
        .into_iter()
        .map(|(path, content)| format!("{path}: {}", String::from_utf8_lossy(&content)));
    for text in others.iter().chain([&output]).map(|output| output.all()).chain(kept) {
        assert!(!text.contains("s3cr3t") && !text.contains("of-key"), "{text:.400}");
    }
}

#[test]
fn credentials_of_the_caller_reach_a_step_only_when_named() {
    let project = pipeline("steps:\n- bash: echo \"@@ ${MY_TOKEN-unset} ${PLAIN-unset}\"\n")
        .env("MY_TOKEN", "t")
        .env("PLAIN", "p");
    assert_eq!(project.run(&[]).prints(), ["unset p"]);
    assert_eq!(project.run(&["--env", "MY_TOKEN"]).prints(), ["t p"]);
}

#[test]
fn a_broken_secret_file_is_reported_without_its_content() {
    let project = pipeline("steps:\n- bash: 'true'\n").file("../secrets", "A=1\nhunter2\n");
    project.run(&["--secret-file", "../secrets"]).code(2).says("secrets:2").never_says("hunter2");
    project.run(&["--secret", "NOT_SET_ANYWHERE"]).code(2).says("is not set in your environment");
}
