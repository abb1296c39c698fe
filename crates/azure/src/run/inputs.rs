//! What a step is given, in the form in which the engine compares it with an earlier run's.

use pipewright_azure_language::Step;
use pipewright_engine::reuse::{StepInputs, VariableDigests};

use crate::Prepared;
use crate::dispatch::{Leg, Treatment};
use crate::variables::{Content, Expanded};

/// These differ from run to run, or from commit to commit.
const VOLATILE: [&str; 13] = [
    "Build.BuildId",
    "Build.BuildNumber",
    "Build.BuildUri",
    "Build.ContainerId",
    "Build.QueuedBy",
    "Build.RequestedFor",
    "Build.RequestedForEmail",
    "Build.SourceVersion",
    "Build.SourceVersionAuthor",
    "Build.SourceVersionMessage",
    "System.PipelineStartTime",
    "System.PlanId",
    "System.PullRequest.SourceCommitId",
];

/// What a leg starts with. Variables that its steps set are left out: they are the same as long as those steps are.
pub struct LegInputs<'a> {
    leg: &'a Leg<'a>,
    prepared: &'a Prepared<'a>,
    expanded: Expanded<'a>,
    variables: VariableDigests,
    machines: String,
}

impl<'a> LegInputs<'a> {
    pub fn of(leg: &'a Leg<'a>, prepared: &'a Prepared<'a>) -> Self {
        let expanded = leg.variables.expanded();
        let mut variables = VariableDigests::default();
        for (variable, expansion) in expanded.iter() {
            match &variable.content {
                Content::Text(written) if !VOLATILE.contains(&&*variable.name) => {
                    variables.add(&variable.name, written, &expansion.text);
                }
                _ => variables.add_volatile(&variable.name, &expansion.text),
            }
        }
        let requests = leg.passes.iter().map(|pass| pass.machine_request.as_ref().unwrap_or(&leg.machine_request));
        let machines = requests.map(|request| format!("{:?} {:?}", request.needs, request.targets)).collect();
        Self { leg, prepared, expanded, variables, machines }
    }

    pub fn treatment(&self, step: &'a Step) -> Treatment<'a> {
        Treatment::of(step, self.leg, &self.expanded, self.prepared)
    }

    pub fn of_step(&self, step: &'a Step) -> StepInputs {
        let Treatment { uses, replacement, omitted, .. } = self.treatment(step);
        let target = &step.target;
        let settable: Option<Vec<&str>> =
            target.settable_variables.as_ref().map(|all| all.iter().map(|it| &**it).collect());
        let options = format!(
            "{:?}",
            (
                (step.name.as_deref(), step.enabled, step.continue_on_error, step.timeout_minutes, step.retries),
                (target.container.as_deref(), target.restricts_commands, settable, step.inputs.len()),
            )
        );
        let condition = step.condition.as_ref().map_or("", |condition| &condition.text);
        let mut definition = vec![uses, condition, &options];
        definition.extend(step.inputs.iter().chain(&step.env).flat_map(|(name, value)| [&**name, &**value]));
        let treatment = format!("{replacement:?} {}", omitted.is_some());
        StepInputs::new(&definition, &[&treatment, &self.machines], &self.variables)
    }
}
