//! Ten times as much may cost twelve times the time and memory.

use pipewright_testkit::Project;

use crate::race::{Runner, race};
use crate::workloads::{legs_of, steps_of};
use crate::{Finding, Workload, project};

pub const ALL: &[Workload] = &[
    ("growth-steps", || tenfold("steps", 200, |count| with(steps_of("echo hello", count)))),
    ("growth-legs", || tenfold("legs", 100, |count| with(legs_of(count)))),
    ("growth-jobs", || tenfold("jobs in a chain", 100, jobs)),
    ("growth-variables", || tenfold("variables", 300, variables)),
    ("growth-templates", || tenfold("uses of templates", 190, templates)),
    ("growth-stored-runs", || tenfold("stored runs", 200, stored_runs)),
    ("growth-jenkins-steps", || tenfold("Jenkins steps", 200, jenkins_steps)),
    ("growth-jenkins-branches", || tenfold("Jenkins branches", 50, jenkins_branches)),
];

const TARGET: f64 = 12.0;

fn tenfold(what: &str, count: usize, make: fn(usize) -> Project) -> Vec<Finding> {
    let large = make(10 * count);
    let small = make(count);
    let smaller = Runner::pipewright(&small, &[]).named(&format!("with {count}"));
    let scores = race(3, vec![Runner::pipewright(&large, &[]), smaller], || {});
    let what = format!("{} {what}", 10 * count);
    let memory = Finding {
        what: format!("{what}: memory"),
        measured: format!("{:.0} MB", scores[0].megabytes),
        against: format!("with {count}: {:.0} MB", scores[1].megabytes),
        ratio: scores[0].megabytes / scores[1].megabytes,
        target: Some(TARGET),
    };
    vec![scores[0].against(&scores[1], &what, Some(TARGET)), memory]
}

fn with(pipeline: String) -> Project {
    project().file("azure-pipelines.yml", pipeline).commit()
}

fn jobs(count: usize) -> Project {
    let job = |at: usize| {
        let before = at.checked_sub(1).map(|before| format!("j{before}")).unwrap_or_default();
        format!("- {{ job: j{at}, dependsOn: [{before}], steps: [{{ checkout: none }}, {{ bash: echo hello }}] }}\n")
    };
    with(format!("jobs:\n{}", (0..count).map(job).collect::<String>()))
}

fn variables(count: usize) -> Project {
    let variables: String = (0..count).map(|at| format!("  v{at}: value {at} of $(Build.BuildId)\n")).collect();
    with(format!("variables:\n{variables}{}", steps_of("echo $(v7)", 5)))
}

/// The steps are turned off, so that only reading and expanding count.
fn templates(count: usize) -> Project {
    let template =
        "parameters: [{ name: n, type: number }]\nsteps: [{ bash: 'echo ${{ parameters.n }}', enabled: false }]";
    let files = count / 10;
    let uses = (0..count).map(|at| format!("- {{ template: t{}.yml, parameters: {{ n: {at} }} }}\n", at % files));
    let project = (0..files).fold(project(), |project, file| project.file(&format!("t{file}.yml"), template));
    project.file("azure-pipelines.yml", steps_of("echo hello", 1) + &uses.collect::<String>()).commit()
}

fn stored_runs(count: usize) -> Project {
    let project = with(steps_of("echo hello", 1)).user_settings(&format!("[history]\nkeep-runs = {count}"));
    for _ in 0..count {
        Runner::pipewright(&project, &[]).once();
    }
    project
}

fn jenkins_steps(count: usize) -> Project {
    let script = format!("node {{ for (int i = 0; i < {count}; i++) {{ sh 'echo hello' }} }}");
    project().file("Jenkinsfile", script).commit()
}

fn jenkins_branches(count: usize) -> Project {
    let script = format!("parallel((0..<{count}).collectEntries {{ [\"b$it\", {{ node {{ sh 'echo hello' }} }}] }})");
    project().file("Jenkinsfile", script).commit()
}
