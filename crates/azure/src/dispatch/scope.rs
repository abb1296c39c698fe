//! What a stage or job sees when it is dispatched: its variables, and how those before it ended.

use std::sync::OnceLock;

use pipewright_azure_language::expression::EvaluationError;
use pipewright_azure_language::{self as language, RuntimeValue, Stage, Unit, Value};

use super::conditions::UnitContext;
use super::graph::ancestors;
use super::{Dispatcher, Ended};
use crate::variables::{Content, Source, Variable, Variables};

pub(super) struct Scope<'a> {
    pub dispatcher: &'a Dispatcher<'a>,
    pub stage: Option<(usize, &'a Stage)>,
    pub job: Option<(usize, &'a Unit)>,
    /// Every stage that this one depends on, however indirectly.
    pub earlier_stages: Vec<(&'a Stage, &'a Ended)>,
    pub earlier_jobs: Vec<(&'a Unit, &'a Ended)>,
    /// The keys of the legs that it waits for directly.
    pub waits_for: Vec<String>,
}

/// The variables that a scope sees.
pub(super) struct ScopeVariables {
    pub variables: Variables,
    /// The message for the first `$[ ]` that could not be evaluated. Its variable is not set.
    pub error: Option<String>,
}

/// The value of a `$[ ]`.
struct Computed {
    content: Content,
    /// Whether it was made from a secret.
    secret: bool,
}

impl<'a> Scope<'a> {
    pub fn of_pipeline(dispatcher: &'a Dispatcher<'a>) -> Self {
        Self { dispatcher, stage: None, job: None, earlier_stages: vec![], earlier_jobs: vec![], waits_for: vec![] }
    }

    pub fn of_stage(dispatcher: &'a Dispatcher<'a>, index: usize) -> Self {
        let stages = &dispatcher.prepared.pipeline.stages;
        let earlier = ancestors(index, stages.len(), |position| &stages[position].unit).into_iter();
        Self {
            stage: Some((index, &stages[index])),
            earlier_stages: earlier
                .filter_map(|position| Some((&stages[position], dispatcher.stages[position].get()?)))
                .collect(),
            ..Self::of_pipeline(dispatcher)
        }
    }

    pub fn of_job(dispatcher: &'a Dispatcher<'a>, stage: usize, index: usize, ended: &'a [OnceLock<Ended>]) -> Self {
        let Stage { unit: stage_unit, jobs, .. } = &dispatcher.prepared.pipeline.stages[stage];
        let unit = &jobs[index].unit;
        let earlier = ancestors(index, jobs.len(), |position| &jobs[position].unit).into_iter();
        // A job that depends on no other job waits for what its stage depends on.
        let direct: Vec<&Ended> = if unit.depends_on.is_empty() {
            stage_unit.depends_on.iter().filter_map(|position| dispatcher.stages[*position].get()).collect()
        } else {
            unit.depends_on.iter().filter_map(|position| ended[*position].get()).collect()
        };
        Self {
            job: Some((index, unit)),
            earlier_jobs: earlier.filter_map(|position| Some((&jobs[position].unit, ended[position].get()?))).collect(),
            waits_for: direct.iter().flat_map(|it| it.keys.iter().cloned()).collect(),
            ..Self::of_stage(dispatcher, stage)
        }
    }

    /// The innermost of the job and the stage.
    pub fn unit(&self) -> Option<&'a Unit> {
        self.job.map(|(_, unit)| unit).or(self.stage.map(|(_, stage)| &stage.unit))
    }

    /// Sets the variables of the pipeline, the stage, the job and `leg`, in that order, so that the innermost wins.
    pub fn variables(&self, leg: &[(Variable, Option<&RuntimeValue>)]) -> ScopeVariables {
        let mut variables = self.dispatcher.base.lock().clone();
        let levels = [("Stage", self.stage.map(|(_, stage)| &stage.unit)), ("Phase", self.job.map(|(_, unit)| unit))];
        let mut written = vec![&self.dispatcher.prepared.pipeline.variables];
        for (level, unit) in levels.into_iter().filter_map(|(level, unit)| Some((level, unit?))) {
            variables.predefine(&format!("System.{level}Name"), unit.name.as_str());
            variables
                .predefine(&format!("System.{level}DisplayName"), unit.display_name.as_deref().unwrap_or(&unit.name));
            variables.predefine(&format!("System.{level}Attempt"), "1");
            written.push(&unit.variables);
        }
        let mut entries = Vec::new();
        for variable in written.into_iter().flatten() {
            self.add_written(variable, &mut entries);
        }
        entries.extend(leg.iter().cloned());
        // Plain values come first, so that an expression can read one wherever it is written.
        let mut computed: Vec<(Variable, &RuntimeValue)> = Vec::new();
        for (variable, dynamic) in entries {
            match dynamic.filter(|dynamic| dynamic.expression.is_some()) {
                Some(dynamic) => computed.push((variable, dynamic)),
                None => {
                    let overridden = computed.extract_if(.., |(it, _)| it.name.eq_ignore_ascii_case(&variable.name));
                    // An overridden expression is not evaluated. It is set only to appear in the history.
                    for (earlier, _) in overridden {
                        variables.set(earlier);
                    }
                    variables.set(variable);
                }
            }
        }
        let mut first_error = None;
        for (variable, dynamic) in computed {
            match self.compute(dynamic, &variables) {
                Ok(Computed { content, secret }) => variables.set(Variable { content, secret, ..variable }),
                Err(error) => {
                    first_error.get_or_insert(format!("the variable `{}` has no value: {error}", variable.name));
                }
            }
        }
        ScopeVariables { variables, error: first_error }
    }

    fn add_written(&self, written: &'a language::Variable, entries: &mut Vec<(Variable, Option<&'a RuntimeValue>)>) {
        match written {
            language::Variable::Value { name, value, read_only } => {
                let variable = Variable::new(name, value.text.value.clone(), Source::Yaml(name.span.location()));
                entries.push((Variable { read_only: *read_only, ..variable }, Some(value)));
            }
            language::Variable::Group(name) => {
                let Some(group) = self.dispatcher.prepared.request.settings.group(name) else { return };
                let source = || Source::Group(name.to_string());
                let plain = group.vars.iter().map(|(name, value)| Variable::new(name, &**value, source()));
                let secrets =
                    group.secrets.iter().map(|(name, secret)| Variable::secret(name, secret.value(), source()));
                entries.extend(plain.chain(secrets).map(|variable| (variable, None)));
            }
        }
    }

    /// Evaluates a `$[ ]`. Any other text is returned as it is.
    fn compute(&self, dynamic: &RuntimeValue, variables: &Variables) -> Result<Computed, EvaluationError> {
        let Some(expression) = &dynamic.expression else {
            return Ok(Computed { content: Content::Text(dynamic.text.value.clone()), secret: false });
        };
        let context = UnitContext::new(self, variables, false);
        let content = match expression.evaluate(&context)? {
            Value::Unknown => Content::Unknown,
            value => Content::Text(value.text().ok_or(EvaluationError::NotText("a list or a mapping".into()))?.into()),
        };
        let secret =
            context.read_secret.get() || matches!(&content, Content::Text(text) if context.is_secret_output(text));
        Ok(Computed { content, secret })
    }

    /// Resolves a setting's `$[ ]` and its macros. Returns `None` if only a run can tell the value.
    pub fn resolve(&self, dynamic: &RuntimeValue, variables: &Variables) -> Result<Option<String>, String> {
        let no_value = |error: &dyn std::error::Error| format!("`{}` has no value: {error}", dynamic.text.trim());
        let computed = self.compute(dynamic, variables).map_err(|error| no_value(&error))?;
        let Content::Text(text) = computed.content else {
            return Ok(None);
        };
        let expansion = variables.expanded().expand(&text).map_err(|error| no_value(&error))?;
        Ok((!expansion.unknown).then(|| expansion.text.trim().into()))
    }

    /// Resolves and parses a number or a flag. Returns `None` if it is absent, empty or unknown.
    pub fn setting<T>(
        &self,
        dynamic: Option<&RuntimeValue>,
        variables: &Variables,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, String> {
        let Some(dynamic) = dynamic else { return Ok(None) };
        let Some(text) = self.resolve(dynamic, variables)?.filter(|text| !text.is_empty()) else { return Ok(None) };
        parse(&text)
            .map(Some)
            .ok_or_else(|| format!("`{text}` does not suit the setting at {}", dynamic.text.span.location()))
    }
}
