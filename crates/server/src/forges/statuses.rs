//! Telling the forge how each commit fares.

use std::time::Duration;

use pipewright_model::{RunId, RunResult, now_millis};
use rusqlite::params;
use serde_json::json;
use ureq::http::{HeaderMap, StatusCode};

use super::Forge;
use crate::projects::FORGE_TOKEN;
use crate::run_state::RunState;
use crate::runs::Record;
use crate::server::Server;
use crate::{Result, log};

/// With waits that double from a second up to an hour, this is about a day.
const MAX_ATTEMPTS: u32 = 36;
pub const LONGEST_WAIT_MILLIS: i64 = 3600 * 1000;

const NEXT: &str =
    "SELECT run, attempts FROM statuses JOIN runs ON runs.id = run JOIN projects ON projects.id = project
    WHERE due IS NOT NULL AND due <= ?1 AND quiet_until <= ?1 ORDER BY due LIMIT 1";

/// What came of one request.
struct Sent {
    fault: Option<String>,
    worth_retrying: bool,
    /// How long the forge wants to be left alone.
    quiet_millis: i64,
}

pub fn send_statuses(server: &Server, client: &ureq::Agent) -> Result<()> {
    while let Some((id, attempts)) = server.database.read(|it| it.tuples::<(RunId, u32)>(NEXT, [now_millis()]))?.pop() {
        let run = server.run(id)?;
        let failed = |fault: String| Sent { fault: Some(fault), worth_retrying: true, quiet_millis: 0 };
        let sent = send(server, client, &run).unwrap_or_else(|error| failed(error.to_string()));
        server.count("statuses", if sent.fault.is_some() { "failed" } else { "sent" });
        let again = sent.worth_retrying && attempts + 1 < MAX_ATTEMPTS;
        let backoff = if again { (1000 << attempts).min(LONGEST_WAIT_MILLIS) } else { 0 };
        let fault = sent.fault.map(|fault| format!("the status of run {id} was not sent: {fault}"));
        if let Some(fault) = &fault {
            log::run_span(&run.project, id).in_scope(|| tracing::warn!("{}", pipewright_source::printable(fault)));
        }
        // A forge that is down gets a minute's rest, so that it does not hold up the others.
        let quiet_until = now_millis() + sent.quiet_millis.max(backoff.min(60_000));
        server.database.change(|tables| {
            let update = "UPDATE projects SET quiet_until = ?, status_fault = ? WHERE id = ?";
            tables.execute(update, params![quiet_until, fault, run.project_id])?;
            // If the run has ended meanwhile, that is still to be sent.
            if tables.run(id)?.finished == run.finished {
                let update = "UPDATE statuses SET due = ?, attempts = attempts + 1 WHERE run = ?";
                tables.execute(update, params![again.then(|| now_millis() + backoff), id])?;
            }
            Ok(())
        })?;
    }
    Ok(())
}

fn state(forge: Forge, run: &Record) -> &'static str {
    match (run.result(), forge) {
        _ if run.finished.is_none() => "pending",
        (Some(RunResult::Succeeded), _) => "success",
        (Some(RunResult::Canceled), Forge::GitLab) => "canceled",
        (_, Forge::GitLab) => "failed",
        (Some(RunResult::Failed | RunResult::Partial), _) => "failure",
        _ => "error",
    }
}

fn send(server: &Server, client: &ureq::Agent, run: &Record) -> Result<Sent> {
    let project = server.database.read(|tables| tables.project(run.project_id))?;
    let (definition, token) = (&project.definition, server.secret(&project, FORGE_TOKEN)?);
    let (Some(forge), Some(api), Some(token)) = (definition.forge, definition.repository_api(), token) else {
        return Ok(Sent { fault: None, worth_retrying: false, quiet_millis: 0 });
    };
    let progress = match run.finished {
        None if run.state == RunState::Held => "waiting for approval",
        None => "under way",
        Some(_) => run.state.word(),
    };
    let suffix = if run.request.provenance.pull_request.is_some() { " (pull request)" } else { "" };
    let body = json!({
        "state": state(forge, run),
        "context": format!("pipewright/{}{suffix}", run.pipeline),
        "description": format!("Run {}: {progress}", run.id),
        "target_url": server.url_of(run.id),
    });
    let request = client.post(format!("{api}/statuses/{}", run.request.forge_commit()));
    let request = request.config().timeout_global(Some(Duration::from_secs(20))).build();
    let request =
        request.header("Authorization", format!("{} {token}", if forge == Forge::Gitea { "token" } else { "Bearer" }));
    let mut response =
        request.content_type("application/json").send(body.to_string()).map_err(std::io::Error::other)?;
    let said = response.body_mut().with_config().limit(64 << 10).read_to_string().unwrap_or_default();
    Ok(judge(forge, response.status(), response.headers(), &said))
}

fn judge(forge: Forge, status: StatusCode, headers: &HeaderMap, said: &str) -> Sent {
    let number = |name: &str| headers.get(name)?.to_str().ok()?.parse::<u32>().ok().map(i64::from);
    let prefix = if forge == Forge::GitLab { "" } else { "x-" };
    let reset = number(&format!("{prefix}ratelimit-reset"))
        .filter(|_| number(&format!("{prefix}ratelimit-remaining")) == Some(0));
    let asked = number("retry-after").map(|seconds| seconds * 1000).or(reset.map(|at| at * 1000 - now_millis()));
    let limited = status == 429 || status == 403 && (asked.is_some() || said.contains("rate limit"));
    // GitHub asks for a second between requests that write, and a minute after a limit that names no time.
    let least = if forge == Forge::GitHub { 1000 } else { 0 };
    // GitLab refuses a state that the commit has already.
    let taken =
        status.is_success() || forge == Forge::GitLab && status == 400 && said.contains("Cannot transition status");
    Sent {
        fault: (!taken).then(|| format!("the forge answered {status}")),
        worth_retrying: limited || status.is_server_error() || status == 408 || status == 409,
        quiet_millis: asked.unwrap_or(if limited { 60_000 } else { 0 }).clamp(least, LONGEST_WAIT_MILLIS),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(forge: Forge, status: u16, headers: &[(&'static str, i64)], said: &str) -> (bool, i64) {
        let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), (*value).into())).collect();
        let sent = judge(forge, status.try_into().unwrap(), &headers, said);
        (sent.worth_retrying, (sent.quiet_millis + 30_000) / 60_000)
    }

    #[test]
    fn each_way_of_naming_a_limit_is_heeded() {
        let soon = now_millis() / 1000 + 600;
        assert_eq!(
            judged(Forge::GitHub, 201, &[("x-ratelimit-remaining", 0), ("x-ratelimit-reset", soon)], ""),
            (false, 10)
        );
        assert_eq!(judged(Forge::GitHub, 403, &[("retry-after", 120)], ""), (true, 2));
        assert_eq!(judged(Forge::GitHub, 403, &[], "a secondary rate limit"), (true, 1));
        assert_eq!(
            judged(Forge::GitHub, 403, &[("x-ratelimit-remaining", 9), ("x-ratelimit-reset", soon)], ""),
            (false, 0)
        );
        assert_eq!(
            judged(Forge::GitLab, 429, &[("ratelimit-remaining", 0), ("ratelimit-reset", soon)], ""),
            (true, 10)
        );
    }
}
