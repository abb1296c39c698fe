//! Landlock, which `auto` falls back to where namespaces are refused.

use std::fs;

use pipewright_testkit::Refusal;

use crate::support::{as_user_after, run_as_user, scripts_on_a_plain_system};

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_under_landlock_steps_have_a_scratch_home_and_no_credentials() {
    let attempts = "set +e
        cat $REAL/.ssh/id $REAL/.npmrc $PIPEWRIGHT_HOME/history.sqlite
        rm -r $REAL/build; echo lost >$REAL/plain; touch $REAL/new $PROJECT/new
        echo kept >$REAL/cache/hit; echo scratch >~/new; git config --global user.name Other";
    let later = "echo @@ $(cat ~/new $REAL/plain ~/.npmrc) $(git config user.email); mktemp";
    let mut project = scripts_on_a_plain_system(&[attempts, later]).refusing(Refusal::AllNamespaces);
    for (name, text) in [
        (".ssh/id", "hush"),
        (".npmrc", "fund=false\n_auth=hush\n"),
        (".gitconfig", "[user]\nemail = me"),
        ("build/kept", ""),
        ("plain", "plain\n"),
    ] {
        project = project.file(&format!("../home/{name}"), text);
    }
    let home = project.home();
    let root = project.root();
    let project =
        project.env("REAL", &home).env("PROJECT", &root).user_settings("machines.sandbox.writable = ['~/cache']");
    let output =
        run_as_user(&project).code(0).stdout_has("Landlock, which is weaker").never_says("hush").never_says("SQLite");
    assert_eq!(output.prints(), ["scratch plain fund=false me"]);
    assert!(home.join("build/kept").exists() && home.join("cache/hit").exists());
    assert!(!home.join("new").exists() && !root.join("new").exists());
    assert_eq!(fs::read_to_string(home.join(".gitconfig")).unwrap(), "[user]\nemail = me");
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_landlock_says_what_it_cannot_do_and_is_never_taken_for_the_sandbox() {
    let project = scripts_on_a_plain_system(&["if false; then sudo true; fi; touch $REAL/new"]);
    let home = project.home();
    let project = project.env("REAL", home).refusing(Refusal::AllNamespaces);
    let pipewright = |arguments: &[&str]| as_user_after("", &project, arguments);
    pipewright(&["run"])
        .code(1)
        .stderr_has("sudo, which cannot work under Landlock")
        .stdout_has("Landlock refuses writes");
    pipewright(&["run", "--backend", "sandbox"]).code(3).stdout_has("there is no sandbox here");
    pipewright(&["run", "--offline"]).code(1).stdout_has("cannot honour --offline");
    pipewright(&["doctor"]).code(0).stdout_has("under Landlock").stdout_has("--apparmor-profile");
}
