//! `--help`, completions and the man page.

use pipewright_testkit::{Output, project};

#[test]
fn help_ends_with_the_examples_of_its_own_command() {
    let project = project!();
    project.pipewright(&["--help"]).code(0).stdout_has("Examples:\n  pipewright run\n");
    project.pipewright(&["help", "runs"]).code(0).stdout_has("pipewright runs 7").never_says("pipewright run -j");
    project.pipewright(&["admin", "user", "add", "-h"]).code(0).stdout_has("pipewright admin user add dev run");
}

#[test]
fn bash_completes_a_flag() {
    let project = project!();
    let script = r#"eval "$("$0" completions bash)"
        COMP_WORDS=(pipewright run --back) COMP_CWORD=2
        _pipewright pipewright --back run
        echo "${COMPREPLY[@]}""#;
    let output = project.program("bash").args(["-c", script]).arg(project.binary()).output().unwrap();
    assert_eq!(Output::from(output).code(0).stdout, "--backend\n");
}

#[test]
fn the_man_page_has_each_command_the_exit_codes_and_the_environment() {
    let page =
        project!().pipewright(&["man"]).code(0).stdout_has(".SH \"PIPEWRIGHT RUN\"").stdout_has("\\-\\-secret\\-file");
    page.stdout_has(".SH \"PIPEWRIGHT ADMIN TOKEN REVOKE\"")
        .stdout_has(".SH \"EXIT STATUS\"")
        .stdout_has("PIPEWRIGHT_HOME");
}
