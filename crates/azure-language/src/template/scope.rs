//! What a template expression sees, and the budget that all of them share.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use pipewright_source::Repository;

use crate::expression::{Context, EvaluationError, index};
use crate::origin::TemplateCall;
use crate::{Node, Value, limits};

/// Identifies a file by its repository and its path there. The project's own repository is `None`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct FileId {
    pub repository: Option<Rc<Repository>>,
    pub path: String,
}

/// The state of one use of one file, like the stack frame of a function call.
pub(super) struct Frame {
    pub file_id: FileId,
    pub call: Option<Arc<TemplateCall>>,
    pub depth: usize,
    pub parameters: Value,
    /// The value of a parameter that is not declared. `None` makes reading one an error.
    pub undeclared: Option<Value>,
    /// The variables of the enclosing `each` loops and their values, outermost first.
    pub loops: Vec<(String, Value)>,
}

impl Frame {
    pub fn new(file_id: FileId, call: Option<Arc<TemplateCall>>, depth: usize) -> Self {
        Self {
            file_id,
            call,
            depth,
            parameters: Value::object(Vec::new()),
            undeclared: Some(Value::Null),
            loops: Vec::new(),
        }
    }
}

pub(super) struct Scope {
    pub frame: Frame,
    /// The static variables of the pipeline, the stage and the job, by their names in lower case.
    pub variables: Vec<IndexMap<String, (Node, Node)>>,
    /// Whether the root file may be a template, whose caller could define anything.
    pub may_be_template: bool,
    /// How much of the budget, [`limits::EXPANDED_BYTES`], has been used.
    pub spent: Cell<usize>,
}

impl Scope {
    /// Defines a variable in the innermost scope. Variables are text, so a list or a mapping becomes unknown.
    pub fn define(&mut self, name: &Node, value: &Node) {
        let Some(innermost) = self.variables.last_mut() else { return };
        let Some(key) = name.text() else { return };
        let text = value.text().map_or(Value::Unknown, |text| text.as_ref().into());
        innermost.insert(key.to_lowercase(), (name.with_value(key.as_ref().into()), value.with_value(text)));
    }

    pub fn is_exhausted(&self) -> bool {
        self.spent.get() > limits::EXPANDED_BYTES
    }
}

impl Context for Scope {
    fn lookup(&self, name: &str) -> Result<Value, EvaluationError> {
        if name.eq_ignore_ascii_case("parameters") {
            return Ok(self.frame.parameters.clone());
        }
        if name.eq_ignore_ascii_case("variables") {
            // Inner scopes come later, so their variables replace outer ones of the same name.
            let visible: IndexMap<_, _> = self.variables.iter().flatten().collect();
            let all = Value::object(visible.into_values().cloned().collect());
            self.spend(all.expanded_size())?;
            return Ok(all);
        }
        let found = self.frame.loops.iter().rfind(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.clone()).ok_or_else(|| EvaluationError::UnknownName(name.into()))
    }

    fn member(&self, name: &str, key: &Value) -> Result<Value, EvaluationError> {
        match key.text() {
            Some(key) if name.eq_ignore_ascii_case("variables") => {
                let key = key.to_lowercase();
                let missing = if self.may_be_template { Value::Unknown } else { Value::Null };
                let found = self.variables.iter().rev().find_map(|level| level.get(&key));
                Ok(found.map_or(missing, |(_, value)| value.value.clone()))
            }
            Some(key) if name.eq_ignore_ascii_case("parameters") => {
                let Frame { parameters, undeclared, .. } = &self.frame;
                let declared = parameters.entries().unwrap_or_default();
                self.spend(declared.len())?;
                let found = parameters.member(&key).map(|node| node.value.clone()).or_else(|| undeclared.clone());
                found.ok_or_else(|| EvaluationError::UnknownParameter {
                    name: key.into(),
                    declared: declared.iter().map(|(name, _)| name.key().into()).collect(),
                })
            }
            _ => {
                let base = self.lookup(name)?;
                self.spend(base.entries().map_or(0, <[_]>::len))?;
                Ok(index(&base, key))
            }
        }
    }

    fn spend(&self, bytes: usize) -> Result<(), EvaluationError> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        if self.is_exhausted() { Err(EvaluationError::TooLarge) } else { Ok(()) }
    }
}
