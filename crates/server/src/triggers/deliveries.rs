//! Webhooks are written down when they come, and dealt with afterwards.

use std::collections::HashSet;

use pipewright_model::{Occasion, Overlap, PullRequest, now_millis};
use rusqlite::params;

use super::repository::{Repository, TriggerOutcome, request_of};
use crate::database::{Json, Tables};
use crate::forges::Change;
use crate::projects::Pipeline;
use crate::runs::{DAY_MILLIS, MAX_UNFINISHED};
use crate::{Error, Result};

/// A forge may announce a commit before it serves it. The waits double from a second, to about an hour in all.
const MAX_ATTEMPTS: u32 = 12;
const KEPT_DAYS: i64 = 30;

/// When it came, what it announced and what came of it.
pub type Received = (i64, Json<Change>, Option<String>);
/// Its id, what it announced as JSON, and how often it has been tried.
pub type Pending = (i64, String, u32);

impl Tables<'_> {
    /// Says whether the delivery is new. No signature covers its id, so the same body under another id is not.
    pub fn accept_delivery(&self, project: i64, forge_id: Option<&str>, digest: &str, change: &Change) -> Result<bool> {
        let waiting = "SELECT count(*) FROM deliveries WHERE project = ? AND due IS NOT NULL";
        if self.value(waiting, [project])? >= Some(MAX_UNFINISHED) {
            return Err(Error::TooMany(format!("{MAX_UNFINISHED} webhooks of this project are waiting already")));
        }
        let insert = "INSERT OR IGNORE INTO deliveries (project, forge_id, digest, change, received, due)
            VALUES (?1, ?2, ?3, ?4, ?5, ?5)";
        Ok(self.execute(insert, params![project, forge_id, digest, Json(change), now_millis()])? > 0)
    }

    pub(super) fn pending_deliveries(&self, project: i64) -> Result<Vec<Pending>> {
        self.execute(
            "DELETE FROM deliveries WHERE project = ? AND received < ?",
            [project, now_millis() - KEPT_DAYS * DAY_MILLIS],
        )?;
        let query = "SELECT id, change, attempts FROM deliveries WHERE project = ? AND due IS NOT NULL AND due <= ? ORDER BY id";
        self.tuples(query, [project, now_millis()])
    }

    pub fn latest_deliveries(&self, project: i64) -> Result<Vec<Received>> {
        self.tuples(
            "SELECT received, change, verdict FROM deliveries WHERE project = ? ORDER BY id DESC LIMIT 20",
            [project],
        )
    }
}

/// Gives the refs and commits of the pushes.
pub fn deal_with(repository: &Repository<'_>, pending: Vec<Pending>) -> Result<HashSet<(String, String)>> {
    let (mut announced, database) = (HashSet::new(), &repository.server.database);
    for (id, change, attempts) in pending {
        let settled = serde_json::from_str(&change).map_err(Error::from).and_then(|change: Change| {
            let verdicts = verdicts(repository, &change, &mut announced)?;
            database.change(|tables| {
                let mut said = Vec::new();
                for (pipeline, verdict) in repository.project.pipelines.iter().zip(&verdicts) {
                    if let Change::Closed { number } = change {
                        close(tables, pipeline, &merge_reference(number))?;
                    }
                    let outcome =
                        verdict.carry_out(tables, pipeline)?.map_or_else(Into::into, |run| format!("run {run}"));
                    said.push(format!("{}: {outcome}", pipeline.name));
                }
                tables
                    .execute("UPDATE deliveries SET due = NULL, verdict = ? WHERE id = ?", params![said.join("\n"), id])
            })
        });
        if let Err(error) = settled {
            tracing::warn!("cannot deal with a webhook: {}", pipewright_source::printable(&error.to_string()));
            // A full queue only delays what has been accepted.
            let attempts = attempts + u32::from(!matches!(error, Error::TooMany(_)));
            let due = (attempts < MAX_ATTEMPTS).then(|| now_millis() + (1000 << attempts));
            let update = "UPDATE deliveries SET due = ?, attempts = ?, verdict = ? WHERE id = ?";
            database.execute(update, params![due, attempts, error.to_string(), id])?;
        }
        repository.server.queue_bell.ring();
    }
    Ok(announced)
}

fn merge_reference(number: u64) -> String {
    format!("refs/pull/{number}/merge")
}

fn close(tables: &Tables<'_>, pipeline: &Pipeline, reference: &str) -> Result<()> {
    let unfinished = tables.unfinished(pipeline.id, reference)?;
    unfinished.iter().try_for_each(|(run, ..)| tables.stop(*run, "its pull request was closed"))?;
    tables.forget_branch(pipeline.id, reference)
}

/// One for each of the project's pipelines.
fn verdicts(
    repository: &Repository<'_>,
    change: &Change,
    announced: &mut HashSet<(String, String)>,
) -> Result<Vec<TriggerOutcome>> {
    let pipelines = repository.project.pipelines.iter();
    match change {
        Change::Push { reference, before, after: Some(after) } if repository.heads.contains_key(reference) => {
            let commit = repository.mirror.commit(after)?;
            announced.insert((reference.clone(), commit.clone()));
            pipelines.map(|pipeline| repository.on_push(pipeline, reference, before.as_deref(), &commit)).collect()
        }
        Change::Push { reference, after: Some(_), .. } => Err(Error::NotFound(format!("branch or tag `{reference}`"))),
        Change::Push { .. } | Change::Closed { .. } => Ok(all_pass(repository, "there is nothing to build")),
        Change::PullRequest(request) => on_pull_request(repository, request),
    }
}

fn all_pass(repository: &Repository<'_>, reason: &str) -> Vec<TriggerOutcome> {
    repository.project.pipelines.iter().map(|_| TriggerOutcome::Pass(reason.into())).collect()
}

/// A pull request is trusted only if its head is on a branch of the project, since only somebody who may push could
/// have put it there. The forge's word is not enough: Gitea lets a reader open one without a fork, by pushing to
/// `refs/for/BRANCH`.
fn is_trusted(repository: &Repository<'_>, pull: &PullRequest) -> bool {
    let Some(tip) = repository.heads.get(&format!("refs/heads/{}", pull.source)) else { return false };
    !pull.fork && (*tip == pull.head || repository.mirror.is_ancestor(&pull.head, tip))
}

/// What is built is the request merged into its target, as it would be after merging.
fn on_pull_request(repository: &Repository<'_>, pull: &PullRequest) -> Result<Vec<TriggerOutcome>> {
    let Repository { server, project, mirror, .. } = repository;
    let forge = project.definition.forge.ok_or_else(|| Error::NotFound("forge for this project".into()))?;
    let name = forge.api().pull_request_head(pull.number);
    let latest =
        server.fetch(project, |url, authorization| Ok(mirror.fetch_reference(url, authorization, &name)?))?;
    let (target, base) = repository.resolve(Some(&format!("refs/heads/{}", pull.target)))?;
    let (head, _) = mirror.describe(&pull.head)?;
    let Some(merged) = mirror.merge(base, &head)? else {
        return Ok(all_pass(repository, "it conflicts with its target"));
    };
    let (changed, reference) = (mirror.changed(&format!("{base}..{merged}"))?, merge_reference(pull.number));
    let mut request = request_of(head, &reference, "PullRequest");
    request.revision.commit = merged.clone();
    request.provenance.pull_request = Some(PullRequest { fork: !is_trusted(repository, pull), ..pull.clone() });

    // A webhook that comes late must not cancel the run of a later commit. The forge's ref may also lag behind.
    let overtaken = latest != pull.head && mirror.is_ancestor(&pull.head, &latest);
    let verdict = |pipeline: &Pipeline| {
        let occasion = Occasion::PullRequest { target, draft: pull.draft, changed: Some(&changed) };
        let ruling = repository.judge(pipeline, &reference, &merged, occasion)?;
        let overlap = ruling.as_ref().and_then(|ruling| ruling.rules.as_ref()).map(|rules| rules.overlap);
        let same = "SELECT 1 FROM runs INDEXED BY runs_by_commit WHERE pipeline = ? AND commit_id = ? AND reference = ?
            AND state != 'canceled' AND request ->> '$.provenance.pull_request.target' = ?";
        let same = server
            .database
            .read(|tables| tables.exists(same, params![pipeline.id, pull.head, reference, pull.target]))?;
        Ok(match ruling {
            _ if same => TriggerOutcome::Pass("it has a run of this commit already".into()),
            _ if overtaken && overlap == Some(Overlap::Cancel) => {
                TriggerOutcome::Pass("a later commit has been pushed".into())
            }
            Some(ruling) if ruling.starts => TriggerOutcome::Start(request.clone().into(), overlap),
            other => TriggerOutcome::passed(other),
        })
    };
    project.pipelines.iter().map(verdict).collect()
}
