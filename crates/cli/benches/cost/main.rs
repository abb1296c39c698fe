//! What pipewright costs beside the least that the same work could, as ratios of wall time in one run.
//!
//! `cargo bench --bench cost [-- WORD…]` runs the workloads whose names hold one of the words, or all of them.
//! `PIPEWRIGHT_BINARY` names another build to measure. It exits with 1 if a target is missed.

#![allow(clippy::unwrap_used)]

mod growth;
mod noise;
mod projects;
mod race;
mod second_run;
mod workloads;

use std::process::ExitCode;

use pipewright_testkit::Project;

/// One line of the report.
struct Finding {
    what: String,
    measured: String,
    against: String,
    ratio: f64,
    target: Option<f64>,
}

impl Finding {
    fn is_met(&self) -> bool {
        self.target.is_none_or(|target| self.ratio <= target)
    }

    fn print(&self) {
        let Self { what, measured, against, ratio, target } = self;
        let verdict = if self.is_met() { "" } else { ", MISSED" };
        let target = target.map(|target| format!("{target}{verdict}")).unwrap_or_default();
        println!("| {what} | {measured} | {against} | {ratio:.3} | {target} |");
    }
}

type Workload = (&'static str, fn() -> Vec<Finding>);

fn project() -> Project {
    Project::new(&std::env::var("PIPEWRIGHT_BINARY").unwrap_or(env!("CARGO_BIN_EXE_pipewright").into()))
}

/// Says so if it is not, since a comparison is then left out.
fn is_installed(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let found = std::env::split_paths(&path).any(|folder| folder.join(program).is_file());
    if !found {
        eprintln!("`{program}` is not installed, so what needs it is left out");
    }
    found
}

fn main() -> ExitCode {
    let words: Vec<_> = std::env::args().skip(1).filter(|word| word != "--bench").collect();
    let all = workloads::ALL.iter().chain(second_run::ALL).chain(growth::ALL);
    let chosen: Vec<_> =
        all.clone().filter(|(name, _)| words.is_empty() || words.iter().any(|word| name.contains(word))).collect();
    if chosen.is_empty() {
        eprintln!("the workloads are: {}", all.map(|(name, _)| *name).collect::<Vec<_>>().join(", "));
        return ExitCode::from(2);
    }
    println!("| Workload | pipewright | Against | Ratio | Target |\n| --- | --- | --- | --- | --- |");
    let findings = chosen.into_iter().flat_map(|(_, measure)| measure()).inspect(Finding::print);
    ExitCode::from(u8::from(findings.filter(|finding| !finding.is_met()).count() > 0))
}
