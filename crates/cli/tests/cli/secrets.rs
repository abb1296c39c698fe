//! A secret shows nowhere.

use pipewright_testkit::{Output, Project, json};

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
    project.run(&["--secret-file", "../secrets"]).code(2).stderr_has("secrets:2").never_says("hunter2");
    project.run(&["--secret", "NOT_SET_ANYWHERE"]).code(2).stderr_has("is not set in your environment");
}

const SECRET: &str = "Kx83-private-Value-0f9e";

fn run_with_secret(project: &Project, more: &[&str]) -> Output {
    project.run(&[&["--secret", &format!("token={SECRET}")], more].concat())
}

const PUBLISH_THE_CHECKOUT: &str = "steps:\n- bash: ls -A; git log -p\n- {publish: ., artifact: all}\n";

#[test]
fn a_file_of_credentials_stays_out_of_the_checkout_until_it_is_committed() {
    let cases: [(&str, &str, &[&str]); 6] = [
        ("ci.values", "token=VALUE", &["--secret-file", "ci.values"]),
        ("linked.values", "token=VALUE", &["--secret-file", "../link"]),
        ("local/.env", "API_TOKEN=VALUE", &["--env-file", "local/.env"]),
        ("pipewright.toml", "secrets.token = 'VALUE'", &[]),
        ("pipewright.toml", "groups.keys.secrets.token = 'VALUE'", &[]),
        ("signing.key", "VALUE", &[]),
    ];
    for (file, content, flags) in cases {
        for state in ["untracked", "staged", "edited"] {
            let mut project = pipeline(PUBLISH_THE_CHECKOUT).user_settings("azure.secure-files.key = 'signing.key'");
            std::os::unix::fs::symlink("project/linked.values", project.scratch().join("link")).unwrap();
            if state == "edited" {
                project = project.file(file, "# Nothing yet\n").commit();
            }
            project.write(file, content.replace("VALUE", SECRET));
            project.write("draft.txt", "");
            if state == "staged" {
                project.git(&["add", file]);
            }
            let before = project.git(&["status", "--porcelain"]);
            project
                .run(flags)
                .code(0)
                .stdout_has("draft.txt")
                .stdout_has(&format!("of {file} was left out"))
                .never_says(SECRET);
            project.assert_not_stored(SECRET);
            assert_eq!(project.git(&["status", "--porcelain"]), before);
        }
    }
}

#[test]
fn a_secret_file_stays_out_of_a_resumed_run_and_of_a_folder_that_is_not_under_git() {
    let project = pipeline("steps:\n- bash: test -e mended\n- {publish: ., artifact: all}\n");
    project.write("ci.values", format!("token={SECRET}"));
    project.run(&["--secret-file", "ci.values"]).code(1);
    project.write("mended", "");
    project.pipewright(&["resume"]).code(0);
    std::fs::remove_dir_all(project.root().join(".git")).unwrap();
    project.run(&["--secret-file", "ci.values"]).code(0);
    project.assert_not_stored(SECRET);
}

#[test]
fn a_failed_tests_message_is_masked_before_it_is_shortened() {
    let write_report = r#"{ echo '<testsuite>'
        for pad in x xxxxxxx xxxxxxxxxxxxx; do
          printf '<testcase name="a"><failure>%s' $pad; for n in $(seq 900); do printf %s "$T"; done
          echo '</failure></testcase>'
        done; echo '</testsuite>'; } > TEST-long.xml"#;
    let azure = json!({"steps": [{"bash": write_report, "env": {"T": "$(token)"}}, {"task": "PublishTestResults@2"}]});
    let jenkins = format!(
        "node {{ withCredentials([string(credentialsId: 'token', variable: 'T')]) {{ sh '''{write_report}''' }}; junit '*.xml' }}"
    );
    let project = pipeline(&azure.to_string()).file("Jenkinsfile", jenkins);
    for file in ["azure-pipelines.yml", "Jenkinsfile"] {
        let output = run_with_secret(&project, &[file]).code(0).never_says(&SECRET[..4]);
        assert_eq!(output.events("tests")[0]["failed"], 3);
    }
    project.assert_not_stored(&SECRET[..4]);
}

#[test]
fn a_secret_in_a_key_is_not_stored_and_still_tells_keys_apart() {
    let project = pipeline(
        r#"variables: {serial: "$[counter(variables.plain, 1)]"}
steps:
- task: Cache@2
  inputs: {key: '"$(token)" | v1', path: kept, cacheHitVar: hit}
- bash: mkdir -p kept; echo "@@ $(hit) $(serial)"
"#,
    );
    let run = |secret: &str| {
        project.run(&["--secret", &format!("token={secret}"), "--var", &format!("plain={secret}")]).code(0).prints()
    };
    assert_eq!([run(SECRET), run(SECRET), run("another-secret")], [["false 1"], ["true 2"], ["false 1"]]);
    let lock = "withCredentials([string(credentialsId: 'token', variable: 'T')]) { lock(env.T) { echo 'held' } }";
    project.write("Jenkinsfile", format!("node {{ {lock} }}"));
    run_with_secret(&project, &["Jenkinsfile"]).code(0).stdout_has("held");
    project.assert_not_stored(&SECRET[..4]);
    project.assert_not_stored(&SECRET[..4].to_lowercase());
}

#[test]
fn a_proxy_reaches_the_steps_and_its_password_is_masked() {
    let proxy = format!("http://me:{SECRET}@127.0.0.1:9");
    let yaml = "steps:\n- bash: echo \"@@ $https_proxy\"; exit 1\n";
    let inherited = pipeline(yaml).env("https_proxy", &proxy);
    let of_a_pool = pipeline(&format!("pool: lab\n{yaml}"))
        .user_settings(&format!("machines.pools.lab.env.https_proxy = '{proxy}'"));
    let by_flag = ["--env", &format!("https_proxy={proxy}")];
    for (project, flags) in [(inherited, &[][..]), (of_a_pool, &[]), (pipeline(yaml), &by_flag)] {
        assert_eq!(project.run(flags).code(1).prints(), ["http://me:***@127.0.0.1:9"]);
        project.assert_not_stored(SECRET);
    }
}

#[test]
fn a_long_secret_that_repeats_itself_is_masked_like_any_other() {
    let project = pipeline(
        r"steps:
- bash: printf '##vso[task.setvariable variable=key;issecret=true]%060000d\n' 7
- bash: echo @@ $K $GIVEN
  env: {K: $(key), GIVEN: $(given)}
",
    );
    assert_eq!(project.run(&["--secret", &format!("given={}", "9".repeat(60_000))]).code(0).prints(), ["*** ***"]);
}

#[test]
fn a_short_secret_is_named_in_a_warning_and_leaves_names_alone() {
    let project = pipeline(
        "jobs:\n- job: Job1\n  steps:\n  - bash: echo '@@ a1'; echo '##vso[task.setvariable variable=pin;issecret=true]zz'\n",
    );
    let output =
        project.run(&["--secret", "TINY=1"]).code(0).stdout_has("`TINY` has fewer").stdout_has("`pin` has fewer");
    assert_eq!((output.prints(), output.jobs()), (vec!["a***".into()], vec!["Job1 succeeded".into()]));
    let name = output.events("note").into_iter().find(|note| note["kind"] == "run_name").unwrap();
    assert!(name["text"].as_str().unwrap().ends_with(".1"), "{name}");
    project.run(&["--secret", "TINY=1", "--allow", "short-secret", "--strict"]).code(0);
}

#[test]
fn checking_several_projects_masks_the_secrets_of_each() {
    let first = pipeline(&format!("steps:\n- bahs: echo {SECRET}\n"))
        .file("pipewright.toml", format!("secrets.token = '{SECRET}'"));
    let second = pipeline("steps:\n- bash: ls\n");
    let other = second.root().display().to_string();
    first.pipewright(&["check", ".", &other]).code(2).stderr_has("bahs: echo ***").never_says(SECRET);
}
