//! Whether the user leaves a step out.

use pipewright_config::{Replacement, Selection};

/// A step, as far as choosing it goes.
pub struct StepChoice<'a> {
    /// The names that `--step` and `--skip-step` are matched against.
    pub names: &'a [&'a str],
    /// The Azure task or Jenkins step that `--skip-task` is matched against.
    pub task: Option<&'a str>,
    /// What the settings put in its place.
    pub replacement: Option<&'a Replacement>,
    /// Whether chosen steps need it, as they need a checkout, so that `--step` keeps it.
    pub is_prerequisite: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    SkipStep,
    SkipTask,
    NotChosen,
    Settings,
}

impl StepChoice<'_> {
    pub fn omission(&self, selection: &Selection) -> Option<Omission> {
        if selection.skips_step(self.names) {
            Some(Omission::SkipStep)
        } else if self.task.is_some_and(|task| selection.skips_task(task)) {
            Some(Omission::SkipTask)
        } else if !self.is_prerequisite && !selection.chooses_step(self.names) {
            Some(Omission::NotChosen)
        } else if self.replacement == Some(&Replacement::Skip) {
            Some(Omission::Settings)
        } else {
            None
        }
    }
}

impl Omission {
    pub fn reason(self) -> &'static str {
        match self {
            Self::SkipStep => "left out by --skip-step",
            Self::SkipTask => "left out by --skip-task",
            Self::NotChosen => "not chosen by --step",
            Self::Settings => "left out by pipewright.toml",
        }
    }
}
