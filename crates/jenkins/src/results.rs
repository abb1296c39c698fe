//! Jenkins's results and exceptions.

use std::sync::{Arc, LazyLock};

use pipewright_groovy::{Class, Result, Thrown, Value};
use pipewright_model::{Outcome, RunResult};

use crate::exception_marks;
use crate::globals::Record;

/// A build's result, as in `hudson.model.Result`. The variants go from best to worst.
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
        match self {
            Self::Success => "SUCCESS",
            Self::Unstable => "UNSTABLE",
            Self::Failure => "FAILURE",
            Self::NotBuilt => "NOT_BUILT",
            Self::Aborted => "ABORTED",
        }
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
        match thrown.0.field("result") {
            Some(result) if thrown.is_halt() || is_interruption(thrown) => Self::of(&result),
            _ => Self::Failure,
        }
    }

    pub fn outcome(self) -> Outcome {
        match self {
            Self::Success => Outcome::Succeeded,
            Self::Unstable => Outcome::Partial,
            Self::Failure => Outcome::Failed,
            Self::NotBuilt | Self::Aborted => Outcome::Canceled,
        }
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

/// Makes the `AbortException` with which a step fails.
pub fn abort(message: impl ToString) -> Thrown {
    thrown(ABORT, message.to_string().into())
}

pub fn is_abort(thrown: &Thrown) -> bool {
    thrown.is_a(ABORT)
}

pub fn interruption(status: Status, cause_class: &'static str, why: &str) -> Thrown {
    let thrown = thrown(INTERRUPTED, Value::Null);
    let cause = Record::value(cause_class, [("shortDescription", why.into()), ("user", "SYSTEM".into())]);
    thrown.0.set_field("result", status.name().into());
    thrown.0.set_field("causes", Value::list([cause]));
    thrown.0.set_field("actualInterruption", true.into());
    exception_marks::set_interruption_reason(&thrown, why);
    thrown
}

pub fn is_interruption(thrown: &Thrown) -> bool {
    thrown.is_a(INTERRUPTED)
}

/// Whether it is an interruption that is still inside the block that it is meant to stop.
pub fn is_actual_interruption(thrown: &Thrown) -> bool {
    is_interruption(thrown) && matches!(thrown.0.field("actualInterruption"), Some(Value::Bool(true)))
}

/// Notes that an interruption has left the block that it was meant to stop.
pub fn end_interruption(thrown: &Thrown) {
    if is_interruption(thrown) {
        thrown.0.set_field("actualInterruption", false.into());
    }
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

/// Describes an exception in one line.
pub fn summary(thrown: &Thrown) -> String {
    if let Some(reason) = exception_marks::interruption_reason(thrown) {
        return reason;
    }
    match thrown.message() {
        Some(message) if is_abort(thrown) => message,
        _ => thrown.to_string(),
    }
}

/// Describes an exception with the script's stack. The middle of a long stack is left out.
pub fn report(thrown: &Thrown) -> String {
    const MAX_FRAMES: usize = 16;
    let mut frames: Vec<String> = thrown.stack().iter().map(|frame| format!("\n  {frame}")).collect();
    frames.dedup();
    if frames.len() > MAX_FRAMES {
        frames.splice(MAX_FRAMES / 2..frames.len() - MAX_FRAMES / 2, ["\n  …".into()]);
    }
    summary(thrown) + &frames.concat()
}
