//! Getting started, followed as a reader would.

use pipewright_testkit::{Output, project};
use wildmatch::WildMatchPattern;

use crate::pages::{self, repository};

pub const PAGE: &str = "docs/getting-started.md";

#[test]
fn getting_started_prints_what_it_shows() {
    let project = project!();
    let others = std::env::var_os("PATH").unwrap();
    let folders = [project.binary().parent().unwrap().into()].into_iter().chain(std::env::split_paths(&others));
    let project = project.env("PATH", std::env::join_paths(folders).unwrap());
    let mut commands = 0;
    for block in pages::read(PAGE).blocks {
        if let Some(file) = &block.file {
            project.write(file, &block.text);
        }
        for exchange in format!("\n{}", block.text).split("\n$ ").skip(1).filter(|_| block.language == "console") {
            let (command, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
            let mut shell = project.program("bash");
            // A reader has the default back end, which is the host where there is no sandbox.
            shell.env_remove("PIPEWRIGHT_BACKEND").args(["-c", &format!("{command} 2>&1")]);
            let printed = Output::from(shell.output().unwrap()).stdout;
            assert!(fits(shown, &printed), "{}: `{command}` printed\n{printed}", block.place);
            commands += 1;
        }
    }
    assert!(commands > 0);
}

/// `…` stands for any text.
fn fits(shown: &str, printed: &str) -> bool {
    WildMatchPattern::<'…', '\0'>::new(&shown.trim_end().replace("…\n", "…")).matches(printed.trim_end())
}

#[test]
fn the_example_that_the_readme_starts_with_passes() {
    let first = pages::read("README.md").blocks.remove(0).text;
    let example = first.split_whitespace().find(|word| word.starts_with("examples/")).unwrap();
    let project = project!().file(example, std::fs::read(repository().join(example)).unwrap());
    assert_eq!(project.run(&[example]).code(0).result(), "succeeded");
}
