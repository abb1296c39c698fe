//! What a job checks out, and that the user's own repository stays as it was.

use pipewright_testkit::{Output, Project, project};

use crate::{contents, pipeline};

const LOOK: &str = r#"steps:
- checkout: self
  clean: true
- bash: |
    set -e
    git reset -q --hard; git clean -ffdxq; git fsck --connectivity-only --no-dangling
    test ! -e .git/objects/info/alternates
    echo "@@" $(cat *.txt) "[$(git status --porcelain)]"
    chmod -R u+w .git; find .git/objects -type f -exec sh -c 'echo spoilt > "$0"' {} \;
    rm -rf ./* .git
"#;

fn edited() -> Project {
    let project =
        project!().file(".gitignore", "ignored.txt").file("a.txt", "old\n").file("gone.txt", "gone\n").commit();
    project.file("azure-pipelines.yml", LOOK).commit()
}

/// Edits the working tree at `folder`, runs there, and checks both what the job saw and what it left alone.
fn sees_edits_in(project: &Project, folder: &str) {
    for (name, text) in [("a.txt", "edited\n"), ("b.txt", "new\n"), ("ignored.txt", "ignored\n")] {
        project.write(&format!("{folder}/{name}"), text);
    }
    let root = project.root().join(folder);
    std::fs::remove_file(root.join("gone.txt")).unwrap();
    let before = (contents(&root), contents(&project.root().join(".git")));
    let output = Output::from(project.command(&["run", "--json"]).current_dir(&root).output().unwrap());
    assert_eq!(output.code(0).prints(), ["edited new []"], "{folder}");
    assert!(before == (contents(&root), contents(&project.root().join(".git"))), "{folder} was changed");
}

#[test]
fn a_job_sees_uncommitted_edits_however_the_checkout_was_made() {
    let project = edited();
    let url = format!("file://{}", project.root().display());
    project.git(&["config", "uploadpack.allowFilter", "true"]);
    for (folder, how) in [
        ("../linked", &["worktree", "add", "-q", "--detach"][..]),
        ("../shallow", &["clone", "-q", "--depth=1", &url]),
        ("../partial", &["clone", "-q", "--filter=blob:none", &url]),
        ("../borrowing", &["clone", "-q", "--shared", "."]),
        ("../apart", &["clone", "-q", "--separate-git-dir=../apart.git", "."]),
        ("../odd: 'name' [é] $x", &["clone", "-q", "-c", "core.splitIndex=true", "."]),
    ] {
        project.git(&[how, &[folder]].concat());
        sees_edits_in(&project, folder);
    }
    sees_edits_in(&project, ".");
}

#[test]
fn a_folder_needs_no_commit_and_no_git_at_all() {
    let project = project!();
    for (folder, init) in [("../plain", None), ("../unborn", Some("sha1")), ("../longer-ids", Some("sha256"))] {
        for (name, text) in [("azure-pipelines.yml", LOOK), (".gitignore", "ignored.txt"), ("gone.txt", "")] {
            project.write(&format!("{folder}/{name}"), text);
        }
        init.inspect(|format| drop(project.git(&["init", "-q", &format!("--object-format={format}"), folder])));
        sees_edits_in(&project, folder);
    }
}

#[test]
fn a_state_folder_inside_the_project_is_no_part_of_the_sources() {
    let project = pipeline("steps:\n- bash: echo @@ $(ls)\n");
    let inside = project.root().join("state");
    let project = project.env("PIPEWRIGHT_HOME", inside);
    (0..2).for_each(|_| assert_eq!(project.run(&[]).code(0).prints(), ["azure-pipelines.yml"]));
}

#[test]
fn history_is_the_users_to_the_depth_asked_for() {
    let yaml = "parameters: [{name: depth, default: '0'}]
steps:
- checkout: self
  fetchDepth: ${{ parameters.depth }}
- bash: echo @@ $(git rev-list --count HEAD) $(git tag) $(git branch -r)
";
    let project = pipeline(yaml);
    project.git(&["tag", "-a", "-m", "One", "v1"]);
    let project = project.commit().commit();
    assert_eq!(project.run(&[]).prints(), ["3 v1 origin/main"]);
    assert_eq!(project.run(&["--param", "depth=2"]).prints(), ["2 origin/main"]);
    assert_eq!(project.run(&["--param", "depth=1", "--branch", "refs/tags/v2"]).prints(), ["1 v2 origin/main"]);
}

#[test]
fn a_commit_brings_its_own_pipeline_and_files() {
    let project =
        project!().file("azure-pipelines.yml", "steps:\n- bash: echo @@ then $(cat a)").file("a", "1").commit();
    let project = project.file("azure-pipelines.yml", "steps:\n- bash: echo @@ now").file("a", "2").commit();
    assert_eq!(project.run(&["--commit", "HEAD~"]).prints(), ["then 1"]);
    project.run(&["--commit", "nowhere"]).code(2).stderr_has("`nowhere` names no commit");
}

#[test]
fn a_submodule_comes_with_its_edits_when_asked_for() {
    let yaml = "jobs:
- job: Without
  steps: [bash: 'echo @@ without $(ls lib)']
- job: With
  dependsOn: Without
  steps:
  - checkout: self
    submodules: true
  - bash: echo @@ $(cat lib/f) [$(git status --porcelain)]
";
    let project = pipeline(yaml).file("../lib/f", "committed");
    [&["init", "-q"][..], &["add", "f"], &["commit", "-qm", "f"]]
        .iter()
        .for_each(|it| drop(project.git(&[&["-C", "../lib"], *it].concat())));
    project.git(&["submodule", "-q", "add", "../lib", "lib"]);
    let project = project.commit().file("lib/f", "edited");
    assert_eq!(project.run(&[]).code(0).prints(), ["without", "edited []"]);
}

#[test]
#[ignore = "needs git-lfs"]
fn needs_lfs_large_files_are_pointers_unless_asked_for() {
    let yaml = "parameters: [{name: lfs, default: 'false'}]
steps:
- checkout: self
  lfs: ${{ parameters.lfs }}
- bash: echo @@ $(head -qc 7 old.bin new.bin)
";
    let project = pipeline(yaml);
    project.git(&["lfs", "install"]);
    project.git(&["lfs", "track", "*.bin"]);
    let project = project.file("old.bin", "first, ").commit().file("new.bin", "second");
    assert_eq!(project.run(&[]).code(0).prints(), ["versionversion"]);
    assert_eq!(project.run(&["--param", "lfs=true"]).code(0).prints(), ["first, second"]);
}

#[test]
fn a_job_can_fetch_but_never_push() {
    let project =
        pipeline("steps:\n- bash: git fetch -q origin main && echo @@ fetched; git push origin HEAD:refs/heads/x\n");
    assert_eq!(project.run(&[]).code(1).stdout_has("do-not-push").prints(), ["fetched"]);
}

#[test]
fn another_repository_is_cloned_by_run_and_by_fetch_only() {
    let yaml = "resources:
  repositories: [{repository: shared, type: github, name: org/shared, endpoint: e, ref: refs/tags/v1}]
steps: [template: t.yml@shared]
";
    let project = pipeline(yaml).file("../remote/org/shared/t.yml", "steps: [bash: echo @@ pinned]");
    let git = |arguments: &[&str]| project.git(&[&["-C", "../remote/org/shared"], arguments].concat());
    [&["init", "-q"][..], &["add", "."], &["commit", "-qm", "t"], &["tag", "v1"]].iter().for_each(|it| drop(git(it)));
    project.write("../remote/org/shared/t.yml", "steps: [bash: echo @@ edited]");
    std::os::unix::fs::symlink("shared", project.scratch().join("remote/org/shared.git")).unwrap();
    let rewrite = format!("[url-rewrites]\n'https://github.com/' = 'file://{}/remote/'", project.scratch().display());
    let project = project.user_settings(&rewrite);
    project.pipewright(&["plan"]).code(2).stderr_has("--fetch").stderr_has("--repo shared=DIR");
    assert_eq!(project.run(&[]).code(0).prints(), ["pinned"]);
    project.pipewright(&["plan"]).code(0);
    assert_eq!(project.run(&["--repo", "shared=../remote/org/shared"]).prints(), ["edited"]);
}

#[test]
fn an_edit_after_the_start_reaches_no_job_even_if_the_tree_was_clean() {
    let yaml = "jobs:
- { job: edit, steps: [{ checkout: none }, { bash: echo later > \"$PROJECT/a.txt\" }] }
- { job: look, dependsOn: edit, steps: [{ bash: 'echo \"@@ $(cat a.txt)\"' }] }
";
    let project = project!().file("azure-pipelines.yml", yaml).file("a.txt", "first").commit();
    let root = project.root();
    let expected = [["first"], ["later"]];
    let project = project.env("PROJECT", root);
    expected.iter().for_each(|seen| assert_eq!(project.run(&[]).code(0).prints(), seen));
}

#[test]
fn an_edit_in_the_same_instant_as_the_commit_is_seen() {
    let project = project!().file("azure-pipelines.yml", "steps:\n- bash: echo \"@@ $(cat a.txt)\"\n");
    project.git(&["config", "core.trustctime", "false"]);
    let instant = std::time::SystemTime::now() - std::time::Duration::from_secs(60);
    let backdate = |project: &Project, name: &str| {
        std::fs::File::options().write(true).open(project.root().join(name)).unwrap().set_modified(instant).unwrap();
    };
    project.write("a.txt", "old");
    backdate(&project, "a.txt");
    let project = project.commit().file("a.txt", "new");
    ["a.txt", ".git/index"].iter().for_each(|name| backdate(&project, name));
    assert_eq!(project.run(&[]).code(0).prints(), ["new"]);
}

#[test]
fn the_remote_is_found_however_the_config_names_it() {
    let project = pipeline("steps:\n- checkout: none\n- bash: echo '@@ $(Build.Repository.Uri)'\n");
    project.git(&["remote", "add", "origin", "https://example.invalid/team/plain"]);
    assert_eq!(project.run(&[]).code(0).prints(), ["https://example.invalid/team/plain"]);
    project.write(".git/more", "[remote \"origin\"]\nurl=https://example.invalid/team/included");
    project.git(&["config", "include.path", "more"]);
    assert_eq!(project.run(&[]).code(0).prints(), ["https://example.invalid/team/included"]);
}
