//! The conditions and `$[ ]` of stages and jobs.

use std::cell::Cell;

use pipewright_azure_language::expression::{Context, EvaluationError, Expression, Status, index};
use pipewright_azure_language::{Unit, Value};
use pipewright_engine::Run;
use pipewright_model::{Outcome, Reasoning};

use super::{Decision, all_variables, evaluate, is_success, outlives_cancel, reads_secret, result_name};
use crate::dispatch::Ended;
use crate::dispatch::scope::Scope;
use crate::variables::{Content, Expanded, Variables};
use crate::{predefined, why};

impl<'a> Scope<'a> {
    /// Returns the dependencies that the status functions look at: jobs for a job, and stages for a stage.
    fn earlier(&self) -> Vec<(&'a Unit, &'a Ended)> {
        let stages = self.earlier_stages.iter().map(|(stage, ended)| (&stage.unit, *ended));
        if self.job.is_some() { self.earlier_jobs.clone() } else { stages.collect() }
    }

    pub fn decide(&self, variables: &Variables) -> Decision {
        let canceled = self.dispatcher.run.is_some_and(|run| run.cancel().is_canceled());
        let earlier = self.earlier();
        let condition = self.unit().and_then(|unit| unit.condition.as_ref());
        let skip_reason = || {
            let unsuccessful =
                earlier.iter().filter(|(_, it)| !is_success(it.outcome)).min_by_key(|(_, it)| !it.outcome.ran());
            unsuccessful.map_or_else(String::new, |(unit, ended)| match ended.outcome {
                Outcome::Failed => format!("`{}` failed", unit.name),
                outcome => format!("`{}` was {outcome}", unit.name),
            })
        };
        let unavailable = earlier.iter().find(|(_, ended)| ended.outcome == Outcome::Unavailable);
        match (evaluate(condition, &UnitContext::new(self, variables, canceled), skip_reason), unavailable) {
            (Decision::Skip(_), _) if canceled => Decision::Cancel("the run was canceled".into()),
            (Decision::Run | Decision::Depend(_), Some((unit, _))) => {
                Decision::Unavailable(format!("it needs `{}`, which could not run here", unit.name))
            }
            (Decision::Depend(_), None) if self.dispatcher.run.is_some() => {
                Decision::Unavailable("its condition reads an output of a job that could not run here".into())
            }
            (decision, _) => decision,
        }
    }

    /// The condition of the job or the stage, with the value of every part.
    pub fn explain(&self, variables: &Variables) -> Reasoning {
        let canceled = self.dispatcher.run.is_some_and(|run| run.cancel().is_canceled());
        let context = UnitContext::new(self, variables, canceled);
        let is_secret = |lookup: &Expression, value: &Value| {
            reads_secret(lookup, &context, &context.variables)
                || value.as_str().is_some_and(|text| context.is_secret_output(text))
        };
        why::explain(self.unit().and_then(|unit| unit.condition.as_ref()), &context, &is_secret)
    }

    pub fn outlives_cancel(&self, variables: &Variables) -> bool {
        outlives_cancel(self.unit().and_then(|unit| unit.condition.as_ref()), &UnitContext::new(self, variables, true))
    }
}

/// What the conditions and `$[ ]` of a stage or job see.
pub(in crate::dispatch) struct UnitContext<'a> {
    scope: &'a Scope<'a>,
    variables: Expanded<'a>,
    canceled: bool,
    pub read_secret: Cell<bool>,
}

impl<'a> UnitContext<'a> {
    pub fn new(scope: &'a Scope<'a>, variables: &'a Variables, canceled: bool) -> Self {
        Self { scope, variables: variables.expanded(), canceled, read_secret: false.into() }
    }

    fn dependency(&self, ended: &Ended) -> Value {
        let result = match ended {
            Ended { uncertain: true, .. } => Value::Unknown,
            Ended { abandoned: true, .. } => "Abandoned".into(),
            Ended { outcome, .. } => result_name(*outcome).into(),
        };
        let outputs = ended.outputs.as_ref().map_or(Value::Unknown, |outputs| {
            Value::record(outputs.iter().map(|(name, variable)| match &variable.content {
                Content::Text(text) => (name, Value::String(text.clone())),
                _ => (name, Value::Unknown),
            }))
        });
        Value::record([("result", result), ("outputs", outputs)])
    }

    /// Whether `value` contains a secret output of a dependency. A variable made from one must be secret too.
    pub fn is_secret_output(&self, value: &str) -> bool {
        let stages = self.scope.earlier_stages.iter().map(|(_, ended)| *ended);
        let ended = stages.chain(self.scope.earlier_jobs.iter().map(|(_, ended)| *ended));
        let mut secrets =
            ended.flat_map(|ended| ended.outputs.iter().flatten()).filter(|(_, variable)| variable.secret);
        secrets.any(|(_, it)| matches!(&it.content, Content::Text(text) if !text.is_empty() && value.contains(&**text)))
    }

    fn dependencies(&self, wanted: impl Fn(&str) -> bool) -> Value {
        let earlier = self.scope.earlier().into_iter().filter(|(unit, _)| wanted(&unit.name));
        Value::record(earlier.map(|(unit, ended)| (&unit.name, self.dependency(ended))))
    }

    fn stage_dependencies(&self, wanted: impl Fn(&str) -> bool) -> Value {
        if self.scope.job.is_none() {
            return self.dependencies(wanted);
        }
        let earlier = self.scope.earlier_stages.iter().filter(|(stage, _)| wanted(&stage.unit.name));
        Value::record(earlier.map(|(stage, ended)| {
            let jobs = stage.jobs.iter().zip(&ended.jobs).map(|(job, ended)| (&job.unit.name, self.dependency(ended)));
            (&stage.unit.name, Value::record(jobs))
        }))
    }

    fn resources(&self) -> Value {
        let request = self.scope.dispatcher.prepared.request;
        let own = Value::record([
            ("name", request.revision.repository.as_str().into()),
            ("ref", request.revision.reference.as_str().into()),
            ("version", request.revision.commit.as_str().into()),
        ]);
        let others = self.scope.dispatcher.prepared.pipeline.resources.repositories.iter().map(|it| {
            let reference = it.reference.as_deref().map_or(Value::Null, Value::from);
            let fields = [("name", it.name.as_str().into()), ("ref", reference), ("type", it.kind.as_str().into())];
            (&*it.alias, Value::record(fields))
        });
        Value::record([("repositories", Value::record(others.chain([("self", own)])))])
    }
}

impl Context for UnitContext<'_> {
    fn lookup(&self, name: &str) -> Result<Value, EvaluationError> {
        Ok(match name.to_lowercase().as_str() {
            "variables" => all_variables(&self.variables),
            "dependencies" => self.dependencies(|_| true),
            "stagedependencies" => self.stage_dependencies(|_| true),
            "resources" => self.resources(),
            "pipeline" => {
                let time = |run: &Run| predefined::start_time(run.build()).strftime("%F %T+00:00").to_string();
                Value::record([("startTime", self.scope.dispatcher.run.map_or(Value::Unknown, |run| time(run).into()))])
            }
            _ => return Err(EvaluationError::UnknownName(name.into())),
        })
    }

    fn member(&self, name: &str, key: &Value) -> Result<Value, EvaluationError> {
        let Some(text) = key.text() else { return Ok(index(&Value::Null, key)) };
        let wanted = |name: &str| name.eq_ignore_ascii_case(&text);
        Ok(match name.to_lowercase().as_str() {
            "variables" => {
                if self.variables.get(&text).is_some_and(|it| it.secret) {
                    self.read_secret.set(true);
                }
                self.variables.value(&text).unwrap_or(Value::Null)
            }
            "dependencies" => index(&self.dependencies(wanted), key),
            "stagedependencies" => index(&self.stage_dependencies(wanted), key),
            _ => index(&self.lookup(name)?, key),
        })
    }

    fn status(&self, status: Status, names: &[String]) -> Result<Value, EvaluationError> {
        let earlier = self.scope.earlier();
        let find = |name: &String| earlier.iter().find(|(unit, _)| unit.name.eq_ignore_ascii_case(name)).map(|it| it.1);
        let asked: Vec<Option<&Ended>> = if names.is_empty() {
            earlier.iter().map(|it| Some(it.1)).collect()
        } else {
            names.iter().map(find).collect()
        };
        let failed = |ended: &&Ended| ended.outcome == Outcome::Failed && !ended.abandoned;
        let holds = match status {
            Status::Always => return Ok(Value::Boolean(true)),
            Status::Canceled => return Ok(Value::Boolean(self.canceled)),
            _ if self.canceled => false,
            Status::Succeeded => asked.iter().all(|ended| ended.is_some_and(|ended| is_success(ended.outcome))),
            Status::Failed => asked.iter().flatten().any(failed),
            Status::SucceededOrFailed => {
                asked.is_empty() || asked.iter().flatten().any(|ended| failed(ended) || is_success(ended.outcome))
            }
        };
        let uncertain = holds && asked.iter().flatten().any(|ended| ended.uncertain);
        Ok(if uncertain { Value::Unknown } else { Value::Boolean(holds) })
    }

    fn counter(&self, prefix: &str, seed: i64) -> Result<Value, EvaluationError> {
        let Some(run) = self.scope.dispatcher.run else { return Ok(Value::Unknown) };
        let key = run.masker().mask_key(prefix).to_lowercase();
        let mut counters = self.scope.dispatcher.counters.lock();
        let count = match counters.get(key.as_str()) {
            Some(count) => *count,
            None => run.count(&key, seed).map_err(|error| EvaluationError::Counter(error.to_string()))?,
        };
        counters.insert(key.into(), count);
        Ok(Value::Number(count as f64))
    }
}
