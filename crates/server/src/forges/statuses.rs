//! Sending commit statuses to the forges, with retries and within their rate limits.

use std::time::Duration;

use pipewright_model::{RunId, RunResult, now_millis};
use rusqlite::params;
use serde_json::{Value, json};
use ureq::http::{HeaderMap, StatusCode};

use crate::run_state::RunState;
use crate::runs::RunRecord;
use crate::secrets::FORGE_TOKEN;
use crate::server::Server;
use crate::{Result, log};

/// With waits that double from a second up to an hour, this is about a day.
const MAX_ATTEMPTS: u32 = 36;
pub const LONGEST_WAIT_MILLIS: i64 = 3600 * 1000;
/// The pause after a rate limit that names no time. GitHub asks for a minute.
const RATE_LIMIT_PAUSE_MILLIS: i64 = 60_000;
/// A forge that is down is left alone for up to this long, so that it does not hold up the others.
const LONGEST_OUTAGE_PAUSE_MILLIS: i64 = 60_000;
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const MAX_RESPONSE_BYTES: u64 = 64 << 10;

/// What a forge is told about a run.
pub struct CommitStatus<'a> {
    pub commit: &'a str,
    pub progress: Progress,
    /// The name under which the forge lists the status. A later status with the same name replaces it.
    pub context: String,
    pub description: String,
    pub target_url: String,
}

#[derive(Clone, Copy)]
pub enum Progress {
    Pending,
    Ended(RunResult),
    /// The run ended without a result.
    Interrupted,
}

impl Progress {
    /// The word for it at GitHub, and at Gitea too.
    pub fn github_state(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Ended(RunResult::Succeeded) => "success",
            Self::Ended(RunResult::Failed | RunResult::Partial) => "failure",
            Self::Ended(_) | Self::Interrupted => "error",
        }
    }
}

impl CommitStatus<'_> {
    /// The body in GitHub's format, which other forges have adopted with their own words for `state`.
    pub fn to_json(&self, state: &str) -> Value {
        json!({"state": state, "context": self.context, "description": self.description, "target_url": self.target_url})
    }
}

/// A POST request with a JSON body.
pub struct StatusRequest {
    pub url: String,
    /// The value of the `Authorization` header.
    pub authorization: String,
    pub body: Value,
}

pub struct StatusResponse<'a> {
    pub code: StatusCode,
    pub headers: &'a HeaderMap,
    pub body: &'a str,
}

/// What a forge adds to the usual meaning of an HTTP response.
pub struct ResponseRules {
    /// The header that counts the requests left before the rate limit.
    pub remaining_header: &'static str,
    /// The header that says when the rate limit ends, in seconds since 1970.
    pub reset_header: &'static str,
    pub least_pause_millis: i64,
    /// Whether this response refuses the status only because the commit has it already.
    pub is_already_set: bool,
}

/// What came of one attempt to send a status.
pub struct StatusOutcome {
    fault: Option<String>,
    worth_retrying: bool,
    /// How long the forge wants to be left alone.
    quiet_millis: i64,
}

impl StatusResponse<'_> {
    pub fn classify(&self, rules: &ResponseRules) -> StatusOutcome {
        let requested_pause = self.requested_pause_millis(rules);
        let is_rate_limited = match self.code {
            StatusCode::TOO_MANY_REQUESTS => true,
            StatusCode::FORBIDDEN => requested_pause.is_some() || self.body.contains("rate limit"),
            _ => false,
        };
        let is_transient =
            self.code.is_server_error() || matches!(self.code, StatusCode::REQUEST_TIMEOUT | StatusCode::CONFLICT);
        let pause = match requested_pause {
            Some(pause) => pause,
            None if is_rate_limited => RATE_LIMIT_PAUSE_MILLIS,
            None => 0,
        };
        let is_set = self.code.is_success() || rules.is_already_set;
        StatusOutcome {
            fault: if is_set { None } else { Some(format!("the forge answered {}", self.code)) },
            worth_retrying: is_rate_limited || is_transient,
            quiet_millis: pause.clamp(rules.least_pause_millis, LONGEST_WAIT_MILLIS),
        }
    }

    fn requested_pause_millis(&self, rules: &ResponseRules) -> Option<i64> {
        if let Some(seconds) = self.number_in_header("retry-after") {
            return Some(seconds * 1000);
        }
        if self.number_in_header(rules.remaining_header) != Some(0) {
            return None;
        }
        let reset_seconds = self.number_in_header(rules.reset_header)?;
        Some(reset_seconds * 1000 - now_millis())
    }

    fn number_in_header(&self, name: &str) -> Option<i64> {
        let text = self.headers.get(name)?.to_str().ok()?;
        text.parse::<u32>().ok().map(i64::from)
    }
}

struct DueStatus {
    run: RunId,
    attempts: u32,
}

/// Sends every status that is due, the oldest first.
pub fn send_statuses(server: &Server, client: &ureq::Agent) -> Result<()> {
    while let Some(due) = next_due(server)? {
        let run = server.run(due.run)?;
        let outcome = match send(server, client, &run) {
            Ok(outcome) => outcome,
            Err(error) => StatusOutcome { fault: Some(error.to_string()), worth_retrying: true, quiet_millis: 0 },
        };
        record_outcome(server, &run, due.attempts, outcome)?;
    }
    Ok(())
}

fn next_due(server: &Server) -> Result<Option<DueStatus>> {
    let query = "SELECT run, attempts FROM statuses JOIN runs ON runs.id = run JOIN projects ON projects.id = project
        WHERE due IS NOT NULL AND due <= ?1 AND quiet_until <= ?1 ORDER BY due LIMIT 1";
    let mut rows = server.database.read(|tables| tables.tuples(query, [now_millis()]))?;
    Ok(rows.pop().map(|(run, attempts)| DueStatus { run, attempts }))
}

fn record_outcome(server: &Server, run: &RunRecord, attempts: u32, outcome: StatusOutcome) -> Result<()> {
    server.count("statuses", if outcome.fault.is_some() { "failed" } else { "sent" });
    let fault = outcome.fault.map(|fault| format!("the status of run {} was not sent: {fault}", run.id));
    if let Some(fault) = &fault {
        let _span = log::run_span(&run.project, run.id).entered();
        tracing::warn!("{}", pipewright_source::printable(fault));
    }
    let will_retry = outcome.worth_retrying && attempts + 1 < MAX_ATTEMPTS;
    let backoff = if will_retry { (1000 << attempts).min(LONGEST_WAIT_MILLIS) } else { 0 };
    let outage_pause = backoff.min(LONGEST_OUTAGE_PAUSE_MILLIS);
    let quiet_until = now_millis() + outcome.quiet_millis.max(outage_pause);
    server.database.change(|tables| {
        let update = "UPDATE projects SET quiet_until = ?, status_fault = ? WHERE id = ?";
        tables.execute(update, params![quiet_until, fault, run.project_id])?;
        // If the run has ended meanwhile, its status stays due so that the result is sent too.
        if tables.run(run.id)?.finished == run.finished {
            let due = will_retry.then(|| now_millis() + backoff);
            let update = "UPDATE statuses SET due = ?, attempts = attempts + 1 WHERE run = ?";
            tables.execute(update, params![due, run.id])?;
        }
        Ok(())
    })
}

fn status_of<'a>(server: &Server, run: &'a RunRecord) -> CommitStatus<'a> {
    let progress = match run.result() {
        _ if run.finished.is_none() => Progress::Pending,
        Some(result) => Progress::Ended(result),
        None => Progress::Interrupted,
    };
    let summary = match run.finished {
        None if run.state == RunState::Held => "waiting for approval",
        None => "under way",
        Some(_) => run.state.word(),
    };
    let suffix = if run.request.provenance.pull_request.is_some() { " (pull request)" } else { "" };
    CommitStatus {
        commit: run.request.forge_commit(),
        progress,
        context: format!("pipewright/{}{suffix}", run.pipeline),
        description: format!("Run {}: {summary}", run.id),
        target_url: server.url_of(run.id),
    }
}

fn send(server: &Server, client: &ureq::Agent, run: &RunRecord) -> Result<StatusOutcome> {
    let project = server.database.read(|tables| tables.project(run.project_id))?;
    let token = server.secret(&project, FORGE_TOKEN)?;
    let repository_api = project.definition.repository_api();
    let (Some(forge), Some(repository_api), Some(token)) = (project.definition.forge, repository_api, token) else {
        // The project is not set up for statuses, so this one is dropped.
        return Ok(StatusOutcome { fault: None, worth_retrying: false, quiet_millis: 0 });
    };
    let request = forge.api().status_request(&repository_api, &token, &status_of(server, run));
    let post = client.post(request.url).config().timeout_global(Some(REQUEST_TIMEOUT)).build();
    let post = post.header("Authorization", request.authorization).content_type("application/json");
    let mut response = post.send(request.body.to_string()).map_err(std::io::Error::other)?;
    let body = response.body_mut().with_config().limit(MAX_RESPONSE_BYTES).read_to_string().unwrap_or_default();
    let response = StatusResponse { code: response.status(), headers: response.headers(), body: &body };
    Ok(forge.api().classify_response(&response))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Forge;

    fn classified(forge: Forge, status: u16, headers: &[(&'static str, i64)], body: &str) -> (bool, i64) {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), (*value).into())).collect();
        let response = StatusResponse { code: status.try_into().unwrap(), headers: &headers, body };
        let sent = forge.api().classify_response(&response);
        (sent.worth_retrying, (sent.quiet_millis + 30_000) / 60_000)
    }

    #[test]
    fn each_way_of_naming_a_limit_is_heeded() {
        let soon = now_millis() / 1000 + 600;
        assert_eq!(
            classified(Forge::GitHub, 201, &[("x-ratelimit-remaining", 0), ("x-ratelimit-reset", soon)], ""),
            (false, 10)
        );
        assert_eq!(classified(Forge::GitHub, 403, &[("retry-after", 120)], ""), (true, 2));
        assert_eq!(classified(Forge::GitHub, 403, &[], "a secondary rate limit"), (true, 1));
        assert_eq!(
            classified(Forge::GitHub, 403, &[("x-ratelimit-remaining", 9), ("x-ratelimit-reset", soon)], ""),
            (false, 0)
        );
        assert_eq!(
            classified(Forge::GitLab, 429, &[("ratelimit-remaining", 0), ("ratelimit-reset", soon)], ""),
            (true, 10)
        );
    }
}
