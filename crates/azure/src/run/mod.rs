//! Carrying the dispatcher's decisions out on the engine.

mod agentless;
mod alignment;
mod approvals;
mod attempt;
mod checkout;
mod commands;
mod debugging;
mod failure_state;
mod inputs;
mod job;
mod job_phases;
mod journalled_step;
mod locks;
mod record;
mod resume;
mod rewind;
mod scanner;
mod service_commands;
mod step;
mod stops;
mod takeover;
mod task;
mod withdrawal;
mod workspace;

use std::collections::{HashMap, HashSet};

use parking_lot::Mutex;
use pipewright_azure_language::Stage;
use pipewright_engine::{Node, NodeRef, Run, Topic};
use pipewright_model::{Explanation, NodeInfo, NodeKind, NoteKind, Order, Outcome, RunResult};

use crate::build_number::{DEFAULT_FORMAT, build_number};
use crate::dispatch::{Decision, Dispatcher, Ended, Leg, Performer};
use crate::variables::Source;
use crate::{Prepared, predefined, why};
pub use checkout::{NamedRepository, repository};
use inputs::LegInputs;
use job::LegEnd;
use locks::StageLock;
use record::Record;
use resume::Attempt;

const BUILD_NUMBER: Topic<String> = Topic::new("build-number", 1);

struct Runner<'a> {
    run: &'a Run,
    dispatcher: &'a Dispatcher<'a>,
    /// The keys of the legs whose results are not those of an earlier run.
    redone: Mutex<HashSet<String>>,
    /// The key of each leg that has been decided, and whether the user has left it out.
    decided: Mutex<HashMap<String, bool>>,
}

/// A stage that has begun. A pipeline without `stages` has one too, but no node for it.
struct StageRun {
    node: Option<Node>,
    lock: StageLock,
}

pub fn run(prepared: &Prepared<'_>, run: &Run) -> RunResult {
    if run.settings().inputs.select.no_deps && run.earlier().is_none() {
        let needed = prepared.choice.left_out_dependencies(&prepared.pipeline);
        if !needed.is_empty() {
            resume::borrow(&needed, run);
        }
    }
    let dispatcher = Dispatcher::new(prepared, Some(run));
    let variables = dispatcher.root_variables();
    let format = match variables.get("Build.BuildNumber") {
        Some(given) if given.source == Source::Settings => "$(Build.BuildNumber)",
        _ => prepared.pipeline.name.as_deref().unwrap_or(DEFAULT_FORMAT),
    };
    let revision = |number: &str| run.count(&run.masker().mask_key(&format!("\n{number}")), 1);
    // A resumed run keeps the number of its first attempt.
    let number = match run.recall_last(&BUILD_NUMBER) {
        Some(number) => Ok(number),
        None => {
            let started = predefined::start_time(run.build());
            build_number(format, &variables.expanded(), started, revision)
        }
    };
    match number {
        Ok(number) => name_build(&number, &dispatcher, run),
        Err(error) => {
            run.note(NoteKind::Error, &format!("cannot number the run: {error}"));
            return RunResult::Failed;
        }
    }
    withdrawal::forget_removed_jobs(run, &prepared.pipeline);
    let runner = Runner { run, dispatcher: &dispatcher, redone: Mutex::default(), decided: Mutex::default() };
    let outcome = dispatcher.walk(&runner);
    if run.cancel().is_canceled() {
        let has_failed_fast = outcome == Outcome::Failed && run.settings().inputs.select.fail_fast;
        return if has_failed_fast { RunResult::Failed } else { RunResult::Canceled };
    }
    runner.forget_removed_legs();
    outcome.into()
}

fn name_build(number: &str, dispatcher: &Dispatcher<'_>, run: &Run) {
    dispatcher.set_build_number(number);
    run.note(NoteKind::RunName, number);
    run.remember(&BUILD_NUMBER, &number.to_string());
}

impl Performer for Runner<'_> {
    type Stage = StageRun;

    fn begin_stage(&self, index: usize, stage: &Stage, name: &str) -> Self::Stage {
        let pipeline = &self.dispatcher.prepared.pipeline;
        let earlier = stage.unit.depends_on.iter().map(|at| pipeline.stages[*at].unit.name.clone()).collect();
        let info = NodeInfo::new(NodeKind::Stage, &stage.unit.name, name).at(stage.unit.origin.span.location());
        let info = NodeInfo { order: Order { index, leg: 0 }, ..info };
        let node = pipeline.has_stages.then(|| self.run.begin(info.after(earlier)));
        let awaits_start = stage.is_manual && self.dispatcher.prepared.choice.omits_stage(index).is_some();
        if awaits_start && let Some(node) = &node {
            node.note(NoteKind::Manual, &stage.unit.name);
        }
        StageRun { node, lock: StageLock::of(stage, pipeline) }
    }

    fn end_stage(&self, stage: Self::Stage, outcome: Outcome, decision: &Decision) {
        if let Some(node) = stage.node {
            node.finish(outcome, decision.reason());
        }
    }

    fn leg(&self, stage: &Self::Stage, leg: Leg<'_>) -> Ended {
        self.decided.lock().insert(leg.key.clone(), leg.decision.outcome() == Some(Outcome::Omitted));
        let follows_new_work = leg.depends_on.iter().any(|key| self.redone.lock().contains(key));
        if let Some(outcome) = leg.decision.outcome() {
            let node = self.begin_leg(stage, &leg, None);
            let ended = self.leave_out(&leg, &node, outcome, follows_new_work);
            self.end_leg(&node, outcome, leg.decision.reason());
            return ended;
        }
        let inputs = LegInputs::of(&leg, self.dispatcher.prepared);
        let resumption = takeover::choose(self.run, &leg, &inputs, follows_new_work);
        let node = self.begin_leg(stage, &leg, resumption.whole.as_ref().map(|whole| whole.node));
        if resumption.whole.is_none() {
            self.redone.lock().insert(leg.key.clone());
        }
        for notice in &resumption.notices {
            node.note(NoteKind::Notice, notice);
        }
        let LegEnd { mut ended, reason } = job::run(self.dispatcher, &leg, &inputs, &node, &stage.lock, resumption);
        // Only starting a job shows that it lacks, say, a container engine.
        if ended.outcome == Outcome::Unavailable && self.run.settings().inputs.select.skip_unavailable {
            ended = Ended::new(Outcome::Omitted);
        }
        self.end_leg(&node, ended.outcome, reason.as_deref());
        ended
    }
}

impl Runner<'_> {
    /// `done` is the earlier node of a leg that is carried over whole.
    fn begin_leg(&self, stage: &StageRun, leg: &Leg<'_>, done: Option<NodeRef>) -> Node {
        let order = Order { index: leg.position.job, leg: leg.index };
        let info =
            NodeInfo { is_leg: !leg.matrix.is_empty(), order, ..NodeInfo::new(NodeKind::Job, &leg.key, &leg.name) };
        let mut info = info.at(leg.job.unit.origin.span.location()).after(leg.depends_on.clone());
        if let Some(done) = done {
            info = self.run.carried(info, done);
        }
        let node = match &stage.node {
            Some(stage) => stage.begin(info),
            None => self.run.begin(info),
        };
        explain(leg, stage.node.as_ref(), &node);
        node
    }

    fn end_leg(&self, node: &Node, outcome: Outcome, reason: Option<&str>) {
        node.finish(outcome, reason);
        if outcome == Outcome::Failed && self.run.settings().inputs.select.fail_fast {
            self.run.cancel().cancel();
        }
    }

    /// Ends a leg that does not start. One that the user has left out still gives the outputs that it had earlier.
    fn leave_out(&self, leg: &Leg<'_>, node: &Node, outcome: Outcome, follows_new_work: bool) -> Ended {
        if follows_new_work {
            self.redone.lock().insert(leg.key.clone());
        }
        let attempt = if outcome == Outcome::Omitted { Attempt::of(&leg.key, self.run) } else { Attempt::default() };
        let Some(passed) = attempt.passed() else {
            if follows_new_work || outcome == Outcome::Skipped {
                withdrawal::forget_leg(self.run, &leg.key);
            }
            return Ended::new(outcome);
        };
        if follows_new_work || !self.run.is_resumed() {
            Record::Ended(passed.clone()).write(node);
        }
        let outputs = passed.outputs.iter().map(|(name, it)| (name.clone(), record::restored(it, node)));
        Ended { outputs: Some(outputs.collect()), ..Ended::new(outcome) }
    }

    /// Only now is it known which legs a matrix has. That of a job which the user has left out may never be expanded.
    fn forget_removed_legs(&self) {
        let decided = self.decided.lock();
        let is_left_out =
            |key: &str| decided.iter().any(|(job, is_omitted)| *is_omitted && withdrawal::belongs_to(key, job));
        withdrawal::forget_legs(self.run, |key| !decided.contains_key(key) && !is_left_out(key));
    }
}

fn explain(leg: &Leg<'_>, stage: Option<&Node>, job: &Node) {
    if let Some(stage) = stage {
        stage.explain(Explanation::Condition(leg.stage_reasoning.clone()));
    }
    job.explain(Explanation::Condition(leg.reasoning.clone()));
    if leg.decision.outcome() != Some(Outcome::Omitted) {
        let set = leg.variables.history().map(why::assignment);
        job.explain(Explanation::Variables(set.collect()));
    }
}
