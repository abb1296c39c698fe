//! Deciding from what a job's steps have read how much of an earlier attempt still stands, for `resume` and `--reuse`.

use pipewright_azure_language::Step;
use pipewright_engine::Run;
use pipewright_engine::reuse::{Review, Rewound, Staleness, Timeline, Trace};

use super::inputs::LegInputs;
use super::resume::{Attempt, ResumeAction, Resumption, due_steps, went_wrong};
use crate::dispatch::Leg;

const LOST_SECRET: &str = "it sets a secret, which is never stored";

pub struct Rewinder<'a> {
    pub run: &'a Run,
    pub leg: &'a Leg<'a>,
    pub inputs: &'a LegInputs<'a>,
    /// A job that it depends on may have changed this machine, which only a checkpoint is known to be free of.
    pub follows_new_work: bool,
}

impl<'a> Rewinder<'a> {
    /// Takes the job from whichever earlier run has the most of it, and of those the newest.
    pub fn reuse(&self) -> Resumption {
        let mut best: Option<Resumption> = None;
        for earlier in self.run.reusable_runs() {
            let attempt = Attempt::in_run(&earlier, &self.leg.key, self.run);
            let Some(traces) = attempt.traces(self.run).filter(|traces| !traces.is_empty()) else { continue };
            let resumption = self.rewind(&attempt, &traces);
            if resumption.whole.is_some() {
                return resumption;
            }
            if best.as_ref().is_none_or(|best| resumption.carried_count() > best.carried_count()) {
                best = Some(resumption);
            }
        }
        best.unwrap_or_default()
    }

    /// `traces` has one entry for each of the attempt's steps.
    pub fn rewind(&self, attempt: &Attempt, traces: &[Trace]) -> Resumption {
        let review = self.run.review(attempt.workspace.as_ref());
        let steps = due_steps(self.leg);
        let staleness: Vec<Option<Staleness>> =
            (0..traces.len()).map(|position| self.staleness(&review, attempt, traces, &steps, position)).collect();
        let passed = attempt.steps.iter().take_while(|record| !went_wrong(record.outcome)).count();
        let first_stale = staleness.iter().position(Option::is_some);
        // A resumed run leaves a job alone whose failure was tolerated.
        let is_complete = passed == steps.len() || (passed < traces.len() && self.run.is_resumed());
        if attempt.passed().is_some() && first_stale.is_none() && is_complete && !self.follows_new_work {
            return attempt.carried_whole(self.leg);
        }

        let standing = first_stale.map_or(passed, |first| first.min(passed));
        let timeline = Timeline { steps: traces, standing, passed, is_edited: first_stale.is_some() };
        let Rewound { carried, starting_point } = review.rewind(&timeline);
        let action = |(position, staleness): (usize, Option<Staleness>)| match staleness {
            _ if position < carried => ResumeAction::carrying(&attempt.steps[position]),
            _ if position < standing => ResumeAction::Repeat(review.why_not_carried(&traces[position])),
            // After an edit to the list of steps, the later positions no longer match.
            Some(Staleness::Edited) if Some(position) != first_stale => ResumeAction::Run,
            Some(staleness) => ResumeAction::Repeat(staleness.to_string()),
            None => ResumeAction::Run,
        };
        let resume_actions = staleness.into_iter().enumerate().take(steps.len()).map(action).collect();
        let mut notices = Vec::new();
        if attempt.passed().is_none() && review.is_workspace_lost() {
            notices.push("its workspace is gone, so the job starts from its last checkpoint or its first step".into());
        }
        Resumption { resume_actions, starting_point, notices, ..Resumption::default() }
    }

    fn staleness(
        &self,
        review: &Review<'_>,
        attempt: &Attempt,
        traces: &[Trace],
        steps: &[&'a Step],
        position: usize,
    ) -> Option<Staleness> {
        let trace = &traces[position];
        let Some(step) = steps.get(position) else { return Some(Staleness::Edited) };
        let changed = self.run.changed_inputs(trace, &self.inputs.of_step(step)).or_else(|| review.staleness(trace));
        if changed.is_some() || self.run.is_resumed() {
            return changed;
        }
        if attempt.steps[position].has_lost_secret() {
            return Some(Staleness::Other(LOST_SECRET.into()));
        }
        self.run.changed_downloads(trace, traces)
    }
}
