//! Carrying the dispatcher's decisions out on the engine.

mod agentless;
mod alignment;
mod approvals;
mod attempt;
mod checkout;
mod commands;
mod debugging;
mod failure_state;
mod job;
mod job_phases;
mod journalled_step;
mod record;
mod resume;
mod scanner;
mod step;
mod stops;
mod task;
mod workspace;

use std::collections::HashSet;

use parking_lot::Mutex;
use pipewright_azure_language::Stage;
use pipewright_engine::{Earlier, Node, Run, Topic};
use pipewright_model::{Explanation, NodeInfo, NodeKind, NoteKind, Outcome, RunResult};

use crate::build_number::{DEFAULT_FORMAT, build_number};
use crate::dispatch::{Decision, Dispatcher, Ended, Leg, Performer};
use crate::variables::Source;
use crate::{Prepared, predefined, why};
pub use checkout::{NamedRepository, repository};
use job::LegEnd;
use record::Record;
use resume::Attempt;

const BUILD_NUMBER: Topic<String> = Topic::new("build-number", 1);

struct Runner<'a> {
    run: &'a Run,
    dispatcher: &'a Dispatcher<'a>,
    /// The keys of the legs whose results are not those of an earlier run.
    redone: Mutex<HashSet<String>>,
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
            build_number(format, &variables.expanded(), started, run.masker(), revision)
        }
    };
    match number {
        Ok(number) => name_build(&number, &dispatcher, run),
        Err(error) => {
            run.note(NoteKind::Error, &format!("cannot number the run: {error}"));
            return RunResult::Failed;
        }
    }
    let outcome = dispatcher.walk(&Runner { run, dispatcher: &dispatcher, redone: Mutex::default() });
    if run.cancel().is_canceled() { RunResult::Canceled } else { outcome.into() }
}

fn name_build(number: &str, dispatcher: &Dispatcher<'_>, run: &Run) {
    dispatcher.set_build_number(number);
    run.note(NoteKind::RunName, number);
    run.remember(&BUILD_NUMBER, &number.to_string());
}

impl Performer for Runner<'_> {
    type Stage = Option<Node>;

    fn begin_stage(&self, stage: &Stage, name: &str) -> Self::Stage {
        let pipeline = &self.dispatcher.prepared.pipeline;
        let earlier = stage.unit.depends_on.iter().map(|at| pipeline.stages[*at].unit.name.clone()).collect();
        let info = NodeInfo::new(NodeKind::Stage, &stage.unit.name, name).at(stage.unit.origin.span.location());
        pipeline.has_stages.then(|| self.run.begin(info.after(earlier)))
    }

    fn end_stage(&self, stage: Self::Stage, outcome: Outcome, decision: &Decision) {
        if let Some(stage) = stage {
            stage.finish(outcome, decision.reason());
        }
    }

    fn leg(&self, stage: &Self::Stage, leg: Leg<'_>) -> Ended {
        let run = self.run;
        let earlier = run.earlier();
        let restart = earlier.and_then(|earlier| earlier.restart.as_ref()).filter(|it| it.jobs.contains(&leg.key));
        // If a dependency runs again, this job's earlier results are out of date. Azure's rerun does the same.
        let is_stale = leg.depends_on.iter().any(|key| self.redone.lock().contains(key));
        let is_resumed = earlier.is_some_and(Earlier::is_resumed) && !is_stale;
        let is_omitted = leg.decision.outcome() == Some(Outcome::Omitted);
        let attempt = if is_resumed || is_omitted { Attempt::of(&leg.key, run) } else { Attempt::default() };
        let passed = if restart.is_none() { attempt.passed().cloned() } else { None };
        let may_start = leg.decision.outcome().is_none();

        let info = NodeInfo::new(NodeKind::Job, &leg.key, &leg.name);
        let mut info = info.at(leg.job.unit.origin.span.location()).after(leg.depends_on.clone());
        if may_start && let Some(passed) = &passed {
            info = run.carried(info, passed.node);
        }
        let node = match stage {
            Some(stage) => stage.begin(info),
            None => run.begin(info),
        };
        explain(&leg, stage.as_ref(), &node);
        if is_stale || (may_start && passed.is_none()) {
            self.redone.lock().insert(leg.key.clone());
        }
        let LegEnd { ended, reason } = match (leg.decision.outcome(), passed) {
            (Some(Outcome::Omitted), Some(passed)) => {
                let outputs = passed.outputs.iter().map(|(name, it)| (name.clone(), record::restored(it, &node)));
                let ended = Ended { outputs: Some(outputs.collect()), ..Ended::new(Outcome::Omitted) };
                if !is_resumed {
                    Record::Ended(passed).write(&node);
                }
                LegEnd { ended, reason: leg.decision.reason().map(String::from) }
            }
            (Some(outcome), _) => {
                if is_stale {
                    Record::Began.write(&node);
                }
                LegEnd { ended: Ended::new(outcome), reason: leg.decision.reason().map(String::from) }
            }
            (None, passed) => {
                let from = restart.map(|restart| restart.pattern.as_str());
                let resumption =
                    if passed.is_some() { attempt.carried_whole(&leg) } else { attempt.resume(&leg, from) };
                for notice in &resumption.notices {
                    node.note(NoteKind::Notice, notice);
                }
                job::run(self.dispatcher, &leg, &node, resumption)
            }
        };
        node.finish(ended.outcome, reason.as_deref());
        ended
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
