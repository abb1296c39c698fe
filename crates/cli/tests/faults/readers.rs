//! A stdout that stops taking output.

use std::fs::File;
use std::io::{BufRead, BufReader};

use pipewright_testkit::{Output, project};

use crate::{PIPELINES, assert_no_process_stays, assert_whole_run, both_pipelines, open_history, start};

const COMMANDS_THAT_PRINT: [&[&str]; 11] = [
    &["plan", PIPELINES[0]],
    &["plan", PIPELINES[1], "--json"],
    &["check"],
    &["check", "--json"],
    &["logs"],
    &["runs"],
    &["artifacts"],
    &["why", "Build"],
    &["report", "-o", "-"],
    &["completions", "bash"],
    &["man"],
];

#[test]
fn a_run_whose_reader_leaves_is_canceled_and_says_why() {
    let project = project!().file(PIPELINES[0], "steps:\n- bash: sleep 600 & while :; do echo more; sleep 0.01; done");
    let project = project.file(PIPELINES[1], "node { sh 'sleep 600 & while :; do echo more; sleep 0.01; done' }");
    for file in PIPELINES {
        for arguments in [&["run", file][..], &["run", file, "--json"]] {
            let mut run = start(&project, arguments);
            BufReader::new(run.stdout.take().unwrap()).lines().take(10).for_each(drop);
            Output::from(run.wait_with_output().unwrap()).code(1).stderr_has("its output could not be written");
            assert_no_process_stays(&project);
        }
    }
    assert_eq!(open_history(|arguments| project.pipewright(arguments)), ["canceled"; 4]);
}

#[test]
fn other_commands_end_quietly_when_their_reader_has_left() {
    let project = both_pipelines();
    assert_whole_run(project.run(&[PIPELINES[0]]));
    for arguments in COMMANDS_THAT_PRINT {
        let (_, unread) = std::io::pipe().unwrap();
        let output = Output::from(project.command(arguments).stdout(unread).output().unwrap());
        assert_eq!((output.code, &*output.stderr), (Some(0), ""), "{arguments:?}");
    }
}

#[test]
fn output_that_is_lost_to_a_full_disk_is_an_error() {
    let project = both_pipelines();
    assert_whole_run(project.run(&[PIPELINES[0]]));
    let runs = [&["run", PIPELINES[0]][..], &["run", PIPELINES[1], "--json"]];
    for arguments in COMMANDS_THAT_PRINT.into_iter().chain(runs) {
        let full = File::options().write(true).open("/dev/full").unwrap();
        Output::from(project.command(arguments).stdout(full).output().unwrap()).code(1).stderr_has("No space left");
    }
    assert_no_process_stays(&project);
}
