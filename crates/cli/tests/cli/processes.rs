//! Nothing that a job starts outlives it.

use std::process::{Child, Stdio};

use pipewright_testkit::{Output, Project, wait_until};

use crate::pipeline;

/// Each step may write process ids to `$OUT/NAME`.
fn watched(yaml: &str) -> Project {
    let project = pipeline(yaml);
    let out = project.scratch();
    project.env("OUT", out)
}

fn id_in(project: &Project, name: &str) -> String {
    let read = || std::fs::read_to_string(project.scratch().join(name)).unwrap_or_default();
    wait_until(name, || read().ends_with('\n'));
    read().trim().into()
}

fn kill(project: &Project, signal: &str, id: &str) -> bool {
    let script = ["-c", "kill -s \"$0\" \"$1\"", signal, id];
    project.program("sh").args(script).stderr(Stdio::null()).status().unwrap().success()
}

fn start(project: &Project) -> Child {
    project.command(&["run", "--json"]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

#[test]
fn a_child_that_holds_the_pipe_lives_until_the_job_ends_and_no_longer() {
    let project = watched(
        "steps:
- bash: sleep 600 & echo $! > $OUT/holder
- bash: kill -0 $(cat $OUT/holder) && echo '@@ alive'
",
    );
    assert_eq!(project.run(&[]).code(0).prints(), ["alive"]);
    assert!(!kill(&project, "0", &id_in(&project, "holder")));
}

#[test]
fn a_daemon_that_left_its_group_and_cleared_its_environment_ends_too() {
    let project = watched("steps:\n- bash: (set -m; env -i sleep 600 >/dev/null 2>&1 & echo $! > $OUT/daemon)\n");
    project.run(&[]).code(0);
    assert!(!kill(&project, "0", &id_in(&project, "daemon")));
}

#[test]
fn a_step_that_reads_stdin_gets_its_end() {
    let project = pipeline("steps:\n- bash: cat; echo '@@ went on'\n");
    let mut child = project
        .command(&["run", "--json"])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let _held_open = child.stdin.take();
    assert_eq!(Output::from(child.wait_with_output().unwrap()).prints(), ["went on"]);
}

#[test]
fn an_interrupt_reaches_the_whole_group_and_lets_always_steps_run() {
    let project = watched(
        "steps:
- bash: |
    trap 'echo @@ interrupted; exit 1' INT
    sleep 600 & echo $! > $OUT/child
    wait
- bash: echo '@@ default'
- bash: echo '@@ always'
  condition: always()
",
    );
    let run = start(&project);
    let child = id_in(&project, "child");
    assert!(kill(&project, "INT", &run.id().to_string()));
    let output = Output::from(run.wait_with_output().unwrap()).code(1);
    assert_eq!((output.prints(), output.result()), (vec!["interrupted".into(), "always".into()], "canceled".into()));
    assert!(!kill(&project, "0", &child));
}

#[test]
fn a_second_interrupt_skips_the_waits_and_the_clean_up() {
    let project = watched(
        "steps:
- bash: |
    trap 'echo $$ > $OUT/ignored' INT
    trap 'echo @@ waited for TERM' TERM
    echo $$ > $OUT/stubborn
    while :; do sleep 0.05; done
- bash: sleep 600
  condition: always()
",
    );
    let run = start(&project);
    for sign in ["stubborn", "ignored"] {
        id_in(&project, sign);
        assert!(kill(&project, "INT", &run.id().to_string()));
    }
    Output::from(run.wait_with_output().unwrap()).code(1).never_says("\"@@ waited");
    assert!(!kill(&project, "0", &id_in(&project, "stubborn")));
}

#[test]
fn killing_the_engine_leaves_no_process_and_a_history_that_opens() {
    let project = watched("steps:\n- bash: test -e $OUT/step || { echo $$ > $OUT/step; exec sleep 600; }\n");
    let mut run = start(&project);
    let step = id_in(&project, "step");
    run.kill().unwrap();
    run.wait().unwrap();
    wait_until("the step has ended", || !kill(&project, "0", &step));
    assert_eq!(project.run(&[]).code(0).events("run_finished")[0]["run"], 2);
}

#[test]
fn a_reader_that_goes_away_stops_the_run() {
    let project = pipeline("steps:\n- bash: while :; do echo more; sleep 0.01; done\n");
    let mut run = start(&project);
    drop(run.stdout.take());
    Output::from(run.wait_with_output().unwrap()).code(1).stderr_has("canceled").never_says("panicked");
}

#[test]
fn whatever_a_job_leaves_in_its_workspace_the_next_run_starts() {
    let project = pipeline(
        "steps:
- bash: |
    mkdir -p a/b; mkfifo a/pipe; ln -s \"$HOME\" a/home; touch .git/index.lock
    chmod 0 a/b a \"$(Build.BinariesDirectory)\"
    exit $(code)
",
    );
    std::fs::write(project.home().join("precious"), "").unwrap();
    for (code, expected) in [("code=1", 1), ("code=0", 0), ("code=0", 0)] {
        project.run(&["--var", code]).code(expected).never_says("cannot remove");
    }
    assert!(project.home().join("precious").exists());
    pipewright_worker::tree::remove(&project.state()).unwrap();
}

#[test]
fn many_runs_share_one_state_folder() {
    let project = pipeline("steps:\n- bash: echo \"@@ $(Build.BuildId)\"\n");
    let runs: Vec<Child> = (0..12).map(|_| start(&project)).collect();
    let mut ids: Vec<u32> = runs
        .into_iter()
        .map(|run| Output::from(run.wait_with_output().unwrap()).code(0).prints()[0].parse().unwrap())
        .collect();
    ids.sort();
    assert_eq!(ids, Vec::from_iter(1..=12));
}

#[test]
fn a_terminal_that_closes_cancels_the_run_and_lets_it_clean_up() {
    let project = watched(
        "steps:
- bash: echo $$ > $OUT/step; sleep 600
- bash: echo $$ > $OUT/tidying; until [ -e $OUT/go ]; do sleep 0.05; done; sleep 0.2; echo @@ tidy
  condition: always()
",
    );
    let run = start(&project);
    for moment in ["step", "tidying"] {
        id_in(&project, moment);
        assert!(kill(&project, "HUP", &run.id().to_string()));
    }
    project.write("../go", "");
    let output = Output::from(run.wait_with_output().unwrap()).code(1);
    assert_eq!((output.result(), output.prints()), ("canceled".into(), vec!["tidy".into()]));
}

#[test]
fn under_nohup_a_run_outlives_its_terminal() {
    let project =
        watched("steps:\n- bash: echo $$ > $OUT/step; until [ -e $OUT/go ]; do sleep 0.05; done; sleep 0.2\n");
    let run = project.program("nohup").arg(project.binary()).arg("run").stdout(Stdio::piped()).spawn().unwrap();
    id_in(&project, "step");
    assert!(kill(&project, "HUP", &run.id().to_string()));
    project.write("../go", "");
    Output::from(run.wait_with_output().unwrap()).code(0);
}

#[test]
#[cfg(target_os = "linux")]
fn a_variable_that_is_too_large_for_the_environment_is_named() {
    let project =
        pipeline("steps:\n- bash: printf '##vso[task.setvariable variable=bulky]%03000000d\\n' 7\n- bash: echo\n");
    project.run(&[]).code(1).stdout_has("the variable `BULKY` (3000000 bytes)");
    project.write("Jenkinsfile", "node { withEnv(['BULKY=' + 'x' * 3000000]) { sh 'true' } }");
    project.run(&["Jenkinsfile"]).code(1).stdout_has("the variable `BULKY` (3000000 bytes)");
}

#[test]
#[cfg(all(target_os = "linux", target_endian = "little"))]
fn the_binary_is_position_independent() {
    const ELF_TYPE_DYN: [u8; 2] = [3, 0];
    let mut header = [0; 18];
    std::io::Read::read_exact(&mut std::fs::File::open(env!("CARGO_BIN_EXE_pipewright")).unwrap(), &mut header)
        .unwrap();
    assert_eq!(header[16..], ELF_TYPE_DYN);
}
