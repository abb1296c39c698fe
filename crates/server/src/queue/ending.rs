//! What follows the end of a run's process.

use pipewright_model::{NoteKind, Outcome, Retention, RunId, RunResult, RunTree, now_millis};
use pipewright_worker::tree;
use rusqlite::params;

use crate::Result;
use crate::run_state::RunState;
use crate::runs::{DAY_MILLIS, Record};
use crate::server::Server;

const MAX_DETAIL_CHARACTERS: usize = 64 << 10;

/// A run that left work undone is no success, whatever the pipeline made of it.
fn verdict(result: RunResult, tree: &RunTree) -> (RunResult, Option<&'static str>) {
    let has = |outcome| tree.nodes().iter().any(|node| node.outcome == Some(outcome));
    match result {
        RunResult::Succeeded | RunResult::Incomplete if has(Outcome::Unavailable) => {
            (RunResult::Incomplete, Some("a job could not run here"))
        }
        RunResult::Succeeded if has(Outcome::Recorded) => (
            RunResult::Incomplete,
            Some(
                "a step was only recorded, not done; to do without it, set it to \"skip\" under [steps] or [tasks] in the project's settings",
            ),
        ),
        result => (result, None),
    }
}

impl Server {
    /// Deals with a run that an earlier server left running.
    pub(super) fn recover(&self, id: RunId) -> Result<()> {
        let run = self.run(id)?;
        if run.state != RunState::Running || self.home.run(id).is_in_progress() {
            return Ok(());
        }
        match self.tree(id)? {
            Some(tree) => self.settle(&run, Some(&tree), None, "the server stopped"),
            None => self.database.change(|tables| {
                tables.execute("UPDATE runs SET state = 'queued', started = NULL WHERE id = ? AND stops = 0", [id])?;
                let was_stopped = tables.run(id)?.state == RunState::Running;
                if was_stopped { tables.conclude(id, RunResult::Canceled.into(), None) } else { Ok(()) }
            }),
        }
    }

    /// `interruption` says what happened, should there be neither a result nor a fault.
    pub(super) fn settle(
        &self,
        run: &Record,
        tree: Option<&RunTree>,
        fault: Option<String>,
        interruption: &str,
    ) -> Result<()> {
        let was_stopped =
            self.database.read(|it| it.exists("SELECT 1 FROM runs WHERE id = ? AND stops > 0", [run.id]))?;
        let fault = fault.map(|fault| fault.chars().take(MAX_DETAIL_CHARACTERS).collect::<String>());
        let (state, detail): (RunState, _) =
            match (fault.as_deref(), tree.and_then(|tree| Some(verdict(tree.result?, tree)))) {
                (Some(fault), _) => (RunResult::Failed.into(), Some(fault)),
                (None, Some((result, detail))) => (result.into(), detail),
                (None, None) if was_stopped => (RunResult::Canceled.into(), None),
                (None, None) => (RunState::Interrupted, Some(interruption)),
            };
        self.end(run.id, state, detail, tree)?;
        let (project, rules) = self.database.read(|tables| {
            Ok((tables.project(run.project_id)?, tables.rules(run.pipeline_id, &run.request.revision.reference)?))
        })?;
        if run.request.is_from_fork() {
            tree::remove(&self.stock_of(&project, run))?;
        }
        for old in self.past(rules.keep_runs, run)? {
            self.remove_from_history(old)?;
            self.database.execute("DELETE FROM runs WHERE id = ?", [old])?;
        }
        Ok(self
            .past(rules.keep_artifacts, run)?
            .into_iter()
            .try_for_each(|old| tree::remove(&self.home.run(old).artifacts()))?)
    }

    /// Records the end, and with it the runs that it starts.
    pub(super) fn end(&self, id: RunId, state: RunState, detail: Option<&str>, tree: Option<&RunTree>) -> Result<()> {
        let run = Record { state, ..self.run(id)? };
        let followers = run.result().zip(tree).map(|(result, tree)| self.followers(&run, result, tree));
        let followers =
            followers.and_then(|found| found.inspect_err(|error| error.log("starting later pipelines")).ok());
        let name = tree.and_then(|tree| tree.notes_of(NoteKind::RunName).last()).map(|(_, name)| name);
        self.count("runs", state.word());
        self.database.change(|tables| {
            tables.execute("UPDATE runs SET name = ? WHERE id = ?", params![name, id])?;
            tables.conclude(id, state, detail)?;
            for (pipeline, request) in followers.iter().flatten() {
                if let Err(error) = tables.enqueue(*pipeline, request, None) {
                    error.log("starting a later pipeline");
                }
            }
            Ok(())
        })
    }

    /// The runs of `latest`'s branch that a pipeline's own rule no longer keeps. The last success always stays.
    fn past(&self, kept: Retention, latest: &Record) -> Result<Vec<RunId>> {
        if kept == Retention::default() {
            return Ok(Vec::new());
        }
        let query = "SELECT id, state, created FROM runs WHERE pipeline = ? AND reference = ? AND finished IS NOT NULL ORDER BY id DESC";
        let values = params![latest.pipeline_id, latest.request.revision.reference];
        let runs: Vec<(RunId, RunState, i64)> = self.database.read(|tables| tables.tuples(query, values))?;
        let success = runs.iter().find(|(_, state, _)| *state == RunResult::Succeeded.into()).map(|(id, ..)| *id);
        let oldest = kept.days.map_or(0, |days| now_millis() - i64::from(days) * DAY_MILLIS);
        let past = (0..)
            .zip(&runs)
            .filter(|(newer, (.., created))| kept.count.is_some_and(|count| *newer >= count) || *created < oldest);
        Ok(past.map(|(_, (id, ..))| *id).filter(|id| Some(*id) != success && *id != latest.id).collect())
    }
}
