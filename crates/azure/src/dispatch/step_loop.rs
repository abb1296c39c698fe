//! The one loop over a pass's steps. It decides whether each step starts; a [`StepPerformer`] runs it, plans it or
//! mocks it.

use pipewright_azure_language::Step;

use super::{Decision, JobState, Leg, Pass, StepContext, Treatment};
use crate::Prepared;

pub struct DecidedStep<'a> {
    /// Its index among the steps of its pass.
    pub position: usize,
    pub step: &'a Step,
    pub treatment: Treatment<'a>,
    pub decision: Decision,
}

/// The methods stand in the order in which they are called for each step.
pub trait StepPerformer {
    /// What [`Self::begin`] hands on to [`Self::perform`].
    type Begun;

    /// Whether the step is to be decided at all. The performer may bring `state` up to date first.
    fn may_start(&mut self, _position: usize, _state: &mut JobState) -> bool {
        true
    }

    /// A decision that comes before the step's own condition.
    fn overrule(&self, position: usize, treatment: &Treatment<'_>, state: &JobState) -> Option<Decision>;

    /// Whether an earlier step could have set a variable that is not defined. Only a plan cannot know.
    fn may_lack_variables(&self) -> bool {
        false
    }

    /// Sees the job as the step's condition saw it, whatever the decision.
    fn begin(&mut self, decided: &DecidedStep<'_>, context: &StepContext<'_>) -> Self::Begun;

    /// Carries the decision out, and leaves the step's result and variables in `state`.
    fn perform(&mut self, decided: &DecidedStep<'_>, begun: Self::Begun, state: &mut JobState);
}

pub fn walk_steps(
    prepared: &Prepared<'_>,
    leg: &Leg<'_>,
    pass: &Pass<'_>,
    state: &mut JobState,
    performer: &mut impl StepPerformer,
) {
    for (position, step) in pass.steps.iter().enumerate() {
        if !performer.may_start(position, state) {
            continue;
        }
        let variables = state.variables.expanded();
        let treatment = Treatment::of(step, leg, &variables, prepared);
        let context =
            StepContext { variables: &variables, status: state.status, may_be_set: performer.may_lack_variables() };
        let decision = if !step.enabled {
            Decision::Skip("it is not enabled".into())
        } else if let Some(decision) = performer.overrule(position, &treatment, state) {
            decision
        } else {
            context.decide(step.condition.as_ref())
        };
        let decided = DecidedStep { position, step, treatment, decision };
        let begun = performer.begin(&decided, &context);
        performer.perform(&decided, begun, state);
    }
}
