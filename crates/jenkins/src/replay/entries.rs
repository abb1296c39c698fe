//! What the journal holds of a build. This is a stored format, so the names that serde writes must not change.

use pipewright_engine::{NodeRef, Workspace};
use pipewright_groovy::{Result, Thrown, Value};
use pipewright_model::MachinePath;
use serde::{Deserialize, Serialize};

use crate::exception_marks;
use crate::globals::{RUN_WRAPPER, Record};
use crate::results::{self, Status};

/// A result with more in it is not kept, and its step runs again.
const MAX_RESULT_BYTES: usize = 4 << 20;
const MAX_RESULT_DEPTH: usize = 32;

/// The classes of the records that steps return.
const RECORD_CLASSES: [&str; 4] = [
    "hudson.tasks.junit.TestResultSummary",
    "org.jenkinsci.plugins.pipeline.utility.steps.conf.mf.SimpleManifest",
    "org.jenkinsci.plugins.pipeline.utility.steps.fs.FileWrapper",
    RUN_WRAPPER,
];

/// One line of the journal. Lines come in the order in which things ended, which is the order of the branches' turns.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Line {
    Entry {
        #[serde(rename = "strand")]
        branch: String,
        entry: Entry,
    },
    /// How many of the branch's entries came before the failure that it has not recovered from, if there is one.
    #[serde(rename = "trouble")]
    Failure {
        #[serde(rename = "strand")]
        branch: String,
        after: Option<usize>,
    },
    /// Whether a resumed run finds the workspace as it was at this line, and not as the build left it.
    #[serde(rename = "preserved")]
    Snapshot {
        root: MachinePath,
        #[serde(rename = "is")]
        is_saved: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Entry {
    Step(Box<StepEntry>),
    Machine(Workspace),
    /// The end of the innermost `node`.
    Left,
    /// A `parallel`, with the names of its branches.
    Fork(Vec<String>),
    /// A time, a seed or a serial number, by its kind.
    Number(String, i64),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct StepEntry {
    pub job: String,
    pub name: String,
    pub title: String,
    /// A digest of the step's name, its job and its arguments.
    pub digest: u64,
    /// The workspace that it ran in.
    pub root: Option<MachinePath>,
    pub node: NodeRef,
    pub is_unstable: bool,
    /// This is `None` if the result could not be stored.
    pub result: Option<StoredResult>,
}

impl StepEntry {
    pub fn key(&self) -> StepKey {
        StepKey { job: self.job.clone(), digest: self.digest }
    }
}

/// What a step that runs again has in common with its entry.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct StepKey {
    pub job: String,
    pub digest: u64,
}

impl Entry {
    /// Whether an edited script may do without it, or have more of it.
    pub fn is_optional(&self) -> bool {
        match self {
            Self::Step(step) => step.name == "echo",
            other => matches!(other, Self::Number(..) | Self::Left),
        }
    }

    pub fn root(&self) -> Option<&MachinePath> {
        match self {
            Self::Step(step) => step.root.as_ref(),
            Self::Machine(workspace) => Some(&workspace.root),
            _ => None,
        }
    }

    pub fn describe(&self) -> String {
        match self {
            Self::Step(step) => format!("`{}`", step.title),
            Self::Machine(_) | Self::Left => "`node`".into(),
            Self::Fork(_) => "`parallel`".into(),
            Self::Number(kind, _) => kind.clone(),
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredResult {
    Returned(StoredValue),
    Aborted(String),
    /// Its machine was lost.
    Fault(String),
    Interrupted {
        status: String,
        why: String,
    },
    Threw {
        class: String,
        message: Option<String>,
    },
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum StoredValue {
    Null,
    Bool(bool),
    Int(i32),
    Long(i64),
    Double(f64),
    Text(String),
    List(Vec<StoredValue>),
    Map(Vec<(StoredValue, StoredValue)>),
    Record(String, Box<StoredValue>),
}

impl StoredResult {
    pub fn of(result: &Result) -> Option<Self> {
        Some(match result {
            Ok(value) => Self::Returned(StoredValue::of(value, 0, &mut { MAX_RESULT_BYTES })?),
            Err(thrown) if thrown.is_halt() => return None,
            Err(thrown) if exception_marks::is_fault(thrown) => Self::Fault(results::summary(thrown)),
            Err(thrown) if results::is_abort(thrown) => Self::Aborted(results::summary(thrown)),
            Err(thrown) if results::is_interruption(thrown) => {
                Self::Interrupted { status: Status::after(thrown).name().into(), why: results::summary(thrown) }
            }
            Err(thrown) => Self::Threw { class: thrown.0.class.name.to_string(), message: thrown.message() },
        })
    }

    pub fn result(self) -> Result {
        match self {
            Self::Returned(kept) => Ok(kept.value()),
            Self::Aborted(message) => Err(results::abort(message)),
            Self::Fault(message) => Err(exception_marks::mark_fault(results::abort(message))),
            Self::Interrupted { status, why } => {
                Err(results::interruption(Status::of(&status.into()), "jenkins.model.CauseOfInterruption", &why))
            }
            Self::Threw { class, message } => Err(Thrown::new(&class, message)),
        }
    }
}

impl StoredValue {
    fn of(value: &Value, depth: usize, room: &mut usize) -> Option<Self> {
        if depth >= MAX_RESULT_DEPTH {
            return None;
        }
        *room = room.checked_sub(8 + value.as_str().map_or(0, str::len))?;
        let mut inner = |value: &Value| Self::of(value, depth + 1, room);
        Some(match value {
            Value::Null => Self::Null,
            Value::Bool(flag) => Self::Bool(*flag),
            Value::Int(number) => Self::Int(*number),
            Value::Long(number) => Self::Long(*number),
            Value::Double(number) if number.is_finite() => Self::Double(*number),
            Value::Str(_) | Value::GStr(_) => Self::Text(value.as_str()?.into()),
            Value::List(_) => Self::List(value.elements().iter().map(inner).collect::<Option<_>>()?),
            Value::Map(map) => {
                Self::Map(map.entries().iter().map(|(key, it)| Some((inner(key)?, inner(it)?))).collect::<Option<_>>()?)
            }
            _ => {
                let record = value.downcast::<Record>()?;
                if !RECORD_CLASSES.contains(&value.class_name()) {
                    return None;
                }
                Self::Record(value.class_name().into(), inner(&Value::Map(record.fields.clone()))?.into())
            }
        })
    }

    fn value(self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(flag) => flag.into(),
            Self::Int(number) => Value::Int(number),
            Self::Long(number) => Value::Long(number),
            Self::Double(number) => Value::Double(number),
            Self::Text(text) => text.into(),
            Self::List(items) => Value::list(items.into_iter().map(Self::value)),
            Self::Map(entries) => Value::map(entries.into_iter().map(|(key, it)| (key.value(), it.value()))),
            Self::Record(class, fields) => {
                let class = RECORD_CLASSES.into_iter().find(|known| *known == class).unwrap_or_default();
                Record::value(class, fields.value().as_map().map(|map| map.entries()).unwrap_or_default())
            }
        }
    }
}
