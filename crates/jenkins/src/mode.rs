//! The ways in which a Jenkinsfile is executed, and all that differs between them.
//!
//! A plan and a test are both dry runs. Neither they nor a comparison have a machine on which a step could act.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use pipewright_config::Settings;
use pipewright_engine::{Masker, Run, masker_for};
use pipewright_groovy::Limits;
use pipewright_model::{Prediction, Scenario};

use crate::outline::Outline;
use crate::replay::Comparison;

/// How long a dry run may take. That of a real pipeline takes a few milliseconds.
pub const DRY_RUN_TIME: Duration = Duration::from_secs(5);

/// Every run is planned first, so a dry run gives up on a long computation early.
const MAX_DRY_RUN_ITERATIONS: u64 = 100_000;

const MAX_STEPS: usize = 1_000_000;
const MAX_DRY_RUN_STEPS: usize = 20_000;

pub enum Mode {
    Run(Run),
    /// Before a run takes over an earlier one's steps, the script is followed as far as it matches that one's journal.
    Compare(Comparison),
    /// It shows what would run if every step succeeds.
    Plan(DryRun),
    /// Steps give what their mocks say, and a failure has its real consequences.
    Test(DryRun, Arc<dyn Scenario>),
}

pub struct DryRun {
    time_limit: Duration,
    /// The paths that `plan --changed` names.
    changed_paths: Option<Vec<String>>,
    outline: Mutex<Outline>,
    masker: OnceLock<Masker>,
}

impl DryRun {
    pub fn within(time_limit: Duration) -> Self {
        Self { time_limit, changed_paths: None, outline: Mutex::default(), masker: OnceLock::new() }
    }

    pub fn with_changes(self, paths: Option<&[String]>) -> Self {
        Self { changed_paths: paths.map(<[_]>::to_vec), ..self }
    }
}

impl Mode {
    pub fn run(&self) -> Option<&Run> {
        match self {
            Self::Run(run) => Some(run),
            Self::Compare(_) | Self::Plan(_) | Self::Test(..) => None,
        }
    }

    /// The run whose number, secrets and earlier builds the script sees. A comparison must see what its run will.
    pub fn seen_run(&self) -> Option<&Run> {
        self.comparison().map_or(self.run(), |comparison| Some(&comparison.run))
    }

    pub fn comparison(&self) -> Option<&Comparison> {
        match self {
            Self::Compare(comparison) => Some(comparison),
            Self::Run(_) | Self::Plan(_) | Self::Test(..) => None,
        }
    }

    /// What a dry run writes down in place of acting.
    pub fn outline(&self) -> Option<MutexGuard<'_, Outline>> {
        match self {
            Self::Run(_) | Self::Compare(_) => None,
            Self::Plan(dry_run) | Self::Test(dry_run, _) => Some(dry_run.outline.lock()),
        }
    }

    /// The outline of a dry run that has ended. A real run's is empty.
    pub fn take_outline(&self) -> Outline {
        self.outline().map(|mut outline| std::mem::take(&mut *outline)).unwrap_or_default()
    }

    pub fn scenario(&self) -> Option<&Arc<dyn Scenario>> {
        match self {
            Self::Test(_, scenario) => Some(scenario),
            Self::Run(_) | Self::Compare(_) | Self::Plan(_) => None,
        }
    }

    /// The paths that a dry run is told have changed. A real run asks git.
    pub fn changed_paths(&self) -> Option<&[String]> {
        match self {
            Self::Plan(dry_run) => dry_run.changed_paths.as_deref(),
            Self::Test(_, scenario) => scenario.changed(),
            Self::Run(_) | Self::Compare(_) => None,
        }
    }

    pub fn masker(&self, settings: &Settings) -> &Masker {
        match self {
            Self::Run(run) | Self::Compare(Comparison { run, .. }) => run.masker(),
            Self::Plan(dry_run) | Self::Test(dry_run, _) => dry_run.masker.get_or_init(|| masker_for(settings, "***")),
        }
    }

    pub fn interpreter_limits(&self) -> Limits {
        match self {
            Self::Run(_) | Self::Compare(_) => Limits::default(),
            Self::Plan(dry_run) | Self::Test(dry_run, _) => Limits {
                dry_run: true,
                iterations: MAX_DRY_RUN_ITERATIONS,
                time: Some(dry_run.time_limit),
                ..Limits::default()
            },
        }
    }

    pub fn max_steps(&self) -> usize {
        match self {
            Self::Run(_) | Self::Compare(_) => MAX_STEPS,
            Self::Plan(_) | Self::Test(..) => MAX_DRY_RUN_STEPS,
        }
    }

    /// Whether `retry` and `waitUntil` repeat their bodies. In a dry run each round would be the same.
    pub fn repeats_blocks(&self) -> bool {
        matches!(self, Self::Run(_) | Self::Compare(_))
    }

    /// Whether `failFast` stops the other branches. A dry run lists them all.
    pub fn stops_other_branches(&self) -> bool {
        matches!(self, Self::Run(_))
    }

    /// Whether a Declarative pipeline goes on to its next stage as if a failed one had passed.
    pub fn assumes_stages_pass(&self) -> bool {
        matches!(self, Self::Plan(_))
    }

    /// Whether the interpreter goes through both sides of a condition that it cannot decide.
    pub fn takes_both_branches(&self) -> bool {
        matches!(self, Self::Plan(_) | Self::Test(..))
    }

    /// What is said of the steps of a `post` block that does not apply. Only a test knows that it never will.
    pub fn prediction_for_unused_post(&self, reason: String) -> Prediction {
        match self {
            Self::Test(..) => Prediction::Skip(reason),
            Self::Run(_) | Self::Compare(_) | Self::Plan(_) => Prediction::Depend(reason),
        }
    }
}
