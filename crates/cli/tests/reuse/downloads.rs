//! The download and compiler caches of sandboxed jobs.

use pipewright_testkit::{Project, json};

use crate::{contents, in_sandbox, pipeline, step};

/// Writes what the tools would: a download and a locally built package for Maven and NuGet, and a download for others.
const FILL: &str = r#"
    put() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; }
    put ~/.m2/repository/org/fetched/1/_remote.repositories 'fetched-1.pom>central='
    put ~/.m2/repository/org/fetched/1/fetched-1.pom
    put ~/.m2/repository/org/installed/1/_remote.repositories 'installed-1.pom>='
    put ~/.m2/repository/org/installed/1/installed-1.pom
    put ~/.nuget/packages/fetched/1/.nupkg.metadata '{"source": "https://feed.invalid/"}'
    put ~/.nuget/packages/packed/1/.nupkg.metadata '{"source": "/local/feed"}'
    put ~/.cargo/registry/cache/index/fetched.crate
    put ~/.cargo/bin/installed
    put ~/.cache/uv/archive-v0/fetched
    put ~/.cache/uv/.lock
    put ~/.conda/pkgs/https/channel/fetched.conda
    put ~/.conda/pkgs/https/channel/fetched/info/index.json
    put ~/go/pkg/mod/cache/download/fetched.zip
    put ~/.gradle/caches/modules-2/files-2.1/fetched.jar
"#;

const LIST: &str = "cd; for name in $(find -L .m2 .nuget .cargo .cache .conda go .gradle -type f 2>/dev/null | sort); do \
    echo @@ $name; done";

fn with_script(script: &str) -> Project {
    let project = pipeline(json!({"steps": [{"bash": "bash -e script.sh"}]})).file("script.sh", script).commit();
    in_sandbox(project).env("CARGO_HOME", "").env("GOPATH", "")
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_downloads_are_kept_beside_the_users_own_and_installations_are_not() {
    let project = with_script(FILL).file("../home/.cache/uv/mine", "");
    // The state folder lies inside the home, as it usually does.
    let state = project.home().join(".local/share/pipewright");
    let project = project.env("PIPEWRIGHT_HOME", state);
    let own_files = contents(&project.home().join(".cache"));
    project.run(&[]).code(0);
    project.write("script.sh", format!("{LIST}; rm -r .m2 .cache"));
    let kept = [
        ".cache/uv/archive-v0/fetched",
        ".cache/uv/mine",
        ".cargo/registry/cache/index/fetched.crate",
        ".conda/pkgs/https/channel/fetched.conda",
        ".gradle/caches/modules-2/files-2.1/fetched.jar",
        ".m2/repository/org/fetched/1/_remote.repositories",
        ".m2/repository/org/fetched/1/fetched-1.pom",
        ".nuget/packages/fetched/1/.nupkg.metadata",
        "go/pkg/mod/cache/download/fetched.zip",
    ];
    for _ in 0..2 {
        assert_eq!(project.run(&[]).code(0).prints(), kept);
    }
    project.write("script.sh", LIST);
    assert_eq!(project.run(&["--cold"]).code(0).prints(), [".cache/uv/mine"]);
    assert_eq!(contents(&project.home().join(".cache")), own_files);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_parallel_jobs_all_add_to_the_cache() {
    let matrix: serde_json::Map<_, _> = (0..6).map(|leg| (format!("leg{leg}"), json!({ "leg": leg }))).collect();
    let add = "mkdir -p ~/.cache/pip/http/same ~/.cache/pip/http/$LEG; cd ~/.cache/pip/http; echo @@ $(ls | wc -l)
        echo whole | tee same/file > $LEG/file";
    let project = in_sandbox(pipeline(json!({"strategy": {"matrix": matrix}, "steps": [{"bash": add}]})).commit());
    project.run(&[]).code(0);
    assert_eq!(project.run(&[]).code(0).prints(), ["7"; 6]);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_a_link_does_not_bring_the_users_files_into_a_cache() {
    let script = "mkdir -p ~/.cache ~/.cargo; ln -s ~/.ssh ~/.cache/pip; ln -s ~/.ssh ~/.cargo/registry";
    let project = with_script(script).file("../home/.ssh/cache/id", "private-bits");
    project.run(&[]).code(0);
    project.assert_not_stored("private-bits");
    assert_eq!(contents(&project.home().join(".ssh")).len(), 1);
}

#[test]
#[ignore = "needs the sandbox, cc and ccache"]
fn needs_sandbox_ccache_hits_in_the_second_run() {
    let build = "mkdir build; cd build; CCACHE_LOGFILE=log cc -g -c $PWD/../main.c; echo @@ $(grep -o 'Result: .*_hit' log | head -1)";
    let project = pipeline(json!({"steps": [step("build", build)]})).file("main.c", "int main(void) { return 0; }");
    let project = in_sandbox(project.commit());
    assert_eq!(project.run(&[]).code(0).prints(), ["build"]);
    assert_eq!(project.run(&[]).code(0).prints(), ["build", "Result: direct_cache_hit"]);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_pnpm_is_told_to_use_the_kept_store_unless_the_user_has_settings() {
    let project = with_script("sed 's/^/@@ /' ~/.config/pnpm/*").file("../home/.config/pnpm/rc", "own=1\n");
    let project = project.env("PNPM_HOME", "/opt/pnpm");
    assert_eq!(project.run(&[]).code(0).prints(), [r#"storeDir: "/opt/pnpm/store""#, "own=1"]);
    assert_eq!(contents(&project.home().join(".config")).len(), 1);
}
