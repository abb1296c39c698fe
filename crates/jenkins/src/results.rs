//! Jenkins's results and exceptions.

use std::sync::{Arc, LazyLock};

use pipewright_groovy::{Class, Result, Thrown, Value};
use pipewright_model::{Outcome, RunResult};

use crate::globals::Record;

/// From best to worst.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Status {
    #[default]
    Success,
    Unstable,
    Failure,
    NotBuilt,
    Aborted,
}

impl Status {
    pub fn name(self) -> &'static str {
        ["SUCCESS", "UNSTABLE", "FAILURE", "NOT_BUILT", "ABORTED"][self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Success, Self::Unstable, Self::Failure, Self::NotBuilt, Self::Aborted];
        all.into_iter().find(|status| status.name().eq_ignore_ascii_case(name))
    }

    /// As in Jenkins, a name that is not a result means failure.
    pub fn of(value: &Value) -> Self {
        value.as_str().and_then(Self::named).unwrap_or(Self::Failure)
    }

    /// What an exception does to a build that it ends.
    pub fn after(thrown: &Thrown) -> Self {
        thrown
            .0
            .field("result")
            .filter(|_| thrown.is_halt() || is_interruption(thrown))
            .map_or(Self::Failure, |it| Self::of(&it))
    }

    pub fn outcome(self) -> Outcome {
        [Outcome::Succeeded, Outcome::Partial, Outcome::Failed, Outcome::Canceled, Outcome::Canceled][self as usize]
    }
}

impl From<RunResult> for Status {
    fn from(result: RunResult) -> Self {
        match result {
            RunResult::Succeeded => Self::Success,
            RunResult::Partial => Self::Unstable,
            RunResult::Failed => Self::Failure,
            RunResult::Incomplete => Self::NotBuilt,
            RunResult::Canceled => Self::Aborted,
        }
    }
}

const ABORT: &str = "hudson.AbortException";
const INTERRUPTED: &str = "org.jenkinsci.plugins.workflow.steps.FlowInterruptedException";
pub const RESULT: &str = "hudson.model.Result";
pub const STAGE_UTILS: &str = "org.jenkinsci.plugins.pipeline.modeldefinition.Utils";

/// One of Jenkins's classes that exists here.
pub fn class(name: &str) -> Option<Arc<Class>> {
    static CLASSES: LazyLock<[Arc<Class>; 4]> = LazyLock::new(|| {
        [(ABORT, "IOException"), (INTERRUPTED, "InterruptedException"), (RESULT, "Object"), (STAGE_UTILS, "Object")]
            .map(|(name, parent)| Class::new(name, Class::java(parent).into_iter().collect()))
    });
    CLASSES.iter().find(|class| &*class.name == name).cloned()
}

fn thrown(name: &str, message: Value) -> Thrown {
    class(name).map_or_else(|| Thrown::halt(name), |class| Thrown::of(class, message))
}

/// The way in which a step fails.
pub fn abort(message: impl ToString) -> Thrown {
    thrown(ABORT, message.to_string().into())
}

pub fn is_abort(thrown: &Thrown) -> bool {
    thrown.is_a(ABORT)
}

pub fn interruption(status: Status, cause_class: &'static str, why: &str) -> Thrown {
    let thrown = thrown(INTERRUPTED, Value::Null);
    let cause = Record::value(cause_class, [("shortDescription", why.into()), ("user", "SYSTEM".into())]);
    [
        ("result", status.name().into()),
        ("causes", Value::list([cause])),
        ("actualInterruption", true.into()),
        (" why", why.into()),
    ]
    .into_iter()
    .for_each(|(name, value)| thrown.0.set_field(name, value));
    thrown
}

pub fn is_interruption(thrown: &Thrown) -> bool {
    thrown.is_a(INTERRUPTED)
}

/// Ends the branch with no blame on the pipeline, so nothing catches it.
pub fn unavailable(reason: impl Into<String>) -> Thrown {
    let thrown = Thrown::halt(reason.into());
    thrown.0.set_field("result", Status::Success.name().into());
    thrown
}

pub fn is_unavailable(thrown: &Thrown) -> bool {
    thrown.is_halt() && Status::after(thrown) == Status::Success
}

pub fn outcome_of<T>(result: &Result<T>) -> Outcome {
    match result {
        Ok(_) => Outcome::Succeeded,
        Err(thrown) if is_unavailable(thrown) => Outcome::Unavailable,
        Err(thrown) => Status::after(thrown).outcome(),
    }
}

/// In one line.
pub fn summary(thrown: &Thrown) -> String {
    let why = thrown.0.field(" why").and_then(|why| why.as_str().map(String::from));
    why.or_else(|| thrown.message().filter(|_| is_abort(thrown))).unwrap_or_else(|| thrown.to_string())
}

/// With the script's stack, of which the middle is left out if it is long.
pub fn report(thrown: &Thrown) -> String {
    const MAX_FRAMES: usize = 16;
    let mut frames: Vec<String> = thrown.stack().iter().map(|frame| format!("\n  {frame}")).collect();
    frames.dedup();
    if frames.len() > MAX_FRAMES {
        frames.splice(MAX_FRAMES / 2..frames.len() - MAX_FRAMES / 2, ["\n  …".into()]);
    }
    summary(thrown) + &frames.concat()
}
