use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use pipewright_testkit::wait_until;

use crate::common::{self, command, pipeline};

#[test]
#[ignore = "needs Slurm"]
fn needs_slurm_an_artifact_from_here_is_tested_there() {
    common::builds_here_and_tests_there("slurm:ci");
}

#[test]
#[ignore = "needs Slurm"]
fn needs_slurm_nothing_is_left_whatever_is_killed() {
    common::leaves_nothing_whatever_is_killed("slurm", "srun", |folder| {
        let name = Path::new(folder).file_name().unwrap().to_str().unwrap();
        // Slurm may kill the supervisor too. The next job on that node then removes the folder.
        pipeline("steps: [checkout: none, bash: 'true']").run(&["--backend", "slurm"]).code(0);
        command("squeue", &["--noheader", "--name", name]).is_empty() && !Path::new(folder).exists()
    });
}

#[test]
#[ignore = "needs Slurm"]
fn needs_slurm_a_demand_picks_the_node_and_the_timeout_is_the_time_limit() {
    let yaml = "pool: {name: lab, demands: [cuda -equals yes]}
timeoutInMinutes: 20
steps:
- checkout: none
- bash: echo \"@@ $SLURMD_NODENAME $(squeue -h -j $SLURM_JOB_ID -o '%f %l') ${MY_TOKEN-unset}\"
";
    let project = pipeline(yaml).user_settings("machines.slurm.demands.cuda.constraint = 'gpu'").env("MY_TOKEN", "t");
    assert_eq!(project.run(&["-P", "lab=slurm"]).code(0).prints(), ["node1 gpu 25:00 unset"]);
}

#[test]
#[ignore = "needs Slurm"]
fn needs_slurm_a_pending_job_says_why_and_leaves_the_queue_when_its_run_ends() {
    let project = pipeline("steps: [bash: 'true']").user_settings("machines.slurm.options = ['--begin=now+1hour']");
    for signal in ["INT", "KILL"] {
        let mut run = project.command(&["run", "--json", "--backend", "slurm"]);
        let mut run = run.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut lines = BufReader::new(run.stdout.take().unwrap()).lines();
        assert!(lines.any(|line| line.unwrap().contains("in Slurm's queue: BeginTime")));
        common::signal(signal, &run.id().to_string());
        assert!(!run.wait().unwrap().success());
        wait_until("it has left the queue", || !command("squeue", &["--format=%r"]).contains("BeginTime"));
    }
}

#[test]
#[ignore = "needs Slurm"]
fn needs_slurm_tasks_and_steps_move_their_files() {
    common::tasks_move_their_files("slurm");
    common::jenkins_steps_move_their_files("slurm");
}

#[test]
#[ignore = "needs Slurm"]
fn needs_slurm_no_record_has_a_secret() {
    common::shows_no_secret("slurm", "", || command("scontrol", &["--details", "show", "job"]));
}
