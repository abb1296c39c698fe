//! GitHub and GitHub Enterprise Server.

use axum::http::HeaderMap;
use pipewright_model::RunResult;

use super::payload::{self, Change, header};
use super::statuses::{CommitStatus, Progress, ResponseRules, StatusOutcome, StatusRequest, StatusResponse};
use super::{ForgeApi, RepositoryAddress};
use crate::Result;

pub struct GitHub;

impl ForgeApi for GitHub {
    fn name(&self) -> &'static str {
        "github"
    }

    fn repository_api(&self, address: &RepositoryAddress<'_>) -> String {
        let RepositoryAddress { scheme, host, path } = address;
        if *host == "github.com" {
            format!("https://api.github.com/repos/{path}")
        } else {
            format!("{scheme}://{host}/api/v3/repos/{path}")
        }
    }

    fn pull_request_head(&self, number: u64) -> String {
        format!("refs/pull/{number}/head")
    }

    fn verify_signature(&self, headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
        match header(headers, "x-hub-signature-256").and_then(|value| value.strip_prefix("sha256=")) {
            Some(signature) => payload::verify_hmac_sha256(signature, body, secret),
            None => false,
        }
    }

    fn delivery_id<'a>(&self, headers: &'a HeaderMap) -> Option<&'a str> {
        header(headers, "x-github-delivery")
    }

    fn read_change(&self, headers: &HeaderMap, body: &[u8]) -> Result<Option<Change>> {
        match header(headers, "x-github-event") {
            Some("push") => payload::read_push(&payload::parse(body)?).map(Some),
            Some("pull_request") => payload::read_pull_request(&payload::parse(body)?),
            _ => Ok(None),
        }
    }

    fn status_request(&self, repository_api: &str, token: &str, status: &CommitStatus<'_>) -> StatusRequest {
        let state = match status.progress {
            Progress::Pending => "pending",
            Progress::Ended(RunResult::Succeeded) => "success",
            Progress::Ended(RunResult::Failed | RunResult::Partial) => "failure",
            Progress::Ended(_) | Progress::Interrupted => "error",
        };
        StatusRequest {
            url: format!("{repository_api}/statuses/{}", status.commit),
            authorization: format!("Bearer {token}"),
            body: status.to_json(state),
        }
    }

    fn judge_response(&self, response: &StatusResponse<'_>) -> StatusOutcome {
        response.judge(&ResponseRules {
            remaining_header: "x-ratelimit-remaining",
            reset_header: "x-ratelimit-reset",
            // GitHub asks for a second between requests that write.
            least_pause_millis: 1000,
            is_already_set: false,
        })
    }
}
