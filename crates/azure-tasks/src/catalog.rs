//! The tasks that pipewright knows.

use pipewright_config::Settings;

use crate::error::TaskResult;
use crate::inputs::{Input, Inputs};
use crate::post_job::{self, PostJobAction};
use crate::step::Step;
use crate::tasks;

#[derive(Clone, Copy)]
pub struct Task {
    pub name: &'static str,
    /// The major versions that this entry stands for. An empty list matches every version.
    pub majors: &'static [u32],
    /// What it does here, for the manual.
    pub summary: &'static str,
    /// The declared inputs, in groups so that tasks and their versions can share some.
    pub(crate) inputs: &'static [&'static [Input]],
    pub(crate) action: Action,
    /// Returns the reason if a call with these inputs is recorded and not run.
    pub(crate) recorded: fn(&Inputs, &Settings) -> Option<String>,
    /// Runs the task's post-job part from its stored state.
    pub(crate) post_job: fn(&mut Step<'_>, &serde_json::Value) -> TaskResult,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Run(fn(&mut Step<'_>) -> TaskResult),
    /// The job's runner carries it out, with no machine.
    Agentless,
}

impl Task {
    /// Stands in for a task that is not in the catalog. It takes any input, and does nothing.
    pub(crate) const UNKNOWN: Self = Self::new("", &[], |_| Ok(()));

    pub(crate) const fn new(name: &'static str, majors: &'static [u32], run: fn(&mut Step<'_>) -> TaskResult) -> Self {
        Self {
            name,
            majors,
            summary: "",
            inputs: &[],
            action: Action::Run(run),
            recorded: |_, _| None,
            post_job: |_, _| Ok(()),
        }
    }

    pub(crate) const fn taking(self, inputs: &'static [&'static [Input]]) -> Self {
        Self { inputs, ..self }
    }

    pub(crate) const fn described(self, summary: &'static str) -> Self {
        Self { summary, ..self }
    }

    pub(crate) const fn recorded_when(self, recorded: fn(&Inputs, &Settings) -> Option<String>) -> Self {
        Self { recorded, ..self }
    }

    /// Names the type of the action that the task passes to [`Step::after_job`].
    pub(crate) const fn after_job<A: PostJobAction>(self) -> Self {
        Self { post_job: post_job::run_stored::<A>, ..self }
    }

    pub(crate) fn declared_inputs(&self) -> impl Iterator<Item = Input> + use<> {
        self.inputs.iter().copied().flatten().copied()
    }

    /// Returns every input's name and aliases, or `None` if the task declares no inputs, like most recorded ones.
    pub fn input_names(&self) -> Option<Vec<&'static str>> {
        if self.inputs.is_empty() {
            return None;
        }
        Some(self.declared_inputs().flat_map(Input::names).collect())
    }

    /// Each input's names, with its default.
    pub fn inputs_with_defaults(&self) -> impl Iterator<Item = (&'static str, &'static str)> + use<> {
        self.declared_inputs().flat_map(|input| input.names().map(move |name| (name, input.default_value)))
    }

    pub fn is_agentless(&self) -> bool {
        matches!(self.action, Action::Agentless)
    }
}

pub fn known_tasks() -> impl Iterator<Item = &'static Task> {
    tasks::ALL.iter().copied().flatten()
}

/// The task written as `uses`, with or without its publisher, and with a major or a full version.
pub fn find(uses: &str) -> Option<&'static Task> {
    let name = uses.split('@').next()?.trim();
    let major = major_version(uses);
    let without_publisher = name.rsplit('.').next()?;
    let versioned = |task: &&Task| task.majors.is_empty() || major.is_some_and(|major| task.majors.contains(&major));
    let named = |name: &str| known_tasks().filter(versioned).find(|task| task.name.eq_ignore_ascii_case(name));
    // Another publisher's `Npm` is not Microsoft's, so the publisher is ignored only for tasks from extensions.
    named(name).or_else(|| named(without_publisher).filter(|task| task.majors.is_empty()))
}

pub(crate) fn major_version(uses: &str) -> Option<u32> {
    uses.split_once('@')?.1.trim().split('.').next()?.parse().ok()
}
