//! `pipewright.toml`.

use crate::pipeline;

const SHOW: &str = "steps:\n- bash: echo @@ $(a) $(b) $(c)\n";

#[test]
fn flags_win_over_the_project_and_the_project_over_the_user() {
    let project = pipeline(SHOW).user_settings("vars = { a = 'user', b = 'user', c = 'user' }");
    let project = project.file("pipewright.toml", "\u{feff}[vars]\r\nb = 'project'\r\nc = 'project'\r\n");
    assert_eq!(project.run(&["--var", "c=flag"]).prints(), ["user project flag"]);
}

#[test]
fn an_unknown_key_is_an_error_with_a_suggestion() {
    let project = pipeline(SHOW).file("pipewright.toml", "[machines]\nbakend = 'host'\n");
    project.run(&[]).code(2).stderr_has("pipewright.toml:2").stderr_has("did you mean `backend`?");
}

#[test]
fn what_reaches_beyond_the_job_waits_for_trust() {
    let project = pipeline(SHOW);
    for toml in [
        "machines.backend = 'host'",
        "machines.pools.any.backend = 'ssh:elsewhere'",
        "machines.offline = false",
        "secrets.a = { env = 'HOME' }",
        "groups.g.secrets.a = { env = 'HOME' }",
        "secret-files = ['~/.netrc']",
        "repos.r = '~'",
        "allow = ['metadata-address']",
        "artifacts = '~'",
        "azure.secure-files.key = '~/.ssh/id_rsa'",
    ] {
        project.write("pipewright.toml", toml);
        project.pipewright(&["check"]).code(2).stderr_has("pipewright trust");
    }
    project.pipewright(&["trust"]).code(0);
    project.pipewright(&["check"]).code(0);
    project.write("pipewright.toml", "artifacts = '/'");
    project.pipewright(&["check"]).code(2);
}

#[test]
fn a_task_can_be_replaced_by_a_script_that_gets_its_inputs() {
    let project = pipeline("steps:\n- task: some.one.Notify@2\n  inputs: {to: $(Build.Reason)}\n");
    project.run(&[]).code(1).stdout_has("is not supported");
    project.write("pipewright.toml", "tasks.Notify.script = 'echo @@ $INPUT_TO'");
    assert_eq!(project.run(&[]).code(0).prints(), ["Manual"]);
}

#[test]
fn the_draft_of_init_supplies_what_is_lacking_once_it_is_uncommented() {
    let project = pipeline("variables: [group: Release keys]\nsteps:\n- task: Odd@1\n");
    project.pipewright(&["init"]).code(0);
    let draft = std::fs::read_to_string(project.root().join("pipewright.toml")).unwrap();
    project.pipewright(&["init"]).code(2).stderr_has("exists");
    let filled = draft.replace("# \"", "\"").replace("# Odd", "Odd");
    project.write("pipewright.toml", filled);
    project.run(&[]).code(0).stderr_has("only recorded").never_says("warning");
}
