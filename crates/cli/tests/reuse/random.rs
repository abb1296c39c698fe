//! Random pipelines and edits. Whatever `--reuse` and `resume` leave out, they must end as a fresh run does.
//!
//! `REUSE_SEED` and `REUSE_CASES` choose other cases, and more of them.

use fastrand::Rng;
use pipewright_testkit::{Output, Project, Value, json, project};

use crate::contents;

const SOURCES: [&str; 4] = ["a.txt", "b.txt", "parts/c.txt", "parts/d.txt"];
const EDITS_IN_A_CASE: usize = 4;

#[derive(Clone, Copy, Debug)]
enum Dialect {
    Azure,
    Jenkins,
}

#[derive(Clone, Debug)]
struct Step {
    /// It names a folder that the step makes, so that a step fails if it runs on top of its own work.
    number: usize,
    is_slow: bool,
    command: String,
    publishes: bool,
}

/// The second job starts with what the first has published.
#[derive(Debug)]
struct Case {
    dialect: Dialect,
    jobs: Vec<Vec<Step>>,
    steps_made: usize,
    in_sandbox: bool,
}

impl Case {
    fn new(random: &mut Rng, dialect: Dialect, in_sandbox: bool) -> Self {
        let mut case = Self { dialect, jobs: Vec::new(), steps_made: 0, in_sandbox };
        for _ in 0..random.usize(1..=2) {
            let steps = (0..random.usize(2..=4)).map(|_| case.new_step(random)).collect();
            case.jobs.push(steps);
        }
        case
    }

    fn new_step(&mut self, random: &mut Rng) -> Step {
        self.steps_made += 1;
        let file = random.choice(SOURCES).unwrap();
        let command = match random.usize(..9) {
            0 | 1 => format!("cat {file} >> out/log || true"),
            2 => format!("touch out/$(cat {file} || true)-seen"),
            3 => "ls parts >> out/log || true".into(),
            4 | 5 => format!("if grep -q bad {file}; then exit 1; fi"),
            6 => format!("test ! -e {file} || mv {file} moved.txt; cat moved.txt >> out/log || true"),
            7 if self.in_sandbox => format!("cat {file} >> ~/kept || true; cat ~/kept >> out/log"),
            7 => format!("rm -f {file}"),
            _ => format!("if test -x {file}; then echo program >> out/log; fi"),
        };
        Step { number: self.steps_made, is_slow: random.u8(..3) == 0, command, publishes: random.u8(..3) == 0 }
    }

    fn write_pipeline(&self, project: &Project) {
        match self.dialect {
            Dialect::Azure => project.write("azure-pipelines.yml", format!("{:#}", self.azure())),
            Dialect::Jenkins => project.write("Jenkinsfile", self.jenkins()),
        }
    }

    fn azure(&self) -> Value {
        let publish = |name: String| json!({"task": "PublishBuildArtifacts@1", "inputs": {"PathtoPublish": "out", "ArtifactName": name}});
        let job = |(index, steps): (usize, &Vec<Step>)| {
            let mut written = vec![json!({"bash": "mkdir out; touch out/log"})];
            if index > 0 {
                written.push(json!({"download": "current", "artifact": "job0"}));
                written.push(json!({"bash": "cat ../job0/log >> out/log"}));
            }
            for step in steps {
                written.push(json!({"bash": step.script()}));
                written.extend(step.publishes.then(|| publish(format!("job{index}"))));
            }
            written.push(publish(format!("job{index}")));
            json!({"job": format!("job{index}"), "dependsOn": Vec::from_iter((index > 0).then_some("job0")), "steps": written})
        };
        json!({"jobs": self.jobs.iter().enumerate().map(job).collect::<Vec<_>>()})
    }

    fn jenkins(&self) -> String {
        let mut text = String::new();
        for (index, steps) in self.jobs.iter().enumerate() {
            text += &format!("stage('job{index}') {{ node {{\n deleteDir()\n checkout scm\n");
            text += if index > 0 { "unstash 'log'\n" } else { "sh 'mkdir out; touch out/log'\n" };
            for step in steps {
                text += &format!("sh '{}'\n", step.script());
                text += if step.publishes { "archiveArtifacts 'out/*'\n" } else { "" };
            }
            text += "archiveArtifacts 'out/*'\n stash name: 'log', includes: 'out/log'\n} }\n";
        }
        text
    }

    /// Makes one edit, and says what it was.
    fn edit(&mut self, project: &Project, random: &mut Rng) -> String {
        let file = random.choice(SOURCES).unwrap();
        let job = random.usize(..self.jobs.len());
        let position = random.usize(..self.jobs[job].len());
        let kind = random.usize(..12);
        match kind {
            0..=3 => project.write(file, format!("v{}\n", random.u16(..))),
            4 | 5 => project.write(file, "bad\n"),
            6 => project.write("unread.txt", random.u16(..).to_string()),
            7 => drop(std::fs::remove_file(project.root().join(file))),
            8 => drop(project.program("chmod").args(["+x", file]).output()),
            9 => self.jobs[job][position] = self.new_step(random),
            10 if self.jobs[job].len() > 1 => drop(self.jobs[job].remove(position)),
            _ => {
                let step = self.new_step(random);
                self.jobs[job].insert(position, step);
            }
        }
        self.write_pipeline(project);
        format!("edit {kind} of {file}, or of step {position} in job {job}")
    }
}

impl Step {
    fn script(&self) -> String {
        let pause = if self.is_slow { "sleep $PAUSE; " } else { "" };
        format!("set -e; {pause}mkdir step{}; {}", self.number, self.command)
    }
}

/// The exit code and the artifacts of a command.
fn ending(
    project: &Project,
    arguments: &[&str],
    is_fresh: bool,
    pause: &str,
) -> (Output, impl PartialEq + std::fmt::Debug + use<>) {
    let folder = tempfile::tempdir_in(project.scratch()).unwrap();
    let mut command = project.command(arguments);
    command.arg("--artifacts").arg(folder.path().join("artifacts")).env("PAUSE", if is_fresh { "0" } else { pause });
    if is_fresh {
        command.env("PIPEWRIGHT_HOME", folder.path().join("state"));
    }
    let output: Output = command.output().unwrap().into();
    let ending = (output.code, contents(&folder.path().join("artifacts")));
    (output, ending)
}

/// Returns how many of the commands took something over.
fn play(seed: u64, in_sandbox: bool) -> usize {
    let mut random = Rng::with_seed(seed);
    let dialect = if seed.is_multiple_of(2) { Dialect::Azure } else { Dialect::Jenkins };
    let (backend, pause) = if in_sandbox { ("sandbox", "2") } else { ("host", "0") };
    let mut case = Case::new(&mut random, dialect, in_sandbox);
    let mut project = project!().env("PIPEWRIGHT_BACKEND", backend).file("unread.txt", "");
    for file in SOURCES {
        project = project.file(file, if random.u8(..5) == 0 { "bad\n" } else { "first\n" });
    }
    case.write_pipeline(&project);
    let project = project.commit();
    let (mut last, _) = ending(&project, &["run"], false, pause);
    let mut story = vec![format!("seed {seed}: {case:?}")];
    let mut takeovers = 0;
    for _ in 0..EDITS_IN_A_CASE {
        story.push(case.edit(&project, &mut random));
        let resumes = last.code != Some(0) && random.u8(..3) > 0;
        let arguments: &[&str] = if resumes { &["resume"] } else { &["run", "--reuse"] };
        let (output, found) = ending(&project, arguments, false, pause);
        let (fresh, expected) = ending(&project, &["run"], true, pause);
        story.push(format!("{arguments:?}\n{}", output.all()));
        assert!(matches!(fresh.code, Some(0 | 1)), "{}", fresh.all());
        assert_eq!(found, expected, "\n{}\nA fresh run:\n{}", story.join("\n"), fresh.all());
        takeovers += usize::from(output.all().contains("carried over"));
        last = output;
    }
    takeovers
}

fn play_all(usual_cases: u64, in_sandbox: bool) {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    let first = number("REUSE_SEED", 1);
    let seeds: Vec<u64> = (first..first + number("REUSE_CASES", usual_cases)).collect();
    let mut takeovers = 0;
    // Most of a case's time in the sandbox is spent asleep.
    for batch in seeds.chunks(if in_sandbox { 12 } else { 2 }) {
        std::thread::scope(|scope| {
            let cases: Vec<_> = batch.iter().map(|seed| scope.spawn(move || play(*seed, in_sandbox))).collect();
            takeovers += cases.into_iter().map(|case| case.join().unwrap()).sum::<usize>();
        });
    }
    assert!(takeovers > 0, "no run took anything over");
}

#[test]
fn on_the_host_the_ending_is_that_of_a_fresh_run() {
    play_all(10, false);
}

#[test]
#[ignore = "needs the sandbox"]
fn needs_sandbox_the_ending_is_that_of_a_fresh_run() {
    play_all(24, true);
}
