//! Timing commands in turns, so that whatever else the machine does falls on all of them alike.

use std::fs::{self, File};
use std::process::Command;
use std::time::Instant;

use pipewright_testkit::Project;
use wait4::Wait4;

use crate::Finding;

pub struct Runner<'a> {
    pub name: String,
    pub project: &'a Project,
    pub command: Command,
    /// It comes before each of this runner's turns, and is not timed.
    preparation: Box<dyn Fn() + 'a>,
}

/// The medians of a runner's rounds.
pub struct Score {
    pub name: String,
    pub millis: f64,
    /// The peak of its largest process.
    pub megabytes: f64,
}

impl<'a> Runner<'a> {
    pub fn new(name: &str, project: &'a Project, program: &str, arguments: &[&str]) -> Self {
        let mut command = project.program(program);
        command.args(arguments);
        Self::of(name, project, command)
    }

    /// `pipewright run ARGUMENTS`
    pub fn pipewright(project: &'a Project, arguments: &[&str]) -> Self {
        Self::of("pipewright", project, project.command(&[&["run"], arguments].concat()))
    }

    fn of(name: &str, project: &'a Project, command: Command) -> Self {
        Self { name: name.into(), project, command, preparation: Box::new(|| {}) }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn prepared_by(self, preparation: impl Fn() + 'a) -> Self {
        Self { preparation: Box::new(preparation), ..self }
    }

    pub fn once(&mut self) -> (f64, f64) {
        (self.preparation)();
        let output = self.project.scratch().join("output");
        let _ = fs::remove_file(&output);
        let file = File::create(&output).unwrap();
        // Cargo's own would slow down every program's start.
        self.command.env_remove("LD_LIBRARY_PATH").stdout(file.try_clone().unwrap()).stderr(file);
        let started = Instant::now();
        let used = self.command.spawn().unwrap().wait4().unwrap();
        let millis = started.elapsed().as_secs_f64() * 1e3;
        assert!(used.status.success(), "{:?} failed:\n{:.4000}", self.command, fs::read_to_string(output).unwrap());
        (millis, used.rusage.maxrss as f64 / 1e6)
    }
}

/// A first round, which warms the caches, does not count. `reset` comes before each turn and is not timed.
pub fn race(rounds: usize, mut runners: Vec<Runner<'_>>, reset: impl Fn()) -> Vec<Score> {
    let mut turns = vec![Vec::new(); runners.len()];
    for round in 0..=rounds {
        for (runner, turns) in runners.iter_mut().zip(&mut turns) {
            reset();
            let turn = runner.once();
            turns.extend((round > 0).then_some(turn));
        }
    }
    let score = |(runner, turns): (Runner<'_>, Vec<(f64, f64)>)| {
        let (millis, megabytes) = turns.into_iter().unzip();
        Score { name: runner.name, millis: median(millis), megabytes: median(megabytes) }
    };
    runners.into_iter().zip(turns).map(score).collect()
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

impl Score {
    pub fn against(&self, other: &Score, what: &str, target: Option<f64>) -> Finding {
        Finding {
            what: what.into(),
            measured: format!("{:.1} ms", self.millis),
            against: format!("{}: {:.1} ms", other.name, other.millis),
            ratio: self.millis / other.millis,
            target,
        }
    }
}
