//! Checking a webhook's sender, and reading what it announces.

use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use pipewright_git::is_commit_id;
use pipewright_model::PullRequest;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Sha256;

use super::Forge;
use crate::error::invalid;
use crate::vault::same_secret;
use crate::{Error, Result};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// A ref that is new has no `before`, and one that is gone no `after`.
    Push {
        reference: String,
        before: Option<String>,
        after: Option<String>,
    },
    PullRequest(PullRequest),
    Closed {
        number: u64,
    },
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Push { reference, .. } => write!(f, "push to {reference}"),
            Self::PullRequest(request) => write!(f, "pull request {}", request.number),
            Self::Closed { number } => write!(f, "pull request {number} closed"),
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}

impl Forge {
    pub(crate) fn has_signed(self, headers: &HeaderMap, body: &[u8], secret: &str) -> bool {
        let signature = match self {
            Self::GitHub => header(headers, "x-hub-signature-256").strip_prefix("sha256=").unwrap_or_default(),
            Self::Gitea => header(headers, "x-gitea-signature"),
            Self::GitLab => return same_secret(header(headers, "x-gitlab-token"), secret),
        };
        let (Ok(mac), Ok(signature)) = (Hmac::<Sha256>::new_from_slice(secret.as_bytes()), hex::decode(signature))
        else {
            return false;
        };
        mac.chain_update(body).verify_slice(&signature).is_ok()
    }

    /// What stays the same when a delivery is tried again.
    pub(crate) fn delivery_id(self, headers: &HeaderMap) -> Option<&str> {
        let name = ["x-github-delivery", "idempotency-key", "x-gitea-delivery"][self as usize];
        Some(header(headers, name)).filter(|id| !id.is_empty())
    }

    /// Nothing for an event that starts and stops no run.
    pub(crate) fn change(self, headers: &HeaderMap, body: &[u8]) -> Result<Option<Change>> {
        let event = header(headers, ["x-github-event", "x-gitlab-event", "x-gitea-event"][self as usize]);
        let payload = || {
            let not_json =
                |_| Error::Invalid("the body is not JSON; set the webhook's content type to application/json".into());
            serde_json::from_slice::<Value>(body).map_err(not_json)
        };
        match event {
            "push" | "Push Hook" | "Tag Push Hook" => push(&payload()?),
            "pull_request" => pull_request(&payload()?),
            "Merge Request Hook" => merge_request(&payload()?),
            _ => Ok(None),
        }
    }
}

fn lacking<T>(pointer: &str) -> Result<T> {
    invalid(format!("the payload has no usable `{pointer}`"))
}

fn text(payload: &Value, pointer: &str) -> Result<String> {
    let found = payload.pointer(pointer).and_then(Value::as_str).filter(|text| text.len() <= 4096);
    found.map_or_else(|| lacking(pointer), |text| Ok(text.into()))
}

fn commit(payload: &Value, pointer: &str) -> Result<String> {
    text(payload, pointer).and_then(|id| if is_commit_id(&id) { Ok(id) } else { lacking(pointer) })
}

fn number(payload: &Value, pointer: &str) -> Result<u64> {
    payload.pointer(pointer).and_then(Value::as_u64).map_or_else(|| lacking(pointer), Ok)
}

/// A repository that cannot be told, as when a fork has been deleted, counts as another.
fn differ(payload: &Value, source: &str, target: &str) -> bool {
    !matches!((number(payload, source), number(payload, target)), (Ok(source), Ok(target)) if source == target)
}

fn push(payload: &Value) -> Result<Option<Change>> {
    let unless_zero = |id: String| Some(id).filter(|id| id.bytes().any(|digit| digit != b'0'));
    let (before, after) = (unless_zero(commit(payload, "/before")?), unless_zero(commit(payload, "/after")?));
    Ok(Some(Change::Push { reference: text(payload, "/ref")?, before, after }))
}

fn pull_request(payload: &Value) -> Result<Option<Change>> {
    let (number, request) = (number(payload, "/number")?, &payload["pull_request"]);
    let retargeted = !payload["changes"]["base"].is_null() || !payload["changes"]["ref"].is_null();
    // Gitea tells a draft by its title.
    let readied = !payload["changes"]["title"].is_null() && request["draft"] == false && request["state"] == "open";
    match payload["action"].as_str().unwrap_or_default() {
        "closed" => return Ok(Some(Change::Closed { number })),
        "opened" | "reopened" | "synchronize" | "synchronized" | "ready_for_review" => {}
        "edited" if retargeted || readied => {}
        _ => return Ok(None),
    }
    Ok(Some(Change::PullRequest(PullRequest {
        number,
        source: text(request, "/head/ref")?,
        target: text(request, "/base/ref")?,
        head: commit(request, "/head/sha")?,
        draft: request["draft"] == true,
        fork: differ(request, "/head/repo/id", "/base/repo/id"),
    })))
}

fn merge_request(payload: &Value) -> Result<Option<Change>> {
    let request = &payload["object_attributes"];
    let number = number(request, "/iid")?;
    // Any edit is an update. Only one that brings commits has `oldrev`.
    let changes = [&request["oldrev"], &payload["changes"]["draft"], &payload["changes"]["target_branch"]];
    match request["action"].as_str().unwrap_or_default() {
        "close" | "merge" => return Ok(Some(Change::Closed { number })),
        "open" | "reopen" => {}
        "update" if changes.iter().any(|change| !change.is_null()) => {}
        _ => return Ok(None),
    }
    Ok(Some(Change::PullRequest(PullRequest {
        number,
        source: text(request, "/source_branch")?,
        target: text(request, "/target_branch")?,
        head: commit(request, "/last_commit/id")?,
        draft: request["draft"] == true || request["work_in_progress"] == true,
        fork: differ(request, "/source_project_id", "/target_project_id"),
    })))
}
