//! What a template expression sees, and the budget that all of them share.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::Arc;

use indexmap::IndexMap;
use pipewright_source::Repository;

use crate::expression::{Context, EvaluationError, index};
use crate::origin::Call;
use crate::{Node, Value, limits};

/// A file, by its repository and its path there. No repository means the project's own.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Address {
    pub repository: Option<Rc<Repository>>,
    pub path: String,
}

/// One use of one file.
pub(super) struct Frame {
    pub address: Address,
    pub call: Option<Arc<Call>>,
    pub depth: usize,
    pub parameters: Value,
    /// What reading an undeclared parameter gives. Nothing makes it an error.
    pub undeclared: Option<Value>,
    pub loops: Vec<(String, Value)>,
}

impl Frame {
    pub fn new(address: Address, call: Option<Arc<Call>>, depth: usize) -> Self {
        let (parameters, undeclared) = (Value::object(Vec::new()), Some(Value::Null));
        Self { address, call, depth, parameters, undeclared, loops: Vec::new() }
    }
}

pub(super) struct Scope {
    pub frame: Frame,
    /// The static variables of the pipeline, the stage and the job, by their names in lower case.
    pub variables: Vec<IndexMap<String, (Node, Node)>>,
    /// Whether the root file may be a template, whose caller could define anything.
    pub open_ended: bool,
    pub spent: Cell<usize>,
}

impl Scope {
    pub fn define(&mut self, name: &Node, value: &Node) {
        if let (Some(level), Some(key)) = (self.variables.last_mut(), name.text()) {
            let text = value.text().map_or(Value::Unknown, |text| text.as_ref().into());
            level.insert(key.to_lowercase(), (name.with(key.as_ref().into()), value.with(text)));
        }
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
            let visible: IndexMap<_, _> = self.variables.iter().flatten().collect();
            let all = Value::object(visible.into_values().cloned().collect());
            return self.spend(all.weight()).map(|()| all);
        }
        let found = self.frame.loops.iter().rfind(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.clone()).ok_or_else(|| EvaluationError::UnknownName(name.into()))
    }

    fn member(&self, name: &str, key: &Value) -> Result<Value, EvaluationError> {
        match key.text() {
            Some(key) if name.eq_ignore_ascii_case("variables") => {
                let key = key.to_lowercase();
                let missing = if self.open_ended { Value::Unknown } else { Value::Null };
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
