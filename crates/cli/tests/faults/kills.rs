//! `kill -9` of the engine.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::Instant;

use pipewright_testkit::{Project, project, wait_until};

use crate::{PIPELINES, assert_no_process_stays, assert_whole_run, both_pipelines, open_history, processes_of, start};

const KILLS: usize = 12;

/// `FAULT_SEED` chooses other moments.
fn kill_at_random_moments(project: &Project) {
    let mut random = fastrand::Rng::with_seed(std::env::var("FAULT_SEED").map_or(1, |seed| seed.parse().unwrap()));
    for file in PIPELINES {
        let began = Instant::now();
        assert_whole_run(project.run(&[file]));
        let whole_run = began.elapsed();
        std::fs::remove_dir_all(project.state()).unwrap();
        for kill in 0..KILLS {
            project.write("edited", kill.to_string());
            let mut run = project.command(&["run", file]);
            let mut run = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            // The moments move through the run, so that the first ones meet a state folder that is half made.
            std::thread::sleep(whole_run.mul_f64((kill as f64 + random.f64()) / KILLS as f64));
            run.kill().and_then(|()| run.wait()).unwrap();
            assert_no_process_stays(project);
        }
        let results = open_history(|arguments| project.pipewright(arguments));
        assert!(results.iter().all(|it| it == "interrupted" || it == "succeeded"), "{results:?}");
        assert_whole_run(project.run(&[file]));
        project.pipewright(&["clean"]).code(0);
        assert_eq!(project.git(&["status", "--porcelain"]), "?? edited");
    }
}

#[test]
fn a_kill_at_any_moment_harms_no_later_run() {
    kill_at_random_moments(&both_pipelines());
}

#[test]
#[ignore = "needs the sandbox"]
fn a_kill_at_any_moment_ends_the_sandbox_too_needs_sandbox() {
    kill_at_random_moments(&both_pipelines().env("PIPEWRIGHT_BACKEND", "sandbox"));
}

#[test]
fn a_killed_run_is_shown_as_interrupted_with_its_log_so_far() {
    let project = project!().file("azure-pipelines.yml", "steps:\n- bash: echo so$((1))far; sleep 600").commit();
    let mut run = start(&project, &["run"]);
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().contains("so1far")));
    wait_until("the history has the step", || project.pipewright(&["logs"]).stdout.contains("so1far"));
    wait_until("the step can be seen", || processes_of(&project).iter().any(|it| it.starts_with("sleep 600")));
    run.kill().and_then(|()| run.wait()).unwrap();
    assert_no_process_stays(&project);
    project.pipewright(&["runs"]).code(0).stdout_has("interrupted");
    project.pipewright(&["logs"]).code(0).stdout_has("so1far").stderr_has("run 1 was interrupted");
}
