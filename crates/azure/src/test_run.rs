//! The walk of a run, with each step doing what a test says that it does.

use std::borrow::Cow;

use indexmap::IndexMap;
use parking_lot::Mutex;
use pipewright_azure_language::{HookKind, Stage, Step};
use pipewright_model::{Os, Outcome, Reasoning, Scenario, StepMock, TestRun, TestedNode};

use crate::dispatch::{
    Decision, Dispatcher, Ended, Leg, Pass, Performer, StepContext, Treatment, result_name, step_names,
};
use crate::variables::{Expanded, Source, Variable, Variables};
use crate::{Prepared, plan, predefined};

struct Tester<'a> {
    prepared: &'a Prepared<'a>,
    scenario: &'a dyn Scenario,
    jobs: Mutex<Vec<TestedNode>>,
}

/// A job between two of its steps.
struct Going {
    variables: Variables,
    status: Outcome,
    outputs: IndexMap<String, Variable>,
}

pub fn test_run(prepared: &Prepared<'_>, scenario: &dyn Scenario) -> TestRun {
    let tester = Tester { prepared, scenario, jobs: Mutex::default() };
    let result = Dispatcher::new(prepared, None).walk(&tester).into();
    let trigger = plan::trigger_verdict(prepared, scenario.changed());
    TestRun { trigger, result, error: None, jobs: tester.jobs.into_inner() }
}

impl Performer for Tester<'_> {
    type Stage = Vec<String>;

    fn begin_stage(&self, stage: &Stage, name: &str) -> Self::Stage {
        if self.prepared.pipeline.has_stages { vec![stage.unit.name.clone(), name.into()] } else { vec![] }
    }

    fn end_stage(&self, _: Self::Stage, _: Outcome, _: &Decision) {}

    fn leg(&self, stage: &Self::Stage, leg: Leg<'_>) -> Ended {
        let in_stage = stage.first().map(|stage| format!("{stage}.{}", leg.job.unit.name));
        let own = [leg.key.clone(), leg.name.clone(), leg.job.unit.name.clone()];
        let names: Vec<String> = own.into_iter().chain(in_stage).chain(stage.iter().cloned()).collect();
        let (mut outcome, mut outputs, mut steps) =
            (leg.decision.outcome().unwrap_or(Outcome::Succeeded), IndexMap::new(), Vec::new());
        let why = why(
            &leg.decision,
            &[&leg.stage_reasoning, &leg.reasoning][usize::from(!self.prepared.pipeline.has_stages)..],
        );
        for pass in &leg.passes {
            let idle = match outcome {
                _ if leg.decision.outcome().is_some() => {
                    Some([vec!["its job does not run:".into()], why.clone()].concat())
                }
                _ if (outcome == Outcome::Failed) != (pass.hook == Some(HookKind::Failure)) => {
                    Some(vec![format!("the deployment's result is {outcome}")])
                }
                _ => None,
            };
            let going = self.pass(&leg, pass, &names, idle, &mut steps);
            let prefix = pass.output_prefix.as_ref().map_or(String::new(), |prefix| format!("{prefix}."));
            outputs.extend(going.outputs.into_iter().map(|(name, variable)| (format!("{prefix}{name}"), variable)));
            outcome = if outcome.ran() { outcome.worse(going.status) } else { outcome };
        }
        let outcome = if outcome == Outcome::Failed && leg.continue_on_error { Outcome::Partial } else { outcome };
        let certain = !matches!(leg.decision, Decision::Depend(_));
        let values = shown(&leg.variables.expanded()).collect();
        self.jobs.lock().push(TestedNode { names, outcome: certain.then_some(outcome), why, values, steps });
        Ended { outputs: Some(outputs), ..Ended::new(outcome) }
    }
}

fn why(decision: &Decision, conditions: &[&Reasoning]) -> Vec<String> {
    let parts: String = conditions.iter().map(ToString::to_string).collect();
    decision.reason().into_iter().chain(parts.lines()).map(Into::into).collect()
}

fn shown(variables: &Expanded<'_>) -> impl Iterator<Item = (String, String)> {
    variables
        .iter()
        .filter(|(_, value)| !value.secret)
        .map(|(it, value)| (format!("vars.{}", it.name), value.text.to_string()))
}

impl Tester<'_> {
    /// With `idle`, which says why, no step runs.
    fn pass(
        &self,
        leg: &Leg<'_>,
        pass: &Pass<'_>,
        job: &[String],
        idle: Option<Vec<String>>,
        steps: &mut Vec<TestedNode>,
    ) -> Going {
        let mut going = Going { variables: pass.variables(leg), status: Outcome::Succeeded, outputs: IndexMap::new() };
        let os = pass.placing.as_ref().unwrap_or(&leg.placing).needs.os.unwrap_or(Os::Linux);
        going.variables.predefine_default("Agent.OS", predefined::os_name(os));
        let job: Vec<&str> = job.iter().map(String::as_str).collect();
        for step in pass.steps.iter().map(Cow::as_ref) {
            going.variables.predefine("Agent.JobStatus", result_name(going.status));
            let variables = going.variables.expanded();
            let treatment = Treatment::of(step, leg, &variables, self.prepared);
            let names = step_names(step, &treatment.name);
            let context = StepContext { variables: &variables, status: going.status, may_be_set: false };
            let decision = match step.enabled {
                true => context.decide(step.condition.as_ref()),
                false => Decision::Skip("it is not enabled".into()),
            };
            let inputs = step.inputs.iter().map(|(name, value)| (name.to_string(), value));
            let env = step.env.iter().map(|(name, value)| (format!("env.{}", &**name), value));
            let values = inputs
                .chain(env)
                .map(|(name, value)| (name, variables.public(value.trim())))
                .chain(shown(&variables))
                .collect();
            let why = idle.clone().unwrap_or_else(|| why(&decision, &[&context.explain(step.condition.as_ref())]));
            let outcome = match decision.outcome() {
                _ if idle.is_some() => Outcome::Skipped,
                Some(outcome) => outcome,
                None => self.scenario.mock(&job, &names).map_or(Outcome::Succeeded, |it| going.pretend(step, it)),
            };
            let outcome = if outcome == Outcome::Failed && step.continue_on_error { Outcome::Partial } else { outcome };
            going.status = going.status.worse(outcome);
            let certain = idle.is_some() || !matches!(decision, Decision::Depend(_));
            let names = names.into_iter().map(Into::into).collect();
            steps.push(TestedNode { names, outcome: certain.then_some(outcome), why, values, steps: vec![] });
        }
        going
    }
}

impl Going {
    fn pretend(&mut self, step: &Step, mock: &StepMock) -> Outcome {
        let variable =
            |name: &str, value: &String| Variable::new(name, value.as_str(), Source::Step(step.origin.span.location()));
        mock.vars.iter().for_each(|(name, value)| self.variables.set(variable(name, value)));
        for (name, value) in &mock.outputs {
            let name = format!("{}.{name}", step.name.as_deref().unwrap_or("Step"));
            self.variables.set(variable(&name, value));
            self.outputs.insert(name.clone(), variable(&name, value));
        }
        mock.result.unwrap_or(Outcome::Succeeded)
    }
}
