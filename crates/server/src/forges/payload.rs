//! What the forges' webhooks have in common.

use axum::http::HeaderMap;
use hmac::{Hmac, KeyInit, Mac};
use pipewright_git::is_commit_id;
use pipewright_model::PullRequest;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::Sha256;

use crate::Result;
use crate::error::invalid;

const MAX_TEXT_BYTES: usize = 4096;

/// What a webhook announces. It is stored in the database until it has been dealt with.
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

/// A header that is empty, or is not text, counts as absent.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let value = headers.get(name)?.to_str().ok()?;
    if value.is_empty() { None } else { Some(value) }
}

/// Checks a signature that is written in hexadecimal. The comparison takes constant time.
pub fn verify_hmac_sha256(signature: &str, body: &[u8], secret: &str) -> bool {
    let Ok(signature) = hex::decode(signature) else { return false };
    let Ok(mac) = Hmac::<Sha256>::new_from_slice(secret.as_bytes()) else { return false };
    mac.chain_update(body).verify_slice(&signature).is_ok()
}

/// Reads an event in GitHub's format, which Gitea has adopted.
pub fn read_github_event(event_name: Option<&str>, body: &[u8]) -> Result<Option<Change>> {
    match event_name {
        Some("push") => read_push(&parse(body)?).map(Some),
        Some("pull_request") => read_pull_request(&parse(body)?),
        _ => Ok(None),
    }
}

pub fn parse(body: &[u8]) -> Result<Value> {
    match serde_json::from_slice(body) {
        Ok(payload) => Ok(payload),
        Err(_) => invalid("the body is not JSON; set the webhook's content type to application/json"),
    }
}

fn missing<T>(pointer: &str) -> Result<T> {
    invalid(format!("the payload has no usable `{pointer}`"))
}

pub fn text(payload: &Value, pointer: &str) -> Result<String> {
    match payload.pointer(pointer).and_then(Value::as_str) {
        Some(text) if text.len() <= MAX_TEXT_BYTES => Ok(text.into()),
        _ => missing(pointer),
    }
}

pub fn commit(payload: &Value, pointer: &str) -> Result<String> {
    let id = text(payload, pointer)?;
    if is_commit_id(&id) { Ok(id) } else { missing(pointer) }
}

pub fn number(payload: &Value, pointer: &str) -> Result<u64> {
    match payload.pointer(pointer).and_then(Value::as_u64) {
        Some(number) => Ok(number),
        None => missing(pointer),
    }
}

/// Compares the ids of two repositories. A missing id, as when a fork has been deleted, counts as a fork.
pub fn is_fork(payload: &Value, source_pointer: &str, target_pointer: &str) -> bool {
    let Ok(source) = number(payload, source_pointer) else { return true };
    let Ok(target) = number(payload, target_pointer) else { return true };
    source != target
}

/// An id of all zeros says that the ref did not exist before the push, or does not after it.
fn optional_commit(payload: &Value, pointer: &str) -> Result<Option<String>> {
    let id = commit(payload, pointer)?;
    let is_zero = id.bytes().all(|digit| digit == b'0');
    Ok(if is_zero { None } else { Some(id) })
}

pub fn read_push(payload: &Value) -> Result<Change> {
    let before = optional_commit(payload, "/before")?;
    let after = optional_commit(payload, "/after")?;
    let reference = text(payload, "/ref")?;
    Ok(Change::Push { reference, before, after })
}

fn read_pull_request(payload: &Value) -> Result<Option<Change>> {
    let number = number(payload, "/number")?;
    let request = &payload["pull_request"];
    let changes = &payload["changes"];
    let target_changed = !changes["base"].is_null() || !changes["ref"].is_null();
    // Gitea marks a draft in its title, so a new title may mean that it is ready for review.
    let may_be_ready = !changes["title"].is_null() && request["draft"] == false && request["state"] == "open";
    match payload["action"].as_str().unwrap_or_default() {
        "closed" => return Ok(Some(Change::Closed { number })),
        "opened" | "reopened" | "synchronize" | "synchronized" | "ready_for_review" => {}
        "edited" if target_changed || may_be_ready => {}
        _ => return Ok(None),
    }
    Ok(Some(Change::PullRequest(PullRequest {
        number,
        source: text(request, "/head/ref")?,
        target: text(request, "/base/ref")?,
        head: commit(request, "/head/sha")?,
        draft: request["draft"] == true,
        fork: is_fork(request, "/head/repo/id", "/base/repo/id"),
    })))
}
