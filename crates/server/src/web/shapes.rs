//! The JSON that the API takes and gives. The OpenAPI document's schemas are derived from these types, and their doc
//! comments become its descriptions.
//!
//! The command line reads responses with the same types, perhaps from a server of another version. It skips the
//! fields that it has no use for, so that a change to one of those cannot break it.

use indexmap::IndexMap;
use pipewright_config::PulledInputs;
use pipewright_model::{PullRequest, Revision, RunId, RunInfo};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Definition;
use crate::projects::Pipeline;

/// How the schemas describe an ordered map from names to text.
pub(crate) type TextMap = std::collections::BTreeMap<String, String>;

/// The body of every refusal.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Error {
    pub error: String,
}

/// One page of a list.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Page<T> {
    pub items: Vec<T>,
    /// Where the next page starts, or null on the last page.
    pub next: Option<i64>,
}

impl<T> Page<T> {
    /// `items` must have been fetched with `limit + 1`, since only that one more tells whether there is a next page.
    pub(crate) fn by_id(mut items: Vec<T>, limit: u32, id_of: impl Fn(&T) -> i64) -> Self {
        let has_more = items.len() > limit as usize;
        items.truncate(limit as usize);
        let next = if has_more { items.last().map(id_of) } else { None };
        Self { items, next }
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct Project {
    pub name: String,
    pub default_branch: String,
    pub pipelines: Vec<Pipeline>,
    /// Only an admin is shown this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub definition: Option<Definition>,
    /// Why the last fetch or commit status failed. Only an admin is shown this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub faults: Option<Vec<String>>,
    /// Only in the answer to saving a project, where it is null unless that request made the secret.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub webhook_secret: Option<Option<String>>,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Secret {
    pub value: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Rerun {
    /// Whether the jobs that succeeded are carried over.
    #[serde(default)]
    pub only_failed: bool,
    /// With `only_failed`, whether each failed job runs from its first step, and not from the one that failed.
    #[serde(default)]
    pub whole_jobs: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Answer {
    pub approved: bool,
    /// The values of the parameters that the approval asks for.
    #[serde(default)]
    #[schemars(with = "TextMap")]
    pub values: IndexMap<String, String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Run {
    pub id: RunId,
    pub project: String,
    #[serde(skip_deserializing)]
    pub pipeline: String,
    pub file: String,
    #[serde(skip_deserializing)]
    pub name: Option<String>,
    #[serde(skip_deserializing)]
    pub url: String,
    #[schemars(extend("enum" = [
        "held", "queued", "running", "succeeded", "partial", "incomplete", "failed", "canceled", "interrupted"
    ]))]
    pub state: String,
    #[serde(skip_deserializing)]
    pub detail: Option<String>,
    /// Milliseconds since 1970
    pub created: i64,
    pub started: Option<i64>,
    pub finished: Option<i64>,
    pub number: Option<i64>,
    #[schemars(with = "RevisionSchema")]
    pub revision: Revision,
    #[serde(skip_deserializing)]
    pub user: Option<String>,
    #[serde(skip_deserializing)]
    #[schemars(with = "Option<serde_json::Map<String, serde_json::Value>>")]
    pub pull_request: Option<PullRequest>,
    #[serde(skip_deserializing)]
    #[schemars(with = "TextMap")]
    pub parameters: IndexMap<String, String>,
    #[serde(skip_deserializing)]
    pub approvals: Vec<PendingApproval>,
}

/// A question that the run is waiting to have answered.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct PendingApproval {
    pub id: u32,
    pub text: String,
    pub approvers: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub(crate) struct QueueEntry {
    pub run: RunId,
    /// What the run is waiting for.
    pub waits: Vec<String>,
}

/// An approval, or a change to a secret, a project or a user.
#[derive(Serialize, JsonSchema)]
#[schemars(inline)]
pub struct AuditEntry {
    pub id: i64,
    /// Milliseconds since 1970
    pub time: i64,
    pub user: String,
    pub action: String,
}

/// One file of an artifact.
#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct File {
    pub artifact: String,
    pub path: String,
    pub bytes: u64,
}

/// What is being built.
#[derive(JsonSchema)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only describes the model's `Revision`")]
struct RevisionSchema {
    reference: String,
    commit: String,
    message: String,
    author: String,
    email: String,
    reason: String,
}

/// Something that happened in a run. Its other fields depend on its type.
#[derive(JsonSchema)]
#[schemars(inline)]
#[expect(dead_code, reason = "it only describes the model's `Event`")]
pub(crate) struct EventSchema {
    r#type: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    node: Option<u32>,
}

/// What it takes to go on with a run on another machine. It holds no secret.
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Transfer {
    /// The run as the server's history has it.
    #[schemars(with = "serde_json::Value")]
    pub run: RunInfo,
    /// The same for its first attempt, whose id the pipeline sees.
    #[schemars(with = "serde_json::Value")]
    pub build: RunInfo,
    /// The commit that was pushed. That of a pull request's run merges it into the target.
    pub head: String,
    /// The tags in the commit's history, with the objects that they name.
    pub tags: TextMap,
    pub is_from_fork: bool,
    pub inputs: PulledInputs,
    /// The path of the tools that its jobs installed.
    pub tools: String,
    /// The names of the secrets that its failed steps were given.
    pub needed_secrets: Vec<String>,
    /// The names of the rest of its secrets.
    pub other_secrets: Vec<String>,
    pub folders: Vec<PulledFolder>,
}

#[derive(PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct PulledFolder {
    pub kind: PulledFolderKind,
    /// A workspace's name is its path.
    pub name: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum PulledFolderKind {
    Workspace,
    Artifact,
    Stash,
}

impl PulledFolderKind {
    pub fn word(self) -> &'static str {
        match self {
            Self::Workspace => "workspace",
            Self::Artifact => "artifact",
            Self::Stash => "stash",
        }
    }
}
