//! Conditions and variables, laid out for people. None of this needs a run.

use pipewright_azure_language::expression::{Context, Expression, Function, Status};
use pipewright_azure_language::{Condition, Value};
use pipewright_model::{Assignment, Reasoning, Subexpression};

use crate::variables::{Content, Source, Variable};

const MAX_PARTS: usize = 200;
const HIDDEN: &str = "***";

/// Whether what a lookup gave is a secret.
type IsSecret<'a> = &'a dyn Fn(&Expression, &Value) -> bool;

/// The value of `condition`, or of the default one, and of every part of it that is not a literal.
pub fn explain(condition: Option<&Condition>, context: &dyn Context, is_secret: IsSecret<'_>) -> Reasoning {
    let default = Expression::Call(Function::Status(Status::Succeeded), Vec::new());
    let mut parts = Vec::new();
    add(condition.map_or(&default, |condition| &condition.expression), 0, context, is_secret, &mut parts);
    Reasoning(parts)
}

/// Adds `part` and its operands to `parts`. Returns whether its value comes from a secret, and is therefore hidden.
/// A boolean is always shown.
fn add(
    part: &Expression,
    depth: usize,
    context: &dyn Context,
    is_secret: IsSecret<'_>,
    parts: &mut Vec<Subexpression>,
) -> bool {
    let at = parts.len();
    match part {
        Expression::Literal(_) if depth > 0 => return false,
        _ if at >= MAX_PARTS => return true,
        _ => parts.push(Subexpression { depth, text: written(part), value: String::new() }),
    }
    let inner = match part {
        Expression::Call(_, arguments) => &arguments[..],
        Expression::Index(_, key) => std::slice::from_ref(&**key),
        _ => &[],
    };
    let mut secret = false;
    for operand in inner {
        secret |= add(operand, depth + 1, context, is_secret, parts);
    }
    // Evaluating a counter advances it, and the condition itself may never have reached this part.
    if part.find_call(|function| function == Function::Counter).is_some() {
        parts[at].value = "(not shown: it uses a counter)".into();
        return secret;
    }
    parts[at].value = match part.evaluate(context) {
        Ok(Value::Boolean(holds)) => {
            secret = false;
            holds.to_string()
        }
        Ok(value) => {
            secret |= is_secret(part, &value);
            if secret { HIDDEN.into() } else { shown(&value) }
        }
        Err(_) if secret => "an error".into(),
        Err(error) => format!("an error: {error}"),
    };
    secret
}

fn shown(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Unknown => "only a run can tell".into(),
        Value::Boolean(flag) => flag.to_string(),
        Value::String(text) => format!("'{text}'"),
        Value::Array(_) => "a list".into(),
        other => other.text().map_or_else(|| "a mapping".into(), Into::into),
    }
}

fn written(expression: &Expression) -> String {
    let is_plain =
        |key: &&str| key.starts_with(char::is_alphabetic) && key.chars().all(|c| c.is_alphanumeric() || c == '_');
    match expression {
        Expression::Literal(value) => shown(value),
        Expression::Name(name) => name.to_string(),
        Expression::Wildcard(base) => format!("{}.*", written(base)),
        Expression::Index(base, key) => {
            let name = if let Expression::Literal(key) = &**key { key.as_str().filter(is_plain) } else { None };
            written(base) + &name.map_or_else(|| format!("[{}]", written(key)), |name| format!(".{name}"))
        }
        Expression::Call(function, arguments) => {
            format!("{}({})", function.name(), arguments.iter().map(written).collect::<Vec<_>>().join(", "))
        }
    }
}

/// The name of the variable that `lookup` reads, if it reads one.
pub(crate) fn variable_read(lookup: &Expression, context: &dyn Context) -> Option<String> {
    let Expression::Index(base, key) = lookup else { return None };
    let is_variable = matches!(&**base, Expression::Name(name) if name.eq_ignore_ascii_case("variables"));
    let key = key.evaluate(context).ok()?;
    if !is_variable {
        return None;
    }
    Some(key.text()?.into())
}

pub(crate) fn assignment(variable: &Variable) -> Assignment {
    let place = match &variable.source {
        Source::Predefined => "predefined".into(),
        Source::Settings => "a flag or pipewright.toml".into(),
        Source::Group(name) => format!("the group {name}"),
        Source::Yaml(location) => location.to_string(),
        Source::Matrix(location) => format!("the matrix at {location}"),
        Source::Step(location) => format!("the step at {location}"),
    };
    let value = match &variable.content {
        Content::Unknown => "(only a run can tell)".into(),
        Content::MissingSecret => "(a secret that has no value here)".into(),
        Content::Text(_) if variable.secret => HIDDEN.into(),
        Content::Text(text) => text.to_string(),
    };
    Assignment { name: variable.name.to_string(), place, value }
}
