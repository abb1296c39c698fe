//! Many runs at once.

use pipewright_testkit::Output;

use crate::{PIPELINES, assert_no_process_stays, assert_whole_run, both_pipelines, open_history, start};

#[test]
fn twenty_runs_share_a_state_folder_that_none_of_them_found() {
    let project = both_pipelines();
    project.write("edited", "so that each needs a snapshot");
    std::thread::scope(|scope| {
        for file in PIPELINES.iter().cycle().take(20) {
            let run = start(&project, &["run", "--json", file]);
            scope.spawn(|| assert_whole_run(Output::from(run.wait_with_output().unwrap()).never_says("note:")));
        }
    });
    assert_no_process_stays(&project);
    assert_eq!(open_history(|arguments| project.pipewright(arguments)), ["succeeded"; 20]);
    let runs = project.pipewright(&["runs", "--json"]).json();
    for file in PIPELINES {
        let of_file = runs.as_array().unwrap().iter().rev().filter(|run| run["file"] == file);
        assert_eq!(Vec::from_iter(of_file.map(|run| run["number"].clone())), Vec::from_iter(1..=10));
    }
}
