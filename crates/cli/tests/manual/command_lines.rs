//! Command lines are parsed and not run, since many name another host.

use pipewright_testkit::{Project, project};

use crate::pages;

/// Has the binary parse the `pipewright …` in a line of shell, if there is one.
pub fn parse(project: &Project, place: &str, line: &str) {
    let words = shlex::split(line).unwrap_or_else(|| panic!("{place}: `{line}` has an open quote"));
    // To cargo, the same word names a package.
    let is_ours = |word: &String| word.rsplit('/').next() == Some("pipewright") && words[0] != "cargo";
    let Some(start) = words.iter().position(is_ours) else { return };
    let arguments =
        words[start + 1..].iter().map(String::as_str).take_while(|word| !word.starts_with(['<', '>', '|', '&']));
    // Each word is parsed in turn, so a wrong one is refused before `--help` ends the command.
    let output = project.pipewright(&arguments.chain(["--help"]).collect::<Vec<_>>());
    assert_eq!(output.code, Some(0), "{place}: `{line}`\n{}", output.all());
}

#[test]
fn every_command_line_in_running_text_parses() {
    let project = project!();
    for page in pages::all() {
        for code in page.inline_code.iter().filter(|code| code.starts_with("pipewright ")) {
            parse(&project, &page.path, code);
        }
    }
}

#[test]
#[should_panic = "unexpected argument '--no-such-flag'"]
fn a_wrong_command_line_is_noticed() {
    parse(&project!(), "here", "pipewright run --no-such-flag");
}

#[test]
fn the_manual_names_every_command_and_its_flags() {
    let project = project!();
    let code = ["docs/commands.md", "docs/server.md"].map(|path| pages::read(path).inline_code.join(" ")).join(" ");
    let named: Vec<&str> = code.split_whitespace().chain(["help", "--help"]).collect();
    let help = project.pipewright(&["--help"]).stdout;
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let commands: Vec<&str> =
        listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).filter(|it| !it.is_empty()).collect();
    assert!(commands.contains(&"run"), "{help}");
    for command in commands {
        assert!(named.contains(&command), "the manual lacks `{command}`");
        let help = project.pipewright(&["help", command]).stdout;
        let options = help.lines().filter(|line| line.trim_start().starts_with('-'));
        for flag in options.filter_map(|line| line.split_whitespace().take(2).find(|word| word.starts_with("--"))) {
            let flag = flag.trim_end_matches([',', '.']);
            assert!(named.contains(&flag), "the manual lacks `{command} {flag}`");
        }
    }
}
