//! Why something ran or did not, and why a variable has its value.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A condition with the value of every part, outermost first. It displays as an indented tree.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reasoning(pub Vec<Subexpression>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subexpression {
    /// How deeply it is nested. The whole condition has depth 0.
    pub depth: usize,
    pub text: String,
    pub value: String,
}

impl fmt::Display for Reasoning {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for part in &self.0 {
            writeln!(f, "{}{} → {}", "  ".repeat(part.depth), part.text, part.value)?;
        }
        Ok(())
    }
}

/// One place that gave a variable a value. Of those with one name, the last wins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Assignment {
    pub name: String,
    pub place: String,
    pub value: String,
}

/// What is kept about a stage, job or step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Explanation {
    Condition(Reasoning),
    Variables(Vec<Assignment>),
}

impl Explanation {
    /// The texts that come from a pipeline's values, and so may be long or hold a secret.
    pub fn values_mut(&mut self) -> Vec<&mut String> {
        match self {
            Self::Condition(Reasoning(parts)) => {
                parts.iter_mut().flat_map(|it| [&mut it.text, &mut it.value]).collect()
            }
            Self::Variables(assignments) => assignments.iter_mut().map(|it| &mut it.value).collect(),
        }
    }
}
