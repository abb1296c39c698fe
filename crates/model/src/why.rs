//! Why something ran or did not, and why a variable has its value.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A longer text or value is cut.
const MAX_CHARACTERS: usize = 300;

fn brief(text: &str) -> String {
    text.char_indices().nth(MAX_CHARACTERS).map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// A condition with the value of every part, outermost first. It displays as an indented tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasoning(pub Vec<Part>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    /// How many parts it lies within.
    pub depth: usize,
    pub text: String,
    pub value: String,
}

impl fmt::Display for Reasoning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = |it: &Part| writeln!(f, "{}{} → {}", "  ".repeat(it.depth), brief(&it.text), brief(&it.value));
        self.0.iter().try_for_each(line)
    }
}

/// One place that gave a variable a value. Of those with one name, the last wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub name: String,
    pub place: String,
    pub value: String,
}

impl Assignment {
    /// `value` is already masked: once it is cut, a secret in it could not be found.
    pub fn new(name: &str, place: String, value: &str) -> Self {
        Self { name: name.into(), place, value: brief(value) }
    }
}

/// What is kept about a stage, job or step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Explanation {
    Condition(Reasoning),
    Variables(Vec<Assignment>),
}
