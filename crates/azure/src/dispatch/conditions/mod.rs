//! Whether a stage, job or step starts. `unit_context` and `step_context` hold what the expressions of each can read.

mod step_context;
mod unit_context;

use pipewright_azure_language::expression::{Context, Expression, Function, Status};
use pipewright_azure_language::{Condition, Value};
use pipewright_model::{Outcome, Prediction};

pub use step_context::StepContext;
pub(super) use unit_context::UnitContext;

use crate::variables::Expanded;
use crate::why;

/// Whether a stage, job or step starts. Every variant but `Run` holds the reason that the user is shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Decision {
    Run,
    Skip(String),
    Omit(String),
    Unavailable(String),
    Cancel(String),
    /// An expression or a setting could not be evaluated, so it fails without starting.
    Error(String),
    /// Only a run can tell.
    Depend(String),
}

impl Decision {
    /// Returns the outcome of something that does not start, or `None` if it may start.
    pub fn outcome(&self) -> Option<Outcome> {
        match self {
            Self::Run | Self::Depend(_) => None,
            Self::Skip(_) => Some(Outcome::Skipped),
            Self::Omit(_) => Some(Outcome::Omitted),
            Self::Unavailable(_) => Some(Outcome::Unavailable),
            Self::Cancel(_) => Some(Outcome::Canceled),
            Self::Error(_) => Some(Outcome::Failed),
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Run => None,
            Self::Skip(why) | Self::Omit(why) | Self::Unavailable(why) | Self::Cancel(why) => Some(why),
            Self::Error(why) | Self::Depend(why) => Some(why),
        }
    }

    pub fn prediction(&self) -> Prediction {
        match self.clone() {
            Self::Run | Self::Unavailable(_) => Prediction::Run,
            Self::Skip(why) | Self::Cancel(why) => Prediction::Skip(why),
            Self::Error(why) => Prediction::Skip(format!("it fails: {why}")),
            Self::Omit(why) => Prediction::Omit(why),
            Self::Depend(why) => Prediction::Depend(why),
        }
    }
}

/// Evaluates a condition, or `succeeded()` if there is none. `default_reason` says why that default is false.
fn evaluate(condition: Option<&Condition>, context: &dyn Context, default_reason: impl FnOnce() -> String) -> Decision {
    let default = Expression::Call(Function::Status(Status::Succeeded), Vec::new());
    let text = || condition.map_or("succeeded()".into(), |it| it.text.split_whitespace().collect::<Vec<_>>().join(" "));
    let expression = condition.map_or(&default, |condition| &condition.expression);
    match expression.evaluate(context).map(|value| value.truth()) {
        Ok(Some(true)) => Decision::Run,
        Ok(Some(false)) if condition.is_none() => Decision::Skip(default_reason()),
        Ok(Some(false)) => Decision::Skip(format!("the condition `{}` is false", text())),
        Ok(None) => Decision::Depend(format!("if `{}`", text())),
        Err(error) => Decision::Error(format!("the condition `{}` cannot be evaluated: {error}", text())),
    }
}

/// Whether what is running goes on after a cancel: its condition asks about the status, and still holds.
fn outlives_cancel(condition: Option<&Condition>, canceled: &dyn Context) -> bool {
    condition.is_some_and(|it| it.expression.find_call(Function::is_status).is_some())
        && evaluate(condition, canceled, String::new) == Decision::Run
}

/// Azure's word for a result. What was left out or could not run here does not count against those after it.
pub fn result_name(outcome: Outcome) -> &'static str {
    match outcome {
        Outcome::Succeeded | Outcome::Omitted | Outcome::Recorded | Outcome::Unavailable => "Succeeded",
        Outcome::Partial => "SucceededWithIssues",
        Outcome::Failed => "Failed",
        Outcome::Canceled => "Canceled",
        Outcome::Skipped => "Skipped",
    }
}

fn is_success(outcome: Outcome) -> bool {
    result_name(outcome).starts_with("Succeeded")
}

fn reads_secret(lookup: &Expression, context: &dyn Context, variables: &Expanded<'_>) -> bool {
    why::variable_read(lookup, context).and_then(|name| variables.get(&name)).is_some_and(|it| it.secret)
}

fn all_variables(variables: &Expanded<'_>) -> Value {
    Value::record(
        variables.iter().filter(|(_, it)| !it.secret).map(|(variable, it)| (&*variable.name, Value::String(it.text))),
    )
}
