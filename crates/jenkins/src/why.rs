//! What `pipewright why` shows of a build.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::Ordering::Relaxed;

use pipewright_groovy::{Result, Value, Vm};
use pipewright_model::{Assignment, Explanation, Reasoning, Subexpression};

use crate::environment::Definition;
use crate::scope::Scope;
use crate::steps::{member, symbol};

/// The parts of one `when`, as they are decided.
#[derive(Default)]
pub struct ConditionTrace {
    all: Vec<Subexpression>,
    depth: usize,
}

impl Scope {
    /// Decides one of the conditions of a `when`, and keeps it with what it looked at.
    pub fn explaining(
        &self,
        vm: &mut Vm,
        name: &str,
        arguments: &Value,
        decide: impl FnOnce(&mut Vm) -> Result<Option<bool>>,
    ) -> Result<Option<bool>> {
        // Only a run has a journal in which to keep the reasoning.
        if self.build.mode.run().is_none() {
            return decide(vm);
        }
        let written = if arguments.is_sequence() { arguments.elements() } else { Vec::new() };
        let shown = written.iter().map(|argument| vm.text(argument)).collect::<Result<Vec<_>>>()?.join(", ");
        let looked_at = match name {
            "branch" => Some("BRANCH_NAME".into()),
            "tag" | "buildingTag" => Some("TAG_NAME".into()),
            "changeRequest" => Some("CHANGE_ID".into()),
            "environment" => member(&symbol(name, &written), "name").as_str().map(String::from),
            _ => None,
        };
        let at = {
            let parts = &mut *self.job.when.lock();
            let at = parts.all.len();
            let depth = parts.depth;
            parts.all.push(Subexpression {
                depth,
                text: format!("{name} {shown}").trim_end().into(),
                value: String::new(),
            });
            if let Some(name) = looked_at {
                let value = self.variable(&name).map_or("null".into(), |value| format!("'{value}'"));
                parts.all.push(Subexpression { depth: depth + 1, text: format!("env.{name}"), value });
            }
            parts.depth += 1;
            at
        };
        let holds = decide(vm);
        let parts = &mut *self.job.when.lock();
        parts.depth -= 1;
        parts.all[at].value = holds.as_ref().map_or("an error".into(), |it| it.unwrap_or_default().to_string());
        holds
    }

    pub fn explain_when(&self) {
        let parts = std::mem::take(&mut self.job.when.lock().all);
        if let Some(node) = &self.job.node
            && !parts.is_empty()
        {
            node.explain(Explanation::Condition(Reasoning(parts)));
        }
    }

    /// Keeps the variables that a step sees, unless they are those of the job's last step.
    pub fn explain_variables(&self) {
        let Some(node) = &self.job.node else { return };
        let mut hasher = DefaultHasher::new();
        let state = self.build.state.lock();
        (&self.overrides, state.env.as_slice(), state.params.len()).hash(&mut hasher);
        drop(state);
        let digest = hasher.finish();
        let previous = self.job.explained.swap(digest, Relaxed);
        if previous != digest {
            let assignment = |Definition { origin, name, value }| {
                let name = name.split('+').next().unwrap_or(&name);
                Assignment { name: name.into(), place: origin.to_string(), value }
            };
            node.explain(Explanation::Variables(self.definitions().into_iter().map(assignment).collect()));
        }
    }
}
