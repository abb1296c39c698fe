//! Variables are kept as they were set, and expanded afresh whenever they are read.

mod expansion;

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use pipewright_source::Location;
use serde::{Deserialize, Serialize};

pub use expansion::{Expanded, Expansion};

/// Who gave a variable its value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Source {
    Predefined,
    /// A flag or `pipewright.toml`.
    Settings,
    Group(String),
    Yaml(Location),
    Matrix(Location),
    /// The step at this location set it while it ran.
    Step(Location),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    /// The text as it was set, with its macros still in it.
    Text(Arc<str>),
    /// Only the run can tell.
    Unknown,
    /// A secret that this site has not supplied.
    #[serde(rename = "lacking")]
    MissingSecret,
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
        let content = text.map_or(Content::MissingSecret, |text| Content::Text(text.into()));
        Self { name: name.into(), content, secret: true, read_only: false, source }
    }

    pub fn unknown(name: &str, source: Source) -> Self {
        Self { content: Content::Unknown, ..Self::new(name, "", source) }
    }
}

/// A set of variables, which are looked up by name without regard to case.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Variables {
    current: IndexMap<Arc<str>, Arc<Variable>>,
    /// What lost to a later definition, oldest first. What steps replace is not among them.
    #[serde(skip)]
    overridden: Vec<Arc<Variable>>,
    /// The environment is cached until a variable is set, because most steps set none.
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
        if let Some(before) = before
            && before.source != source
            && !matches!(source, Source::Step(_))
        {
            self.overridden.push(before);
        }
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
            let public = expanded.iter().filter(|(_, it)| !it.secret && it.missing_secret.is_none());
            Arc::new(public.map(|(it, now)| (environment_name(&it.name), now.text.to_string())).collect())
        })
    }

    pub fn expanded(&self) -> Expanded<'_> {
        Expanded::new(self)
    }
}

/// The name under which a variable is exported.
pub fn environment_name(name: &str) -> String {
    name.replace(['.', ' '], "_").to_uppercase()
}
