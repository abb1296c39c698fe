//! What a job costs on a back end, beside the bare client in the same run. It prints its figures:
//! `PIPEWRIGHT_TEST_BACKEND=slurm cargo test --release -p pipewright --test remote -- --ignored --nocapture benchmark`
//! `PIPEWRIGHT_TEST_BINARY` names another build to measure.

use std::io::{BufRead, BufReader};
use std::process::Stdio;
use std::time::{Duration, Instant};

use pipewright_testkit::{Output, Project};

use crate::common::signal;

const ROUNDS: usize = 9;

/// How many jobs are held at once, to weigh one.
const AT_ONCE: usize = 4;

/// The least that a program can do to run one command there. The argument is what follows the back end's colon.
fn floor(kind: &str) -> &'static str {
    match kind {
        "ssh" => r#"ssh -- "$0" true"#,
        "slurm" => r#"srun --quiet ${0:+--partition="$0"} true"#,
        "kubernetes" => {
            r#"kubectl run floor-$$ --image="$0" --image-pull-policy=IfNotPresent --restart=Never -- sleep 60 &&
               kubectl wait --for=condition=Ready pod/floor-$$ && kubectl exec floor-$$ -- true &&
               kubectl delete pod floor-$$ --wait=false --grace-period=1"#
        }
        other => panic!("`{other}` is not a remote back end"),
    }
}

/// The time on the clock, and the processor time of all that the script has waited for.
fn measure(project: &Project, script: &str, argument: &str) -> [Duration; 2] {
    let mut bash = project.program("bash");
    let start = Instant::now();
    bash.args(["-ec", &format!("TIMEFORMAT='%3U %3S'; time {{ {script}; }}"), argument]);
    let output = Output::from(bash.output().unwrap()).code(0);
    let elapsed = start.elapsed();
    let seconds = output.stderr.lines().last().unwrap().split(' ').map(|part| part.parse::<f64>().unwrap());
    [elapsed, Duration::from_secs_f64(seconds.sum())]
}

/// The proportional set size of a process alone, and of its children, in MiB.
fn memory(id: u32) -> [f64; 2] {
    let read = |path: String| std::fs::read_to_string(path).unwrap_or_default();
    let of = |id: &str| {
        let sizes = read(format!("/proc/{id}/smaps_rollup"));
        let kib = sizes.lines().find_map(|line| line.strip_prefix("Pss:")?.trim_end_matches("kB").trim().parse().ok());
        kib.unwrap_or(0.0) / 1024.0
    };
    let threads = std::fs::read_dir(format!("/proc/{id}/task")).unwrap().flatten();
    let children: String = threads.map(|it| read(format!("{}/children", it.path().display()))).collect();
    [of(&id.to_string()), children.split_whitespace().map(of).sum()]
}

fn memory_holding(jobs: usize, project: &Project) -> [f64; 2] {
    let steps = "steps: [checkout: none, bash: echo held-$((1)); sleep 600]";
    project.write("azure-pipelines.yml", format!("strategy: {{parallel: {jobs}}}\n{steps}"));
    let mut run = project.command(&["run", "--parallel", &jobs.to_string()]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(run.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert_eq!(lines.by_ref().filter(|line| line.ends_with("held-1")).take(jobs).count(), jobs);
    let sizes = memory(run.id());
    signal("INT", &run.id().to_string());
    lines.for_each(drop);
    run.wait().unwrap();
    sizes
}

#[test]
#[ignore = "a benchmark"]
fn benchmark_one_job() {
    let backend = std::env::var("PIPEWRIGHT_TEST_BACKEND").expect("PIPEWRIGHT_TEST_BACKEND names the back end");
    let binary = std::env::var("PIPEWRIGHT_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_pipewright").into());
    let project = Project::new(&binary).file("azure-pipelines.yml", "steps: [bash: 'true']").commit();
    let project = project.env("HOME", std::env::home_dir().unwrap()).env("PIPEWRIGHT_BACKEND", &backend);
    let (kind, target) = backend.split_once(':').unwrap_or((&backend, ""));

    let round = |_| [measure(&project, floor(kind), target), measure(&project, r#""$0" run"#, &binary)];
    // The first copies the binary over.
    let rounds: Vec<_> = (0..=ROUNDS).map(round).collect();
    let median = |program: usize, figure: usize| {
        let mut times: Vec<_> = rounds[1..].iter().map(|round| round[program][figure]).collect();
        times.sort();
        times[ROUNDS / 2].as_secs_f64() * 1000.0
    };
    let bare = median(0, 0);
    let ours = median(1, 0);
    println!("{backend}: a run of one job {ours:.0} ms, the bare client {bare:.0} ms, ratio {:.2}", ours / bare);
    println!("  processor time here: {:.0} ms, the bare client {:.0} ms", median(1, 1), median(0, 1));
    let one = memory_holding(1, &project);
    let several = memory_holding(AT_ONCE, &project);
    let [own, client] = [0, 1].map(|part| (several[part] - one[part]) / (AT_ONCE - 1) as f64);
    println!(
        "  memory here: {:.1} MiB with one job; each further one {own:.1}, and its client {client:.1}",
        one[0] + one[1]
    );
}
