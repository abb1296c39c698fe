//! Each workload beside its floor, and beside act where act has the like.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use pipewright_testkit::Project;

use crate::noise::Noise;
use crate::race::{Runner, Score, race};
use crate::{Finding, Workload, is_installed, project};

pub const ALL: &[Workload] = &[
    ("one-step", one_step),
    ("many-steps", many_steps),
    ("legs", legs),
    ("log", log),
    ("checkout", checkout),
    ("artifacts", artifacts),
    ("groovy", groovy),
    ("sandbox", sandbox),
];

pub const PIPELINE: &str = "azure-pipelines.yml";
pub const SCRIPT: &str = "echo hello";

const GROOVY_LOOP: &str = r#"
def counts = [:]
def length = 0
for (int i = 0; i < 1000000; i++) {
  def key = "key-${i % 1000}".toString()
  counts[key] = (counts[key] ?: 0) + 1
  length += (key + '!').length()
}
assert counts.size() == 1000 && counts['key-7'] == 1000 && length == 7890000
"#;

pub fn steps_of(script: &str, count: usize) -> String {
    format!("steps:\n- checkout: none\n{}", format!("- bash: {script}\n").repeat(count))
}

pub fn legs_of(count: usize) -> String {
    let legs: String = (0..count).map(|leg| format!("    leg{leg}: {{ number: {leg} }}\n")).collect();
    format!("strategy:\n  matrix:\n{legs}{}", steps_of(SCRIPT, 1))
}

/// The same work for pipewright, for a bare shell and for act.
fn in_three_forms(pipeline: String, script: &str, steps: usize, legs: usize) -> Project {
    let numbers: Vec<_> = (0..legs).collect();
    let matrix = if legs > 1 { format!("    strategy: {{ matrix: {{ number: {numbers:?} }} }}\n") } else { "".into() };
    let steps = format!("    - run: {script}\n").repeat(steps);
    let workflow = format!("on: push\njobs:\n  work:\n    runs-on: here\n{matrix}    steps:\n{steps}");
    project().file(PIPELINE, pipeline).file("step.sh", script).file(".github/workflows/work.yml", workflow).commit()
}

fn shells(project: &Project, count: usize) -> Runner<'_> {
    let in_a_row = format!("for ((i = 0; i < {count}; i++)); do bash step.sh; done");
    match count {
        1 => Runner::new("one bash", project, "bash", &["step.sh"]),
        _ => Runner::new(&format!("{count} bash"), project, "bash", &["-c", &in_a_row]),
    }
}

/// In host mode, with nothing that would reach the network.
fn act<'a>(project: &'a Project, more: &[&str]) -> Option<Runner<'a>> {
    let offline = "-P here=-self-hosted --action-offline-mode --no-cache-server --container-daemon-socket - \
        --artifact-server-addr 127.0.0.1 --cache-server-addr 127.0.0.1";
    let mut act = Runner::new("act", project, "act", &[&Vec::from_iter(offline.split_whitespace()), more].concat());
    act.command.env("ACT_DISABLE_VERSION_CHECK", "1");
    is_installed("act").then_some(act)
}

/// The scores are pipewright's, the floor's and those of any rivals.
fn findings(what: &str, scores: &[Score], target: f64) -> Vec<Finding> {
    let targets = [Some(target)].into_iter().chain(std::iter::repeat(None));
    scores[1..].iter().zip(targets).map(|(other, target)| scores[0].against(other, what, target)).collect()
}

fn race_shells(project: &Project, count: usize, rounds: usize) -> Vec<Score> {
    let runners = [Runner::pipewright(project, &[]), shells(project, count)];
    race(rounds, runners.into_iter().chain(act(project, &[])).collect(), || {})
}

fn one_step() -> Vec<Finding> {
    let project = in_three_forms(steps_of(SCRIPT, 1), SCRIPT, 1, 1);
    findings("one step", &race_shells(&project, 1, 101), 10.0)
}

fn many_steps() -> Vec<Finding> {
    let project = in_three_forms(steps_of(SCRIPT, 200), SCRIPT, 200, 1);
    findings("200 steps", &race_shells(&project, 200, 9), 1.25)
}

fn legs() -> Vec<Finding> {
    let project = in_three_forms(legs_of(100), SCRIPT, 1, 100);
    findings("100 legs", &race_shells(&project, 100, 5), 2.0)
}

fn log() -> Vec<Finding> {
    const WHAT: &str = "200 MB of log, 20 secrets";
    // The step's parent is the worker, which nobody waits for, so it has to tell its own peak.
    let script = r#"cat "$SCRATCH/text"; grep VmHWM /proc/$PPID/status > "$SCRATCH/peak""#;
    let project = in_three_forms(steps_of(script, 1), script, 1, 1);
    let scratch = project.scratch();
    let project = project.env("SCRATCH", &scratch);
    let mut noise = Noise::default();
    let secrets: Vec<_> = (0..20).map(|_| format!("{:016x}{:08x}", noise.next(), noise.next() as u32)).collect();
    let mut text = BufWriter::new(File::create(scratch.join("text")).unwrap());
    for line in 0..2_000_000 {
        let word = if line % 10_000 == 0 { &secrets[line / 10_000 % 20] } else { "Building CXX object file" };
        writeln!(text, "[{line:7}] {word} src/module/CMakeFiles/target.dir/sources/{:016x}.cpp.o", noise.next())
            .unwrap();
    }
    drop(text);
    let flags: Vec<_> = secrets.iter().enumerate().map(|(at, value)| format!("--secret=S{at}={value}")).collect();
    let flags: Vec<_> = flags.iter().map(String::as_str).collect();
    let floor = Runner::new("`cat \\| tee`", &project, "bash", &["-c", "cat ../text | tee ../copy"]);
    let reset = || clear(&project, &["copy", "output", "state"]);
    let scores = race(7, vec![Runner::pipewright(&project, &flags), floor], reset);

    let peak = fs::read_to_string(scratch.join("peak")).unwrap();
    let worker = peak.split_whitespace().nth(1).unwrap().parse::<f64>().unwrap() / 1e3;
    let megabytes = scores[0].megabytes + worker;
    let memory = Finding {
        what: format!("{WHAT}: memory of engine and worker"),
        measured: format!("{megabytes:.0} MB"),
        against: "40 MB".into(),
        ratio: megabytes / 40.0,
        target: Some(1.0),
    };
    // One turn of act's takes longer than all of the others'.
    let slow = act(&project, &flags).map(|mut act| Score { millis: act.once().0, name: act.name, megabytes: 0.0 });
    let scores: Vec<_> = scores.into_iter().chain(slow).collect();
    findings(WHAT, &scores, 3.0).into_iter().chain([memory]).collect()
}

/// It has 20,000 source files, of which 100 are edited, and one that is new.
pub fn large_project() -> Project {
    let project = project().file(PIPELINE, "steps:\n- bash: test -f src/new.c\n");
    let mut noise = Noise::default();
    let mut source = || (0..40).map(|_| format!("int v{:x} = {};\n", noise.next(), noise.next())).collect::<String>();
    (0..20_000).for_each(|file| project.write(&format!("src/{}/{file}.c", file / 100), source()));
    project.git(&["config", "gc.auto", "0"]);
    let project = project.commit();
    project.git(&["gc", "--quiet"]);
    (0..100).for_each(|file| project.write(&format!("src/{file}/{}.c", file * 100), source()));
    project.write("src/new.c", source());
    project
}

fn checkout() -> Vec<Finding> {
    let project = large_project();
    let floor = Runner::new("`git clone`", &project, "git", &["clone", "--quiet", ".", "../copy"]);
    let scores = race(5, vec![Runner::pipewright(&project, &[]), floor], || clear(&project, &["copy", "state"]));
    findings("checkout of 20,000 files with edits", &scores, 1.3)
}

fn artifacts() -> Vec<Finding> {
    let pipeline = "jobs:
- job: build
  steps: [{ checkout: none }, { publish: $(SCRATCH)/built, artifact: built }]
- job: use
  dependsOn: build
  steps: [{ checkout: none }, { download: current }, { bash: test -s ../built/99/9999.bin }]
";
    let project = project().file(PIPELINE, pipeline).commit();
    let mut noise = Noise::default();
    for file in 0..10_000 {
        project.write(&format!("../built/{}/{file}.bin", file / 100), noise.bytes(100_000));
    }
    let scratch = format!("--var=SCRATCH={}", project.scratch().display());
    let floor = Runner::new("`cp -r` twice", &project, "bash", &["-c", "cd .. && cp -r built one && cp -r one two"]);
    let runners = vec![Runner::pipewright(&project, &[&scratch]), floor];
    let scores = race(5, runners, || clear(&project, &["one", "two", "state"]));
    findings("publish and download 1 GB in 10,000 files", &scores, 1.5)
}

fn groovy() -> Vec<Finding> {
    if !is_installed("groovy") {
        return Vec::new();
    }
    let looping = project().file("Jenkinsfile", GROOVY_LOOP);
    let short = project().file("Jenkinsfile", "node { sh ':' }");
    let against_groovy = |project: Project, arguments: &[&str], what: &str, target| {
        let project = project.commit();
        let runners = vec![Runner::pipewright(&project, &[]), Runner::new("Groovy", &project, "groovy", arguments)];
        findings(what, &race(5, runners, || {}), target)
    };
    let mut found = against_groovy(looping, &["Jenkinsfile"], "a Groovy loop of 1,000,000 iterations", 1.0);
    found.extend(against_groovy(short, &["-e", "println 1"], "a Jenkinsfile of one step", 0.05));
    found
}

fn sandbox() -> Vec<Finding> {
    const STEPS: usize = 200;
    // What the sandbox adds, and what one bash takes.
    let added = |steps, rounds| {
        let project = in_three_forms(steps_of(SCRIPT, steps), SCRIPT, steps, 1);
        let on = |backend| Runner::pipewright(&project, &["--backend", backend]);
        // The kernel takes a sandbox down after the run has ended, and that must not fall into the next turn.
        let settle = || std::thread::sleep(std::time::Duration::from_millis(50));
        let scores = race(rounds, vec![on("sandbox"), on("host"), shells(&project, steps)], settle);
        (scores[0].millis - scores[1].millis, scores[2].millis / steps as f64)
    };
    let (to_a_job, bash) = added(1, 41);
    let (to_all, bash_in_a_row) = added(STEPS + 1, 9);
    let in_shells = |what: &str, millis: f64, bash: f64, target| Finding {
        what: what.into(),
        measured: format!("{millis:.2} ms"),
        against: format!("one bash: {bash:.2} ms"),
        ratio: millis / bash,
        target: Some(target),
    };
    vec![
        in_shells("what the sandbox adds to a job", to_a_job, bash, 20.0),
        // Nothing, as near as this can measure.
        in_shells("what the sandbox adds to a step", (to_all - to_a_job) / STEPS as f64, bash_in_a_row, 0.1),
    ]
}

/// Removes what a turn has left in the scratch folder, and lets the disk catch up.
pub fn clear(project: &Project, names: &[&str]) {
    let paths = names.iter().map(|name| project.scratch().join(name));
    assert!(project.program("rm").arg("-rf").args(paths).status().unwrap().success());
    assert!(project.program("sync").status().unwrap().success());
}
