//! The conditions of steps.

use pipewright_azure_language::expression::{Context, EvaluationError, Status, index};
use pipewright_azure_language::{Condition, Value};
use pipewright_model::{Outcome, Reasoning};

use super::{Decision, all_variables, evaluate, is_success, outlives_cancel, reads_secret, result_name};
use crate::variables::Expanded;
use crate::{predefined, why};

/// What a step's condition sees.
#[derive(Clone, Copy)]
pub struct StepContext<'a> {
    pub variables: &'a Expanded<'a>,
    /// The job's result so far.
    pub status: Outcome,
    /// Whether an undefined variable counts as unknown. In a plan, an earlier step might yet set it.
    pub may_be_set: bool,
}

impl StepContext<'_> {
    pub fn decide(&self, condition: Option<&Condition>) -> Decision {
        let canceled = self.status == Outcome::Canceled;
        evaluate(condition, self, || if canceled { "the job was canceled" } else { "an earlier step failed" }.into())
    }

    /// The step's condition, with the value of every part.
    pub fn explain(&self, condition: Option<&Condition>) -> Reasoning {
        why::explain(condition, self, &|lookup, _| reads_secret(lookup, self, self.variables))
    }

    pub fn outlives_cancel(&self, condition: Option<&Condition>) -> bool {
        outlives_cancel(condition, &Self { status: Outcome::Canceled, ..*self })
    }
}

impl Context for StepContext<'_> {
    fn lookup(&self, name: &str) -> Result<Value, EvaluationError> {
        if !name.eq_ignore_ascii_case("variables") {
            return Err(EvaluationError::UnknownName(name.into()));
        }
        Ok(all_variables(self.variables))
    }

    fn member(&self, name: &str, key: &Value) -> Result<Value, EvaluationError> {
        let variable = match key.text() {
            Some(variable) if name.eq_ignore_ascii_case("variables") => variable,
            _ => return Ok(index(&self.lookup(name)?, key)),
        };
        if variable.eq_ignore_ascii_case("Agent.JobStatus") {
            return Ok(result_name(self.status).into());
        }
        let unset = if self.may_be_set && !predefined::is_reserved(&variable) { Value::Unknown } else { Value::Null };
        Ok(self.variables.value(&variable).unwrap_or(unset))
    }

    fn status(&self, status: Status, names: &[String]) -> Result<Value, EvaluationError> {
        if !names.is_empty() {
            return Err(EvaluationError::StatusArguments);
        }
        Ok(Value::Boolean(match status {
            Status::Always => true,
            Status::Canceled => self.status == Outcome::Canceled,
            Status::Failed => self.status == Outcome::Failed,
            Status::Succeeded => is_success(self.status),
            Status::SucceededOrFailed => self.status != Outcome::Canceled,
        }))
    }
}
