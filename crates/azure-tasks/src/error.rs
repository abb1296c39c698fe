//! Why a task did not succeed.

use pipewright_archive::ArchiveError;
use pipewright_engine::{ArtifactError, WorkerError};
use pipewright_glob::PatternError;
use pipewright_model::Outcome;

pub type TaskResult<T = ()> = Result<T, TaskError>;

#[derive(Debug, thiserror::Error)]
pub enum TaskError {
    #[error("{0}")]
    Failed(String),
    #[error("{program} exited with code {code}")]
    Exited { program: String, code: i32 },
    #[error("the input `{0}` is required")]
    Required(String),
    #[error("`{value}` is not a valid value for the input `{input}`; choose {choices}")]
    BadChoice { input: String, value: String, choices: String },
    #[error("`{program}` is not on the PATH; {fix}")]
    NoProgram { program: String, fix: &'static str },
    #[error(
        "the task {0} is not supported; skip it with --skip-task, or give it a script or its package under [tasks] in \
         pipewright.toml"
    )]
    Missing(String),
    #[error("pipewright.toml says so")]
    Omitted,
    #[error("cannot store the state for the task's post-job part: {0}")]
    UnstorablePostJobState(serde_json::Error),
    #[error("cannot read the state that the task left for its post-job part; start a new run instead of resuming")]
    UnreadablePostJobState,
    #[error("stopped")]
    Stopped,
    #[error(transparent)]
    Machine(#[from] WorkerError),
    #[error(transparent)]
    Artifact(#[from] ArtifactError),
    #[error(transparent)]
    Archive(#[from] ArchiveError),
    #[error(transparent)]
    Pattern(#[from] PatternError),
    #[error(transparent)]
    Search(#[from] pipewright_engine::SearchError),
    #[error(transparent)]
    Tool(#[from] pipewright_engine::tools::ToolError),
    #[error(transparent)]
    History(#[from] pipewright_engine::StoreError),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

impl TaskError {
    pub fn failed(reason: impl Into<String>) -> Self {
        Self::Failed(reason.into())
    }

    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Omitted => Outcome::Omitted,
            Self::Stopped => Outcome::Canceled,
            _ => Outcome::Failed,
        }
    }
}
