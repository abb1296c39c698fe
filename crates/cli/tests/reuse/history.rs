//! The shared copy of git's history, and large untracked files.

use pipewright_testkit::{Project, json};

use crate::{in_sandbox, pipeline, size_of, step};

fn noise(bytes: usize, seed: u64) -> Vec<u8> {
    let mut noise = vec![0; bytes];
    fastrand::Rng::with_seed(seed).fill(&mut noise);
    noise
}

/// A project whose first commit has 4 MiB that the second has not.
fn with_history(checkout: serde_json::Value, script: &str) -> Project {
    let project =
        pipeline(json!({"steps": [checkout, step("job", script)]})).file("old.bin", noise(4 << 20, 1)).commit();
    project.git(&["tag", "first"]);
    project.git(&["rm", "-q", "old.bin"]);
    in_sandbox(project.commit())
}

const DESCRIBE: &str = "echo @@ $(git cat-file -s first:old.bin || echo none) $(du -sm .git | cut -f1)";

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_checkouts_borrow_a_history_that_they_cannot_change() {
    let attack = "objects=$(cat .git/objects/info/alternates); ! rm -r $objects/pack; ! touch $objects/new";
    let project = with_history(json!({"checkout": "self"}), &format!("{DESCRIBE}; {attack}; git fsck"));
    for edit in ["one", "two"] {
        project.write("edit.txt", edit);
        assert_eq!(project.run(&[]).code(0).prints(), ["job", "4194304 1"]);
    }
    assert!((4 << 20..5 << 20).contains(&size_of(&project.state().join("project-caches"))));
    project.pipewright(&["clean", "--caches"]).code(0).stdout_has("Removed caches: 4.");
    assert_eq!(project.run(&[]).code(0).prints(), ["job", "4194304 1"]);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_cold_a_shallow_or_a_host_checkout_has_only_its_own_objects() {
    let project = with_history(json!({"checkout": "self"}), DESCRIBE);
    for flags in [&["--cold"][..], &["--backend", "host"]] {
        assert_eq!(project.run(flags).code(0).prints(), ["job", "4194304 5"]);
    }
    let shallow = with_history(json!({"checkout": "self", "fetchDepth": 1}), DESCRIBE);
    assert_eq!(shallow.run(&[]).code(0).prints(), ["job", "none 1"]);
}

#[test]
fn a_large_untracked_file_is_stored_once_and_its_edits_are_seen() {
    let project =
        pipeline(json!({"steps": [step("job", "cmp big.bin \"$PROJECT/big.bin\"; git status --short")]})).commit();
    let root = project.root();
    let project = project.env("PROJECT", root);
    let stored = || size_of(&project.state().join("project-caches")) >> 20;
    for (seed, expected_mib) in [(1, 2), (1, 2), (2, 4)] {
        project.write("big.bin", noise(2 << 20, seed));
        assert_eq!(project.run(&[]).code(0).lines().last().unwrap(), "@@ job");
        assert_eq!(stored(), expected_mib);
    }
}

#[test]
fn a_cache_that_is_past_its_limit_is_removed() {
    let project = pipeline(json!({"steps": [step("job", "test -s big.bin")]})).commit();
    let project = project.file("big.bin", noise(2 << 20, 1)).user_settings("history.cache-mib = 1");
    project.run(&[]).code(0);
    assert!(size_of(&project.state().join("project-caches")) < 1 << 20);
    project.run(&[]).code(0);
}
