//! Warnings about what Azure accepts but the author hardly meant.

mod outputs;
mod retired;
mod scripts;

use std::collections::HashSet;

use pipewright_azure_language::expression::{Expression, Function};
use pipewright_azure_language::{Action, Condition, Origin, Pipeline, Step, Unit, limits};
use pipewright_azure_tasks as tasks;
use pipewright_config::Request;
use pipewright_source::{Diagnostic, Diagnostics, is_typo_of};

pub use scripts::variables_set_by;

pub fn lint(pipeline: &Pipeline, request: Request<'_>, diagnostics: &mut Diagnostics) {
    let mut names = scripts::Names::new(pipeline, request);
    let mut seen = HashSet::new();
    let mut report = |origin: &Origin, found: Vec<Diagnostic>| {
        let room = limits::ERRORS.saturating_sub(diagnostics.len());
        diagnostics.extend(found.into_iter().take(room).map(|warning| origin.explain(warning)));
    };
    for (index, stage) in pipeline.stages.iter().enumerate() {
        report(&stage.unit.origin, [outputs::lint(pipeline, index, None), lint_unit(&stage.unit)].concat());
        for (position, job) in stage.jobs.iter().enumerate() {
            let found = [outputs::lint(pipeline, index, Some(position)), lint_unit(&job.unit), retired::images(job)];
            report(&job.unit.origin, found.concat());
            for (position, step) in job.steps().filter(|step| step.enabled).enumerate() {
                // Nothing can have failed before the first step.
                if position > 0 {
                    report(&step.origin, step.condition.iter().filter_map(drops_succeeded).collect());
                }
                // A template's step is linted once for each set of inputs that it is given.
                let texts: Vec<_> =
                    step.inputs.iter().chain(&step.env).map(|(name, value)| (&**name, &**value)).collect();
                let is_new = seen.insert((step.origin.span.file().name(), step.origin.span.range(), texts));
                if is_new {
                    report(&step.origin, [lint_task(step), names.lint(step)].concat());
                }
            }
        }
    }
}

fn lint_unit(unit: &Unit) -> Vec<Diagnostic> {
    if unit.depends_on.is_empty() {
        return Vec::new();
    }
    unit.condition.iter().filter_map(drops_succeeded).collect()
}

/// Warns of a condition that never asks how earlier work ended, and so loses the default `succeeded()`.
fn drops_succeeded(condition: &Condition) -> Option<Diagnostic> {
    let mut asks_result = condition.expression.find_call(Function::is_status).is_some();
    let mut can_vary = false;
    condition.expression.walk(&mut |part| {
        can_vary |= matches!(part, Expression::Name(_));
        if let Expression::Literal(literal) = part
            && let Some(word) = literal.as_str()
        {
            asks_result |= word.eq_ignore_ascii_case("result") || word.eq_ignore_ascii_case("Agent.JobStatus");
        }
    });
    let warning = Diagnostic::warning("dropped-succeeded", "this condition holds even after an earlier failure");
    let help =
        "a condition replaces `succeeded()`: write `and(succeeded(), …)`, or `always()` in its place if that is meant";
    (can_vary && !asks_result).then(|| warning.at(&condition.text.span).help(help))
}

fn lint_task(step: &Step) -> Vec<Diagnostic> {
    let Action::Task(uses) = &step.action else { return Vec::new() };
    let mut found = Vec::from_iter(retired::task(uses));
    let Some(task) = tasks::find(uses) else {
        let name = uses.split('@').next().unwrap_or_default();
        let is_typo = |known: &&str| is_typo_of(name, known);
        if let Some(known) = tasks::known_tasks().map(|task| task.name).find(is_typo) {
            let warning = Diagnostic::warning("unknown-task", format!("no task `{name}` is known")).at(&uses.span);
            found.push(warning.help(format!("did you mean `{known}`?")));
        }
        return found;
    };
    if step.inputs.is_empty() {
        return found;
    }
    let Some(known) = task.input_names() else { return found };
    for (name, _) in step.inputs.iter().filter(|(name, _)| !known.iter().any(|known| known.eq_ignore_ascii_case(name)))
    {
        let warning =
            Diagnostic::warning("unknown-input", format!("{} has no input `{}`, so it is ignored", &**uses, &**name));
        let warning = warning.at(&name.span).help(format!("its inputs are {}", known.join(", ")));
        found.push(warning.suggest(name, known.iter().copied()));
    }
    found
}
