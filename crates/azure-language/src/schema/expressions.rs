//! Conditions and `$[ ]` values, which are parsed here and evaluated when the pipeline runs.

use std::sync::Arc;

use pipewright_source::Diagnostic;

use super::{Reader, field};
use crate::expression::{self, Expression, Function};
use crate::{Condition, Node, RuntimeValue, Text, narrow};

/// The contexts that the conditions and `$[ ]` of stages and jobs can read.
const RUNTIME_NAMES: [&str; 5] = ["variables", "dependencies", "stageDependencies", "pipeline", "resources"];

/// The contexts that a step's condition can read.
const STEP_NAMES: [&str; 1] = ["variables"];

impl Reader<'_> {
    pub(super) fn dynamic(&mut self, node: &Node) -> Option<RuntimeValue> {
        let text = self.text(node)?;
        let expression = inside_brackets(&text).and_then(|source| self.runtime_expression(source, &text)).map(Arc::new);
        Some(RuntimeValue { text, expression })
    }

    /// Reads a job's setting. It is validated with `check`, unless it starts with `$` and so is known only at run time.
    pub(super) fn setting<T>(
        &mut self,
        node: &Node,
        key: &str,
        check: fn(&mut Self, &Node, &str) -> Option<T>,
    ) -> Option<RuntimeValue> {
        let setting = self.dynamic(field(node, key)?)?;
        if !setting.text.trim().starts_with('$') {
            check(self, node, key)?;
        }
        Some(setting)
    }

    /// Reads the condition of a stage or job.
    pub(super) fn condition(&mut self, owner: &Node) -> Option<Condition> {
        self.condition_with(owner, Self::runtime_expression)
    }

    pub(super) fn step_condition(&mut self, step: &Node) -> Option<Condition> {
        self.condition_with(step, Self::step_expression)
    }

    fn condition_with(
        &mut self,
        owner: &Node,
        parse: fn(&mut Self, &str, &Text) -> Option<Expression>,
    ) -> Option<Condition> {
        let text = self.text_field(owner, "condition").filter(|text| !text.trim().is_empty())?;
        let expression = parse(self, inside_brackets(&text).unwrap_or(&text), &text)?;
        if expression.find_call(|function| function == Function::Counter).is_some() {
            self.report(Diagnostic::error("`counter()` can only define a variable").at(&text.span));
        }
        Some(Condition { text, expression })
    }

    /// Parses `source`, which is all or part of `text`.
    fn expression(&mut self, source: &str, text: &Text) -> Option<Expression> {
        match expression::parse(source) {
            Ok(expression) => Some(expression),
            Err(error) => {
                self.report(error.at(&text.span));
                None
            }
        }
    }

    fn runtime_expression(&mut self, source: &str, text: &Text) -> Option<Expression> {
        let expression = self.expression(source, text)?;
        let Some(name) = expression.unknown_name(&RUNTIME_NAMES) else { return Some(expression) };
        let error = Diagnostic::error(format!("`{name}` is not known when the pipeline runs"));
        self.report(explain_name(error, name, text, &RUNTIME_NAMES));
        None
    }

    /// An unknown name in a step's condition is only a warning, because it fails nothing until the step is reached.
    fn step_expression(&mut self, source: &str, text: &Text) -> Option<Expression> {
        let expression = self.expression(source, text)?;
        if let Some(name) = expression.unknown_name(&STEP_NAMES) {
            let message = format!("a step's condition cannot read `{name}`, so the step fails when it is reached");
            self.report(explain_name(Diagnostic::warning("step-condition", message), name, text, &STEP_NAMES));
        }
        Some(expression)
    }
}

/// Returns what is inside the brackets, if the whole text is one `$[ ]`.
fn inside_brackets(text: &str) -> Option<&str> {
    text.trim().strip_prefix("$[")?.strip_suffix(']')
}

/// Points a diagnostic at the unknown `name` in `text`, and says which names are known there.
fn explain_name(diagnostic: Diagnostic, name: &str, text: &Text, known: &[&str]) -> Diagnostic {
    let help = if name.eq_ignore_ascii_case("parameters") {
        "parameters exist only while templates expand: write `${{ parameters.NAME }}`".into()
    } else {
        format!("it can read {}; text goes in single quotes", known.join(", "))
    };
    diagnostic.at(&narrow(&text.span, name)).help(help).suggest(name, known.iter().copied())
}
