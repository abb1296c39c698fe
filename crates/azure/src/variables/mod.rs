//! Variables are kept as they were set, and expanded afresh whenever they are read.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use pipewright_azure_language::Value;
use pipewright_source::Location;
use serde::{Deserialize, Serialize};

use crate::macros::{self, TooLong};

/// Variables within variables, as in Azure's agent.
const MAX_DEPTH: usize = 50;
/// What all variables together may expand to.
const MAX_EXPANDED_BYTES: usize = 64 << 20;

/// Who gave a variable its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Predefined,
    /// A flag or `pipewright.toml`.
    Settings,
    Group(String),
    Yaml(Location),
    Matrix(Location),
    /// The step that is written there.
    Step(Location),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// With its macros still in it.
    Text(Arc<str>),
    /// Only the run can tell.
    Unknown,
    /// A secret that this site has not supplied.
    Lacking,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    pub name: Arc<str>,
    pub content: Content,
    pub secret: bool,
    pub read_only: bool,
    pub source: Source,
}

impl Variable {
    pub fn new(name: &str, text: impl Into<Arc<str>>, source: Source) -> Self {
        Self { name: name.into(), content: Content::Text(text.into()), secret: false, read_only: false, source }
    }

    pub fn secret(name: &str, text: Option<&str>, source: Source) -> Self {
        let content = text.map_or(Content::Lacking, |text| Content::Text(text.into()));
        Self { name: name.into(), content, secret: true, read_only: false, source }
    }

    pub fn unknown(name: &str, source: Source) -> Self {
        Self { content: Content::Unknown, ..Self::new(name, "", source) }
    }
}

/// By name, ignoring case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variables {
    current: IndexMap<Arc<str>, Arc<Variable>>,
    /// What lost to a later definition, oldest first. What steps replace is not among them.
    #[serde(skip)]
    overridden: Vec<Arc<Variable>>,
    /// Most steps set nothing, and need not work this out again.
    #[serde(skip)]
    exported: OnceLock<Arc<IndexMap<String, String>>>,
}

impl Variables {
    pub fn get(&self, name: &str) -> Option<&Variable> {
        self.current.get(name.to_lowercase().as_str()).map(|variable| &**variable)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Variable> {
        self.current.values().map(|variable| &**variable)
    }

    pub fn count(&self) -> usize {
        self.current.len()
    }

    pub fn set(&mut self, variable: Variable) {
        self.exported.take();
        let source = variable.source.clone();
        let before = self.current.insert(variable.name.to_lowercase().into(), Arc::new(variable));
        self.overridden.extend(before.filter(|before| before.source != source && !matches!(source, Source::Step(_))));
    }

    /// Every definition, with those that won last.
    pub fn history(&self) -> impl Iterator<Item = &Variable> {
        self.overridden.iter().map(|variable| &**variable).chain(self.iter())
    }

    /// Those that were set since `earlier` was cloned from these.
    pub fn set_since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a Variable> {
        let before = earlier.current.values().map(Some).chain(std::iter::repeat(None));
        let pairs = self.current.values().zip(before);
        pairs.filter(|(now, before)| before.is_none_or(|before| !Arc::ptr_eq(now, before))).map(|(now, _)| &**now)
    }

    pub fn predefine(&mut self, name: &str, text: impl Into<Arc<str>>) {
        self.set(Variable { read_only: true, ..Variable::new(name, text, Source::Predefined) });
    }

    /// Sets a predefined variable, unless the user has given it a value.
    pub fn predefine_default(&mut self, name: &str, text: impl Into<Arc<str>>) {
        if self.get(name).is_none_or(|variable| variable.source != Source::Settings) {
            self.predefine(name, text);
        }
    }

    /// What a step's environment gets of them.
    pub fn exported(&self) -> &IndexMap<String, String> {
        self.exported.get_or_init(|| {
            let expanded = self.expanded();
            let public = expanded.iter().filter(|(_, it)| !it.secret && it.lacks.is_none());
            Arc::new(public.map(|(it, now)| (environment_name(&it.name), now.text.to_string())).collect())
        })
    }

    pub fn expanded(&self) -> Expanded<'_> {
        Expanded { variables: self, known: RefCell::default(), bytes: 0.into() }
    }
}

/// A text after its macros are replaced, and what the variables in it have passed on to it.
#[derive(Clone, Debug, Default)]
pub struct Expansion {
    pub text: Arc<str>,
    pub secret: bool,
    pub unknown: bool,
    /// The name of a secret that it needs and that is not supplied.
    pub lacks: Option<Arc<str>>,
    /// Whether it is left as it was set, because it refers to itself or grows past a limit.
    pub unexpandable: bool,
}

/// The variables as they read at one moment.
pub struct Expanded<'a> {
    variables: &'a Variables,
    /// Nothing while a variable is being expanded.
    known: RefCell<HashMap<usize, Option<Expansion>>>,
    bytes: Cell<usize>,
}

impl Expanded<'_> {
    pub fn get(&self, name: &str) -> Option<Expansion> {
        self.variable(name, 0)
    }

    pub fn text(&self, name: &str) -> Option<Arc<str>> {
        self.get(name).map(|expansion| expansion.text)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Variable, Expansion)> {
        self.variables.iter().enumerate().map(|(position, it)| (it, self.at(position, it, &it.name, 0)))
    }

    /// What `variables['name']` gives.
    pub fn value(&self, name: &str) -> Option<Value> {
        self.get(name).map(|expansion| match expansion {
            Expansion { unknown: true, .. } => Value::Unknown,
            Expansion { lacks: Some(_), .. } => Value::Null,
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
        Some(self.at(position, variable, name, depth))
    }

    /// `name` is as it was asked for.
    fn at(&self, position: usize, variable: &Variable, name: &str, depth: usize) -> Expansion {
        let as_macro =
            || Expansion { text: format!("$({name})").into(), secret: variable.secret, ..Expansion::default() };
        let raw = match &variable.content {
            Content::Unknown => return Expansion { unknown: true, ..as_macro() },
            Content::Lacking => return Expansion { lacks: Some(variable.name.clone()), ..as_macro() },
            Content::Text(raw) => Expansion {
                text: raw.clone(),
                secret: variable.secret,
                unknown: false,
                lacks: None,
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
            whole.lacks = whole.lacks.take().or(part.lacks);
            Some(part.text)
        })?;
        Ok(Expansion { text: text.into(), ..whole })
    }
}

/// The name under which a variable is exported.
pub fn environment_name(name: &str) -> String {
    name.replace(['.', ' '], "_").to_uppercase()
}
