//! What a job writes in the journal as it goes, from which a later run carries it on or takes its outputs.

use indexmap::IndexMap;
use pipewright_azure_language::{Action, Step};
use pipewright_azure_tasks::PostJob;
use pipewright_engine::{Node, NodeRef, Run, Topic, Workspace};
use pipewright_model::{NoteKind, Outcome};
use serde::{Deserialize, Serialize};

use crate::dispatch::JobState;
use crate::dispatch::step_names;
use crate::variables::{Content, Variable, Variables};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// It comes first, and voids what an earlier attempt wrote.
    Began,
    Machine(Workspace),
    Step(Box<StepRecord>),
    /// Steps ran after the failure, and no copy could be made before them.
    Disturbed,
    Ended(JobRecord),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct JobRecord {
    pub node: NodeRef,
    pub outcome: Outcome,
    pub reason: Option<String>,
    pub outputs: IndexMap<String, Variable>,
}

/// What tells a step from others once the pipeline has been edited.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Identity {
    pub name: String,
    /// A digest of its task, inputs and environment, before macros are expanded.
    pub digest: u64,
}

/// What a step has left for those after it.
#[derive(Clone, Serialize, Deserialize)]
pub struct StepRecord {
    pub identity: Identity,
    pub node: NodeRef,
    pub outcome: Outcome,
    pub reason: Option<String>,
    variables: Vec<Variable>,
    /// Which of `variables` are outputs.
    outputs: Vec<String>,
    path: Option<Vec<String>>,
    /// Whether it set up something, such as a login, that the job's end takes down again.
    pub is_undone: bool,
    post_job: Option<PostJob>,
    task_variables: Vec<Variable>,
}

/// A job's state before a step. The step's record holds only what differs from it.
pub struct Before {
    variables: Variables,
    path: Vec<String>,
    post_jobs: usize,
}

/// There is one topic for each leg, by its key.
pub const JOBS: Topic<Record> = Topic::new("job", 1);

impl Record {
    pub fn write(&self, job: &Node) {
        job.run().remember(&JOBS.about(job.key()), self);
    }
}

pub fn end(job: &Node, outcome: Outcome, reason: Option<&str>, outputs: &IndexMap<String, Variable>) {
    let outputs = outputs.iter().map(|(name, variable)| (name.clone(), storable(variable, job.run()))).collect();
    Record::Ended(JobRecord { node: job.reference(), outcome, reason: reason.map(Into::into), outputs }).write(job);
}

impl Identity {
    pub fn of(step: &Step) -> Self {
        let uses = if let Action::Task(task) = &step.action { &**task } else { "checkout" };
        let pairs = step.inputs.iter().chain(&step.env).flat_map(|(name, value)| [&**name, &**value]);
        let name = step_names(step, "").pop().unwrap_or_default().into();
        Self { name, digest: pipewright_engine::digest(pairs.chain([uses])) }
    }
}

/// The variable as it may be written down: without its value if that is a secret which only this run knows.
pub fn storable(variable: &Variable, run: &Run) -> Variable {
    match &variable.content {
        Content::Text(text) if !run.can_remember(text) => {
            Variable { content: Content::MissingSecret, secret: true, ..variable.clone() }
        }
        _ => variable.clone(),
    }
}

/// The variable as it was read back. The user may have supplied a value that was not kept.
pub fn restored(variable: &Variable, job: &Node) -> Variable {
    let name = &variable.name;
    let run = job.run();
    let supplied = run.settings().inputs.secrets.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    match (&variable.content, supplied.and_then(|(_, secret)| secret.value())) {
        (Content::MissingSecret, Some(value)) => {
            return Variable { content: Content::Text(value.into()), ..variable.clone() };
        }
        (Content::MissingSecret, None) => {
            let fix = format!("pass --secret {name}=VALUE, or run that step again");
            job.note(NoteKind::Notice, &format!("the secret `{name}`, which a step set, is not restored; {fix}"));
        }
        (Content::Text(text), _) if variable.secret => run.add_secret(name, text),
        _ => {}
    }
    variable.clone()
}

impl Before {
    pub fn of(state: &JobState) -> Self {
        Self { variables: state.variables.clone(), path: state.path.clone(), post_jobs: state.post_jobs.len() }
    }
}

impl StepRecord {
    pub fn new(step: &Step, position: usize, node: &Node, before: &Before, state: &JobState) -> Self {
        let run = node.run();
        let post_job = state.post_jobs.get(before.post_jobs).map(|(_, post_job)| post_job);
        let set = state.variables.set_since(&before.variables).filter(|it| &*it.name != "Agent.JobStatus");
        let variables: Vec<_> = set.map(|variable| storable(variable, run)).collect();
        let outputs = variables.iter().map(|it| it.name.to_string()).filter(|name| state.outputs.contains_key(name));
        let own = state.task_variables.get(&position).into_iter().flat_map(Variables::iter);
        Self {
            identity: Identity::of(step),
            node: node.reference(),
            outcome: Outcome::Succeeded,
            reason: None,
            outputs: outputs.collect(),
            variables,
            path: (state.path != before.path).then(|| state.path.clone()),
            is_undone: post_job.is_some_and(|post_job| post_job.always),
            post_job: post_job.filter(|post_job| !post_job.always).cloned(),
            task_variables: own.map(|variable| storable(variable, run)).collect(),
        }
    }

    /// Returns a copy that belongs to `node`, which carries the step over.
    pub fn done_by(&self, node: &Node) -> Self {
        Self { node: node.reference(), ..self.clone() }
    }

    pub fn has_lost_secret(&self) -> bool {
        self.variables.iter().chain(&self.task_variables).any(|variable| variable.content == Content::MissingSecret)
    }

    pub fn variables(&self) -> &[Variable] {
        &self.variables
    }

    /// Does to `state` what the step did.
    pub fn apply(&self, position: usize, job: &Node, state: &mut JobState) {
        for variable in self.variables.iter().map(|variable| restored(variable, job)) {
            if let Some(name) = self.outputs.iter().find(|name| **name == *variable.name) {
                state.outputs.insert(name.clone(), variable.clone());
            }
            state.variables.set(variable);
        }
        for folder in self.path.iter().flatten().rev() {
            state.prepend_path(folder);
        }
        if let Some(post_job) = &self.post_job {
            state.post_jobs.push((position, post_job.clone()));
        }
        for variable in &self.task_variables {
            state.task_variables.entry(position).or_default().set(variable.clone());
        }
    }
}
