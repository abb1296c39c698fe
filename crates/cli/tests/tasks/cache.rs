use std::process::Stdio;

use pipewright_testkit::{Output, Project};

use crate::pipeline;

const CACHED: &str = r#"steps:
- task: Cache@2
  inputs:
    key: 'deps | "v1.0" | $(more) | **/lock.txt, !skip/**'
    restoreKeys: deps | "v1.0"
    path: $(Pipeline.Workspace)/deps
    cacheHitVar: hit
- bash: |
    echo "@@ $(hit) $(cat ../deps/made 2>/dev/null)"
    mkdir -p ../deps; echo "$(Build.BuildId)" > ../deps/made; head -c 400000 /dev/zero > ../deps/bulk
    test "$FAIL" != yes
"#;

fn cached() -> Project {
    pipeline(CACHED).file("lock.txt", "one").file("pipewright.toml", "vars.more = 'x'")
}

fn seen(project: &Project, arguments: &[&str]) -> String {
    project.run(arguments).prints().concat()
}

#[test]
fn a_key_follows_its_files_and_a_restore_key_finds_the_latest() {
    let project = cached();
    assert_eq!(seen(&project, &["--var", "fail=yes"]), "false ");
    assert_eq!(seen(&project, &[]), "false ");
    project.write("skip/lock.txt", "not in the key");
    assert_eq!(seen(&project, &[]), "true 2");
    project.write("lock.txt", "two");
    assert_eq!(seen(&project, &[]), "inexact 2");
    project.write("lock.txt", "three");
    assert_eq!(seen(&project, &[]), "inexact 4");
}

#[test]
fn a_branch_reads_the_cache_of_main_but_main_never_that_of_a_branch() {
    let project = cached();
    assert_eq!(seen(&project, &["--branch", "one"]), "false ");
    assert_eq!(seen(&project, &[]), "false ");
    assert_eq!(seen(&project, &["--branch", "two"]), "true 2");
    assert_eq!(seen(&project, &["--branch", "one"]), "true 1");
}

#[test]
fn the_entry_used_longest_ago_makes_room() {
    let project = cached().user_settings("azure.cache-megabytes = 1");
    project.write("azure-pipelines.yml", CACHED.replace("restoreKeys", "# restoreKeys"));
    let hit = |key: &str| seen(&project, &["--var", &format!("more={key}")]).starts_with("true");
    assert_eq!(["a", "b", "a", "c", "a", "b"].map(hit), [false, false, true, false, true, false]);
}

#[test]
fn runs_that_save_at_once_leave_one_whole_entry() {
    let project = cached();
    let start = |_| project.command(&["run", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    for run in (0..6).map(start).collect::<Vec<_>>() {
        Output::from(run.wait_with_output().unwrap()).code(0);
    }
    assert!(matches!(seen(&project, &[]).as_bytes(), [.., b'e', b' ', b'1'..=b'6']));
    let stored = walkdir::WalkDir::new(project.state().join("caches")).into_iter().flatten();
    assert_eq!(stored.filter(|entry| entry.file_type().is_file()).count(), 2);
}

#[test]
fn one_projects_limit_evicts_no_other_projects_entries() {
    let roomy = cached();
    seen(&roomy, &[]);
    let frugal = cached().user_settings("azure.cache-megabytes = 1").env("PIPEWRIGHT_HOME", roomy.state());
    for more in ["more=a", "more=b", "more=c"] {
        seen(&frugal, &["--var", more]);
    }
    assert_eq!(seen(&roomy, &[]), "true 1");
}

#[test]
fn entries_in_the_shared_folder_of_the_first_release_are_found() {
    let project = cached();
    seen(&project, &[]);
    project.shell(r#"cd "$PIPEWRIGHT_HOME/caches"; mv */* .; rmdir */"#);
    assert_eq!(seen(&project, &["--var", "more=other"]), "inexact 1");
    assert_eq!(seen(&project, &[]), "true 1");
}
