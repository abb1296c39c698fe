//! Carrying the dispatcher's decisions out on the engine.

mod approvals;
mod checkout;
mod commands;
mod job;
mod scanner;
mod server;
mod state;
mod step;
mod task;
mod workspace;

use pipewright_azure_language::Stage;
use pipewright_engine::{Node, Run};
use pipewright_model::{NodeInfo, NodeKind, NoteKind, Outcome, RunResult};

use crate::build_number::{DEFAULT_FORMAT, build_number};
use crate::dispatch::{Decision, Dispatcher, Ended, Leg, Performer};
use crate::variables::Source;
use crate::{Prepared, predefined};
pub use checkout::repository;

struct Runner<'a> {
    run: &'a Run,
    dispatcher: &'a Dispatcher<'a>,
}

pub fn run(prepared: &Prepared<'_>, run: &Run) -> RunResult {
    let dispatcher = Dispatcher::new(prepared, Some(run));
    let variables = dispatcher.root_variables();
    let format = match variables.get("Build.BuildNumber") {
        Some(given) if given.source == Source::Settings => "$(Build.BuildNumber)",
        _ => prepared.pipeline.name.as_deref().unwrap_or(DEFAULT_FORMAT),
    };
    let revision = |number: &str| run.count(&format!("\n{number}"), 1);
    match build_number(format, &variables.expanded(), predefined::start_time(run.info()), revision) {
        Ok(number) => {
            dispatcher.set_build_number(&number);
            run.note(NoteKind::RunName, &number);
        }
        Err(error) => {
            run.note(NoteKind::Error, &format!("cannot number the run: {error}"));
            return RunResult::Failed;
        }
    }
    let outcome = dispatcher.walk(&Runner { run, dispatcher: &dispatcher });
    if run.cancel().is_canceled() { RunResult::Canceled } else { outcome.into() }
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
        stage.inspect(|stage| stage.finish(outcome, decision.reason()));
    }

    fn leg(&self, stage: &Self::Stage, leg: Leg<'_>) -> Ended {
        let info = NodeInfo::new(NodeKind::Job, &leg.key, &leg.name);
        let info = info.at(leg.job.unit.origin.span.location()).after(leg.depends_on.clone());
        let node = match stage {
            Some(stage) => stage.begin(info),
            None => self.run.begin(info),
        };
        let (ended, reason) = match leg.decision.outcome() {
            Some(outcome) => (Ended::new(outcome), leg.decision.reason().map(String::from)),
            None => job::run(self.dispatcher, &leg, &node),
        };
        node.finish(ended.outcome, reason.as_deref());
        ended
    }
}
