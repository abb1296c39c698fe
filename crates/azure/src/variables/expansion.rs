//! Replacing the `$(name)` macros in variables and texts, within limits on depth and size.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use pipewright_azure_language::Value;

use super::{Content, Variable, Variables};
use crate::macros::{self, TooLong};

/// How deeply variables may refer to other variables. Azure's agent has the same limit.
const MAX_DEPTH: usize = 50;
/// What all variables together may expand to.
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// A text after its macros are replaced, and what the variables in it have passed on to it.
#[derive(Clone, Debug, Default)]
pub struct Expansion {
    pub text: Arc<str>,
    pub secret: bool,
    pub unknown: bool,
    /// The name of a secret that it needs and that is not supplied.
    pub missing_secret: Option<Arc<str>>,
    /// Whether it is left as it was set, because it refers to itself or grows past a limit.
    pub unexpandable: bool,
}

/// The variables as they read at one moment.
pub struct Expanded<'a> {
    variables: &'a Variables,
    /// The expansions so far, by position. An entry is `None` while it is being expanded, which reveals a cycle.
    known: RefCell<HashMap<usize, Option<Expansion>>>,
    bytes: Cell<usize>,
}

impl<'a> Expanded<'a> {
    pub(super) fn new(variables: &'a Variables) -> Self {
        Self { variables, known: RefCell::default(), bytes: 0.into() }
    }

    pub fn get(&self, name: &str) -> Option<Expansion> {
        self.variable(name, 0)
    }

    pub fn text(&self, name: &str) -> Option<Arc<str>> {
        self.get(name).map(|expansion| expansion.text)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Variable, Expansion)> {
        self.variables.iter().enumerate().map(|(position, it)| (it, self.expand_variable(position, it, &it.name, 0)))
    }

    /// What `variables['name']` gives.
    pub fn value(&self, name: &str) -> Option<Value> {
        self.get(name).map(|expansion| match expansion {
            Expansion { unknown: true, .. } => Value::Unknown,
            Expansion { missing_secret: Some(_), .. } => Value::Null,
            Expansion { text, .. } => Value::String(text),
        })
    }

    pub fn expand(&self, text: &str) -> Result<Expansion, TooLong> {
        self.expand_at(text, 0)
    }

    /// `text` with only those macros replaced that are known and no secret.
    pub fn public(&self, text: &str) -> String {
        let shown = |name: &str| self.get(name).filter(|it| !it.secret).map(|it| it.text);
        macros::substitute(text, shown).unwrap_or_else(|_| text.into())
    }

    fn variable(&self, name: &str, depth: usize) -> Option<Expansion> {
        let (position, _, variable) = self.variables.current.get_full(name.to_lowercase().as_str())?;
        Some(self.expand_variable(position, variable, name, depth))
    }

    /// `name` is spelled as the caller wrote it, so that a macro without a value stays unchanged.
    fn expand_variable(&self, position: usize, variable: &Variable, name: &str, depth: usize) -> Expansion {
        let as_macro =
            || Expansion { text: format!("$({name})").into(), secret: variable.secret, ..Expansion::default() };
        let raw = match &variable.content {
            Content::Unknown => return Expansion { unknown: true, ..as_macro() },
            Content::MissingSecret => return Expansion { missing_secret: Some(variable.name.clone()), ..as_macro() },
            Content::Text(raw) => Expansion {
                text: raw.clone(),
                secret: variable.secret,
                unknown: false,
                missing_secret: None,
                unexpandable: false,
            },
        };
        if !raw.text.contains("$(") {
            return raw;
        }
        let left_raw = Expansion { unexpandable: true, ..raw.clone() };
        match self.known.borrow().get(&position) {
            Some(Some(known)) => return known.clone(),
            Some(None) => return left_raw,
            None if depth >= MAX_DEPTH || self.bytes.get() > MAX_EXPANDED_BYTES => return left_raw,
            None => {}
        }
        self.known.borrow_mut().insert(position, None);
        let expanded = self.expand_at(&raw.text, depth + 1);
        self.bytes.set(self.bytes.get() + expanded.as_ref().map_or(MAX_EXPANDED_BYTES / 16, |it| it.text.len()));
        let expanded = expanded.ok().filter(|it| !it.unexpandable);
        let expansion = expanded.map_or(left_raw, |it| Expansion { secret: it.secret || raw.secret, ..it });
        self.known.borrow_mut().insert(position, Some(expansion.clone()));
        expansion
    }

    fn expand_at(&self, text: &str, depth: usize) -> Result<Expansion, TooLong> {
        let mut whole = Expansion::default();
        let text = macros::substitute(text, |name| {
            let part = self.variable(name, depth)?;
            whole.secret |= part.secret;
            whole.unknown |= part.unknown;
            whole.unexpandable |= part.unexpandable;
            whole.missing_secret = whole.missing_secret.take().or(part.missing_secret);
            Some(part.text)
        })?;
        Ok(Expansion { text: text.into(), ..whole })
    }
}
