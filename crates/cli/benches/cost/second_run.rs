//! What a second run saves, and what the first one pays for that.

use std::cell::Cell;
use std::fs;

use pipewright_testkit::Project;

use crate::noise::Noise;
use crate::projects::{self, C_BUILD, Generated, pipeline_of, run_script};
use crate::race::{Runner, Score, race};
use crate::workloads::{PIPELINE, SCRIPT, clear, large_project, legs_of, steps_of};
use crate::{Finding, Workload, is_installed, project};

pub const ALL: &[Workload] = &[
    ("reuse-npm", || reuse("npm", "npm", projects::npm)),
    ("reuse-pip", || reuse("pip", "python3", projects::pip)),
    ("reuse-c", || reuse("C", "make", projects::c)),
    ("ccache", compiler_cache),
    ("recording-npm", recording_many_files),
    ("recording-small", recording_small_workloads),
    ("shared-history", shared_history),
    ("untracked", untracked_file),
];

const LARGE_BYTES: usize = 200_000_000;
const PAGE_BYTES: f64 = 4096.0;

/// A run that finds no earlier run, and no cache.
fn first_run(project: &Project) -> Runner<'_> {
    Runner::pipewright(project, &[]).named("the first run").prepared_by(|| {
        project.pipewright(&["clean"]).code(0);
        project.pipewright(&["clean", "--caches"]).code(0);
        clear(project, &[]);
    })
}

fn without_recording(runner: Runner<'_>) -> Runner<'_> {
    let settings = runner.project.scratch().join("no-recording.toml");
    fs::write(&settings, "history.reuse-hours = 0").unwrap();
    let mut runner = runner.named("without recording");
    runner.command.env("PIPEWRIGHT_CONFIG", settings);
    runner
}

fn reuse(kind: &str, program: &str, generate: fn() -> Generated) -> Vec<Finding> {
    if !is_installed(program) {
        return Vec::new();
    }
    let generated = generate();
    let project = &generated.project;
    let (last_step, earlier_steps) = generated.steps.split_last().unwrap();
    run_script(project, &format!("cp -r . ../alone; cd ../alone; {}", earlier_steps.join("\n")));
    let runners = vec![
        first_run(project),
        Runner::pipewright(project, &["--reuse"]),
        Runner::pipewright(project, &["--reuse"]).prepared_by(|| generated.append(generated.last_input, "\n")),
        Runner::new("the step alone", project, "bash", &["-ec", &format!("cd ../alone; {last_step}")]),
    ];
    let [first, unedited, edited, alone] = &race(3, runners, || {})[..] else { unreachable!() };
    let allowance = Score {
        name: format!("1.15 times the step's {:.0} ms, and a second", alone.millis),
        millis: 1.15 * alone.millis + 1000.0,
        megabytes: 0.0,
    };
    vec![
        unedited.against(first, &format!("{kind}: `--reuse` with no edit"), Some(0.1)),
        edited.against(&allowance, &format!("{kind}: `--reuse` after an edit that the last step reads"), Some(1.0)),
    ]
}

fn compiler_cache() -> Vec<Finding> {
    if !is_installed("make") || !is_installed("ccache") {
        return Vec::new();
    }
    let generated = projects::c();
    let project = &generated.project;
    project.write(PIPELINE, pipeline_of(&[C_BUILD]));
    let edits = Cell::new(0);
    let edit = || {
        edits.set(edits.get() + 1);
        generated.append("src/part1.c", &format!("int added{};\n", edits.get()));
    };
    let scores = race(3, vec![first_run(project), Runner::pipewright(project, &["--reuse"]).prepared_by(edit)], || {});
    vec![scores[1].against(&scores[0], "C: one step with ccache, after an edit to one of 100 files", Some(0.25))]
}

fn recording_many_files() -> Vec<Finding> {
    if !is_installed("npm") {
        return Vec::new();
    }
    let project = &projects::npm().project;
    let scores = race(5, vec![first_run(project), without_recording(first_run(project))], || {});
    vec![scores[0].against(
        &scores[1],
        "recording and a checkpoint, in a first run that writes 30,000 files",
        Some(1.1),
    )]
}

fn recording_small_workloads() -> Vec<Finding> {
    let with_pipeline = |pipeline| project().file(PIPELINE, pipeline).commit();
    let compare = |what: &str, project: Project, rounds| {
        let runners = vec![Runner::pipewright(&project, &[]), without_recording(Runner::pipewright(&project, &[]))];
        let scores = race(rounds, runners, || {});
        // Nothing, as near as this can measure.
        scores[0].against(&scores[1], &format!("recording, in {what}"), Some(1.05))
    };
    vec![
        compare("one step", with_pipeline(steps_of(SCRIPT, 1)), 101),
        compare("200 steps", with_pipeline(steps_of(SCRIPT, 200)), 15),
        compare("100 legs", with_pipeline(legs_of(100)), 15),
        compare("a checkout of 20,000 files", large_project(), 9),
    ]
}

fn shared_history() -> Vec<Finding> {
    let pipeline = legs_of(20).replace("checkout: none", "checkout: self");
    let project = project().file(PIPELINE, pipeline).file("old.bin", Noise::default().bytes(LARGE_BYTES)).commit();
    project.git(&["rm", "--quiet", "old.bin"]);
    let project = project.env("PIPEWRIGHT_BACKEND", "sandbox").commit();
    project.git(&["gc", "--quiet"]);
    let mut runner = Runner::pipewright(&project, &[]);
    runner.once();
    // A page that is still dirty would not be counted again.
    clear(&project, &[]);
    let before = pages_written();
    runner.once();
    let bytes = (pages_written() - before) * PAGE_BYTES;
    vec![Finding {
        what: "what a second run with 20 legs writes".into(),
        measured: format!("{:.1} MB", bytes / 1e6),
        against: format!("the pack: {} MB", LARGE_BYTES / 1_000_000),
        ratio: bytes / LARGE_BYTES as f64,
        target: Some(0.1),
    }]
}

/// The count is the whole machine's, since nobody waits for a sandbox's processes to learn theirs.
fn pages_written() -> f64 {
    let counters = fs::read_to_string("/proc/vmstat").unwrap();
    counters.lines().find_map(|line| line.strip_prefix("nr_dirtied ")).unwrap().parse().unwrap()
}

fn untracked_file() -> Vec<Finding> {
    let project = project().file(PIPELINE, pipeline_of(&["test -s large.bin"])).commit();
    let project = project.file("large.bin", Noise::default().bytes(LARGE_BYTES)).env("PIPEWRIGHT_BACKEND", "sandbox");
    let scores = race(3, vec![first_run(&project), Runner::pipewright(&project, &[])], || {});
    vec![scores[1].against(&scores[0], "a second run with an untracked file of 200 MB", None)]
}
