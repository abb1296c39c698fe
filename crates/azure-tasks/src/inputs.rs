//! A call's inputs, found by any of their names and filled in with their defaults.

use indexmap::IndexMap;

use crate::Task;
use crate::error::{TaskError, TaskResult};

/// An input as its task declares it.
#[derive(Clone, Copy)]
pub struct Input {
    name: &'static str,
    aliases: &'static [&'static str],
    pub default_value: &'static str,
}

impl Input {
    /// Declares an input that has no aliases and is empty by default.
    pub const fn new(name: &'static str) -> Self {
        Self { name, aliases: &[], default_value: "" }
    }

    /// Sets the other names by which a pipeline, or the task's own code, may refer to the input.
    pub const fn aliases(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Sets the value for a step that leaves the input out. Macros in it are expanded when the step starts.
    pub const fn default(self, default_value: &'static str) -> Self {
        Self { default_value, ..self }
    }

    /// The input's name, followed by its aliases.
    pub fn names(self) -> impl Iterator<Item = &'static str> {
        std::iter::once(self.name).chain(self.aliases.iter().copied())
    }

    fn is_called(self, name: &str) -> bool {
        self.names().any(|known| known.eq_ignore_ascii_case(name))
    }
}

pub struct Inputs {
    /// The inputs under the names that the pipeline wrote.
    pub given: IndexMap<String, String>,
    declared: Vec<(Input, String)>,
}

impl Inputs {
    pub fn new(task: &Task, given: &IndexMap<String, String>) -> Self {
        let mut declared = Vec::new();
        for input in task.declared_inputs() {
            // If a step sets an input under several of its names, the last one wins.
            let value = match given.iter().rfind(|(name, _)| input.is_called(name)) {
                Some((_, value)) => value.trim(),
                None => input.default_value,
            };
            declared.push((input, value.to_string()));
        }
        Self { given: given.clone(), declared }
    }

    /// Expands macros in the defaults only. The values that the step gives have been expanded once already.
    pub fn expand_defaults(&mut self, expand: impl Fn(&str) -> String) {
        for (input, value) in &mut self.declared {
            if input.default_value.contains("$(") && !self.given.keys().any(|name| input.is_called(name)) {
                *value = expand(input.default_value);
            }
        }
    }

    /// Returns the input's value, which is empty if this version of the task has no such input.
    pub fn text(&self, name: &str) -> &str {
        self.declared.iter().find(|(input, _)| input.is_called(name)).map_or("", |(_, value)| value)
    }

    pub fn optional(&self, name: &str) -> Option<&str> {
        Some(self.text(name)).filter(|value| !value.is_empty())
    }

    pub fn required(&self, name: &str) -> TaskResult<&str> {
        self.optional(name).ok_or_else(|| TaskError::Required(name.into()))
    }

    /// As in Azure, only `true` is true: `yes` is not.
    pub fn flag(&self, name: &str) -> bool {
        self.is(name, "true")
    }

    pub fn is(&self, name: &str, value: &str) -> bool {
        self.text(name).eq_ignore_ascii_case(value)
    }

    /// The parts between any of `separators`, trimmed, without empty ones.
    pub fn list(&self, name: &str, separators: &[char]) -> Vec<&str> {
        self.text(name).split(separators).map(str::trim).filter(|part| !part.is_empty()).collect()
    }

    /// Returns the arguments `flag VALUE` if the input has a value.
    pub fn option<'a>(&'a self, flag: &'a str, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.optional(name).into_iter().flat_map(move |value| [flag, value])
    }

    /// Returns `flag` if the input is true.
    pub fn switch<'a>(&self, flag: &'a str, name: &str) -> Option<&'a str> {
        self.flag(name).then_some(flag)
    }

    /// The one of `choices` that the input is, ignoring case.
    pub fn choice(&self, name: &str, choices: &[&'static str]) -> TaskResult<&'static str> {
        choices.iter().copied().find(|choice| self.is(name, choice)).ok_or_else(|| TaskError::BadChoice {
            input: name.into(),
            value: self.text(name).into(),
            choices: choices.join(", "),
        })
    }
}
