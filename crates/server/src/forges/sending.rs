//! Sending commit statuses to the forges, with retries and within their rate limits.

use std::time::Duration;

use pipewright_model::{PullRequest, RunId, now_millis};
use rusqlite::params;

use super::responses::{LONGEST_WAIT_MILLIS, StatusOutcome, StatusResponse};
use super::statuses::CommitStatus;
use crate::database::{Json, Tables};
use crate::server::Server;
use crate::{Result, log};

/// With waits that double from a second up to an hour, this is about a day.
const MAX_ATTEMPTS: u32 = 36;
/// A forge that is down is left alone for up to this long, so that it does not hold up the others.
const LONGEST_OUTAGE_PAUSE_MILLIS: i64 = 60_000;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: u64 = 64 << 10;

/// One try at sending a status.
struct Attempt<'a> {
    project: i64,
    status: CommitStatus<'a>,
    /// What the status is of, for a message.
    subject: String,
    earlier_attempts: u32,
}

/// Sends every status that is due, the oldest of each kind first.
pub fn send_statuses(server: &Server) -> Result<()> {
    loop {
        let sent_of_run = send_next_of_run(server)?;
        let sent_of_unaffected = send_next_of_unaffected(server)?;
        if !sent_of_run && !sent_of_unaffected {
            return Ok(());
        }
    }
}

/// Says whether any was due.
fn send_next_of_run(server: &Server) -> Result<bool> {
    let query = "SELECT run, attempts FROM statuses JOIN runs ON runs.id = run JOIN projects ON projects.id = project
        WHERE due IS NOT NULL AND due <= ?1 AND quiet_until <= ?1 ORDER BY due LIMIT 1";
    let due: Option<(RunId, u32)> = server.database.read(|tables| tables.tuples(query, [now_millis()]))?.pop();
    let Some((id, earlier_attempts)) = due else { return Ok(false) };
    let run = server.run(id)?;
    let _span = log::run_span(&run.project, id).entered();
    let status = CommitStatus::of_run(server, &run);
    let retry_at =
        Attempt { project: run.project_id, status, subject: format!("run {id}"), earlier_attempts }.make(server)?;
    server.database.change(|tables| {
        // If the run has moved on meanwhile, its status stays due so that the new state is sent too.
        if tables.run(id)?.state == run.state {
            tables
                .execute("UPDATE statuses SET due = ?, attempts = attempts + 1 WHERE run = ?", params![retry_at, id])?;
        }
        Ok(true)
    })
}

/// Says whether any was due.
fn send_next_of_unaffected(server: &Server) -> Result<bool> {
    let query = "SELECT unaffected.id, project, pipeline, coalesce(pipelines.name, file), pull_request, attempts
        FROM unaffected JOIN pipelines ON pipelines.id = pipeline JOIN projects ON projects.id = project
        WHERE due <= ?1 AND quiet_until <= ?1 ORDER BY due LIMIT 1";
    let due: Option<(i64, i64, i64, String, Json<PullRequest>, u32)> =
        server.database.read(|tables| tables.tuples(query, [now_millis()]))?.pop();
    let Some((id, project, pipeline_id, pipeline, Json(pull), earlier_attempts)) = due else { return Ok(false) };

    // Another pull request may have the same head, and the result of its run must not be painted over.
    let run_speaks = "SELECT 1 FROM statuses WHERE pipeline = ? AND commit_id = ? AND of_pull_request";
    let mut retry_at = None;
    if !server.database.read(|tables| tables.exists(run_speaks, params![pipeline_id, pull.head]))? {
        let status = CommitStatus::of_unaffected(server, &pipeline, &pull);
        let subject = format!("{pipeline} for pull request {}", pull.number);
        retry_at = Attempt { project, status, subject, earlier_attempts }.make(server)?;
    }
    match retry_at {
        Some(time) => server
            .database
            .execute("UPDATE unaffected SET due = ?, attempts = attempts + 1 WHERE id = ?", [time, id])?,
        None => server.database.execute("DELETE FROM unaffected WHERE id = ?", [id])?,
    };
    Ok(true)
}

impl Tables<'_> {
    pub fn queue_unaffected_status(&self, pipeline: i64, pull: &PullRequest) -> Result<()> {
        let insert = "INSERT INTO unaffected (pipeline, pull_request, due) VALUES (?, ?, ?)";
        self.execute(insert, params![pipeline, Json(pull), now_millis()])?;
        Ok(())
    }
}

impl Attempt<'_> {
    /// Notes on the project how it went, and gives the time of the next try if there is to be one.
    fn make(&self, server: &Server) -> Result<Option<i64>> {
        let unreachable = |error: crate::Error| StatusOutcome {
            fault: Some(error.to_string()),
            worth_retrying: true,
            quiet_millis: 0,
        };
        let outcome = self.send(server).unwrap_or_else(unreachable);
        server.count("statuses", if outcome.fault.is_some() { "failed" } else { "sent" });
        let fault = outcome.fault.map(|fault| format!("the status of {} was not sent: {fault}", self.subject));
        if let Some(fault) = &fault {
            tracing::warn!("{}", pipewright_source::printable(fault));
        }
        let will_retry = outcome.worth_retrying && self.earlier_attempts + 1 < MAX_ATTEMPTS;
        let backoff = if will_retry { (1000 << self.earlier_attempts).min(LONGEST_WAIT_MILLIS) } else { 0 };
        let outage_pause = backoff.min(LONGEST_OUTAGE_PAUSE_MILLIS);
        let quiet_until = now_millis() + outcome.quiet_millis.max(outage_pause);
        let update = "UPDATE projects SET quiet_until = ?, status_fault = ? WHERE id = ?";
        server.database.execute(update, params![quiet_until, fault, self.project])?;
        Ok(will_retry.then(|| now_millis() + backoff))
    }

    fn send(&self, server: &Server) -> Result<StatusOutcome> {
        let project = server.database.read(|tables| tables.project(self.project))?;
        let token = server.forge_token(&project)?;
        let repository_api = project.definition.repository_api();
        let (Some(forge), Some(repository_api), Some(token)) = (project.definition.forge, repository_api, token) else {
            // The project is not set up for statuses, so this one is dropped.
            return Ok(StatusOutcome { fault: None, worth_retrying: false, quiet_millis: 0 });
        };
        let request = forge.api().status_request(&repository_api, &self.status);
        let post = server.client.post(request.url).config().timeout_global(Some(REQUEST_TIMEOUT)).build();
        let post = post.header("Authorization", forge.api().authorization(&token)).content_type("application/json");
        let mut response = post.send(request.body.to_string()).map_err(std::io::Error::other)?;
        let body = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_string().unwrap_or_default();
        let response = StatusResponse { code: response.status(), headers: response.headers(), body: &body };
        Ok(forge.api().classify_response(&response))
    }
}
