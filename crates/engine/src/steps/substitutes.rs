//! What is done in a step's place: the user's own script, or a record of the call.

use crate::Node;

/// The command that runs the file of a replacement script.
pub const REPLACEMENT_SHELL: [&str; 2] = ["bash", "-e"];

/// The environment in which a replacement script finds the step's inputs, each as `INPUT_NAME`.
pub fn replacement_environment<'a>(
    inputs: impl IntoIterator<Item = (&'a String, &'a String)>,
) -> Vec<(String, String)> {
    let variable = |name: &str| format!("INPUT_{}", name.to_uppercase().replace(|c: char| !c.is_alphanumeric(), "_"));
    inputs.into_iter().map(|(name, value)| (variable(name), value.clone())).collect()
}

/// A call that would send something, and is only written down.
pub struct RecordedCall {
    /// One `name: value` for each input.
    pub arguments: Vec<String>,
}

impl RecordedCall {
    pub fn new<'a>(inputs: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        let arguments = inputs.into_iter().map(|(name, value)| format!("{name}: {value}")).collect();
        Self { arguments }
    }

    /// Writes the arguments in the step's log. With a reason, they stand indented below it.
    pub fn log(&self, step: &Node, reason: Option<&str>) {
        let mut indent = "";
        if let Some(reason) = reason {
            step.line(&format!("Recorded, not done: {reason}"));
            indent = "  ";
        }
        for argument in &self.arguments {
            step.line(&format!("{indent}{argument}"));
        }
    }
}
