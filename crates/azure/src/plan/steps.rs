//! A pass's steps, as a plan lists them.

use indexmap::IndexMap;
use pipewright_azure_language::{Action, HookKind, Step};
use pipewright_azure_tasks::TaskCall;
use pipewright_model::{Os, PlanStep, StepNeeds, Support};
use pipewright_source::Diagnostic;

use super::{PlanDraft, survey};
use crate::dispatch::{
    DecidedStep, Decision, JobState, Leg, MachineRequest, Pass, StepContext, StepPerformer, Treatment, walk_steps,
};
use crate::variables::{Expanded, Source, Variable};
use crate::{Prepared, lints, predefined};

struct StepPlanner<'a> {
    prepared: &'a Prepared<'a>,
    is_failure_hook: bool,
    may_lack_variables: bool,
    draft: &'a mut PlanDraft,
    machine_request: &'a MachineRequest,
    missing_settings: &'a mut Vec<Diagnostic>,
    steps: Vec<PlanStep>,
}

/// Adds what this site lacks for the steps to `missing_settings`, and their size to `draft`.
pub fn plan_pass(
    prepared: &Prepared<'_>,
    leg: &Leg<'_>,
    pass: &Pass<'_>,
    draft: &mut PlanDraft,
    missing_settings: &mut Vec<Diagnostic>,
) -> Vec<PlanStep> {
    let machine_request = pass.machine_request.as_ref().unwrap_or(&leg.machine_request);
    let os = machine_request.needs.os.unwrap_or(Os::HERE);
    let mut variables = pass.variables(leg);
    variables.predefine_default("Agent.OS", predefined::os_name(os));
    let mut planner = StepPlanner {
        prepared,
        is_failure_hook: pass.hook == Some(HookKind::Failure),
        may_lack_variables: leg.is_placeholder,
        draft,
        machine_request,
        missing_settings,
        steps: Vec::new(),
    };
    walk_steps(prepared, leg, pass, &mut JobState::planned(variables), &mut planner);
    planner.steps
}

impl StepPerformer for StepPlanner<'_> {
    type Begun = PlanStep;

    fn may_start(&mut self, _position: usize, _state: &mut JobState) -> bool {
        !self.draft.is_too_large()
    }

    fn overrule(&self, _position: usize, treatment: &Treatment<'_>, _state: &JobState) -> Option<Decision> {
        let on_failure = || self.is_failure_hook.then(|| Decision::Depend("if the deployment fails".into()));
        treatment.omitted.clone().or_else(on_failure)
    }

    fn may_lack_variables(&self) -> bool {
        self.may_lack_variables
    }

    fn begin(&mut self, decided: &DecidedStep<'_>, context: &StepContext<'_>) -> PlanStep {
        let planned = self.describe(decided, context.variables);
        self.draft.input_bytes += planned.inputs.values().map(String::len).sum::<usize>();
        if planned.prediction.may_run() {
            survey::check_step(decided.step, &planned, context.variables, self.prepared, self.missing_settings);
        }
        planned
    }

    fn perform(&mut self, decided: &DecidedStep<'_>, planned: PlanStep, state: &mut JobState) {
        let step = decided.step;
        if planned.prediction.may_run() {
            self.may_lack_variables |= !matches!(step.action, Action::Checkout);
            for name in step.inputs.iter().flat_map(|(_, input)| lints::variables_set_by(input)) {
                state.variables.set(Variable::unknown(name, Source::Step(step.origin.span.location())));
            }
        }
        self.steps.push(planned);
    }
}

impl StepPlanner<'_> {
    fn describe(&self, decided: &DecidedStep<'_>, variables: &Expanded<'_>) -> PlanStep {
        let DecidedStep { step, treatment, decision, .. } = decided;
        // Of two inputs with one name the first wins, so they are collected backwards.
        let mut inputs = IndexMap::new();
        for (name, value) in step.inputs.iter().rev() {
            inputs.insert(name.to_string(), variables.public(value.trim()));
        }
        inputs.reverse();
        let call = TaskCall { uses: treatment.uses, inputs: &inputs, replacement: treatment.replacement };
        let support = match (&step.action, treatment.replacement) {
            (Action::Checkout, None) => Support::Native,
            _ => pipewright_azure_tasks::support(&call, self.prepared.request.settings),
        };
        let needs = self.needs_of(step, &call, support, variables);
        for (name, value) in &step.env {
            inputs.insert(format!("env.{}", &**name), variables.public(value.trim()));
        }
        PlanStep {
            name: treatment.name.clone(),
            uses: with_major_version(treatment.uses),
            support,
            prediction: decision.prediction(),
            span: Some(step.origin.span.clone()),
            inputs,
            needs,
        }
    }

    fn needs_of(&self, step: &Step, call: &TaskCall<'_>, support: Support, variables: &Expanded<'_>) -> StepNeeds {
        let mut needs = match step.action {
            Action::Checkout => StepNeeds::default(),
            _ => pipewright_azure_tasks::needs(call, support),
        };
        needs.may_add_programs |= variables.get("PATH").is_some() || step.env.iter().any(|(name, _)| &**name == "PATH");
        let MachineRequest { needs: job_needs, targets, .. } = self.machine_request;
        let container = match &step.target.container {
            Some(alias) => targets.iter().find(|(known, _)| known == &**alias).and_then(|(_, spec)| spec.as_ref()),
            None => job_needs.container.as_ref(),
        };
        needs.container = container.map(|spec| spec.image.clone());
        needs
    }
}

/// Turns `Task@1.2.3` into `Task@1`.
fn with_major_version(uses: &str) -> String {
    match uses.split_once('@') {
        Some((name, version)) => format!("{name}@{}", version.split('.').next().unwrap_or(version)),
        None => uses.into(),
    }
}
