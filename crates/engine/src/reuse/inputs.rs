//! What a dialect gives a step, as digests that a later run compares with its own.

use std::collections::{BTreeMap, HashMap};

use serde::{Deserialize, Serialize};

use crate::digest;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepInputs {
    /// The step as the pipeline writes it.
    pub(super) definition: u64,
    /// The variables that the step names, with their values.
    pub(super) named: BTreeMap<String, u64>,
    /// All else that it is given, apart from what differs in every run.
    pub(super) context: u64,
}

/// The variables that a step can see.
#[derive(Default)]
pub struct VariableDigests {
    /// By the name that each has in the environment.
    values: HashMap<String, u64>,
    /// The sum of the digests of the lasting variables, which does not depend on their order.
    lasting: u64,
}

impl VariableDigests {
    /// Adds a variable that any step may read unseen. `written` is its value before other variables are filled in.
    pub fn add(&mut self, name: &str, written: &str, value: &str) {
        self.lasting = self.lasting.wrapping_add(digest([name, written]));
        self.add_volatile(name, value);
    }

    /// Adds a variable that differs from run to run, such as the commit or the build's number. It counts only for a step
    /// that names it.
    pub fn add_volatile(&mut self, name: &str, value: &str) {
        self.values.insert(environment_name(name), digest([value]));
    }
}

impl StepInputs {
    /// `definition` is all that the pipeline says of the step, and `context` what else decides how it runs.
    pub fn new(definition: &[&str], context: &[&str], variables: &VariableDigests) -> Self {
        let mut named = BTreeMap::new();
        for name in definition.iter().flat_map(|text| possible_names(text)).map(environment_name) {
            if let Some(value) = variables.values.get(&name) {
                named.insert(name, *value);
            }
        }
        let context = digest(context.iter().copied()).wrapping_add(variables.lasting);
        Self { definition: digest(definition.iter().copied()), named, context }
    }
}

/// The words that may be a variable's name: those in capitals, and those that follow a sign such as `$(` or `['`.
fn possible_names(text: &str) -> Vec<&str> {
    let mut names = Vec::new();
    // Dots and hyphens may belong to a name, as in `$(Build.BuildId)`, or end it, as in `$VERSION.tar`. Both are tried.
    for signs_in_names in ["_", "_.-"] {
        let is_separator = |c: char| !c.is_alphanumeric() && !signs_in_names.contains(c);
        let mut follows_sign = false;
        for piece in text.split_inclusive(is_separator) {
            let word = piece.trim_end_matches(is_separator);
            if !word.is_empty() && (follows_sign || !word.contains(char::is_lowercase)) {
                names.push(word);
            }
            follows_sign = piece.ends_with(['$', '(', '{', '\'', '"', '.', ':', '%']);
        }
    }
    names
}

fn environment_name(name: &str) -> String {
    name.replace(['.', ' '], "_").to_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_volatile_variable_counts_only_where_it_is_named() {
        let inputs = |script, id| {
            let mut variables = VariableDigests::default();
            variables.add_volatile("Build.BuildId", id);
            StepInputs::new(&[script], &[], &variables)
        };
        for script in ["echo $(build.buildid)", "cp a $BUILD_BUILDID.tar", "eq(variables['Build.BuildId'], 1)"] {
            assert_ne!(inputs(script, "1"), inputs(script, "2"), "{script}");
        }
        assert_eq!(inputs("make build.buildid", "1"), inputs("make build.buildid", "2"));
    }
}
