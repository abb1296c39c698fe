//! Template expansion: from a root file to one tree with no `${{ }}` and no `template:` left in it.

mod evaluate;
mod include;
mod parameters;
mod root;
mod scope;
mod syntax;

use std::collections::HashMap;
use std::rc::Rc;

use pipewright_source::{Diagnostic, Diagnostics, LoadError, Repository, Span};

use crate::expression::{Context, EvaluationError};
use crate::origin::through;
use crate::{Input, Node, Value, limits, yaml};
use parameters::Parameters;
pub(crate) use root::expand;
use scope::{Address, Scope};
use syntax::{Key, Syntax};

pub(crate) struct Expanded {
    pub document: Node,
    /// Whether the root file is being checked and may be a template.
    pub open_ended: bool,
    /// Whether a branch was taken on a guess, so that things may stand together which never would.
    pub guessed: bool,
}

/// Where in the schema a node stands, as far as expansion cares: it opens scopes and allows templates.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Root,
    Stages,
    Stage,
    Jobs,
    Job,
    /// Anywhere between a deployment's `strategy` and the `steps` of its hooks.
    Strategy,
    Steps,
    Variables,
    Other,
}

impl Place {
    fn under(self, key: &str) -> Self {
        match (self, key) {
            (Self::Root, "stages") => Self::Stages,
            (Self::Root | Self::Stage, "jobs" | "phases") => Self::Jobs,
            (Self::Root | Self::Job | Self::Strategy, "steps") => Self::Steps,
            (Self::Root | Self::Stage | Self::Job, "variables") => Self::Variables,
            (Self::Strategy, "matrix" | "pool") => Self::Other,
            (Self::Job, "strategy") | (Self::Strategy, _) => Self::Strategy,
            _ => Self::Other,
        }
    }

    fn item(self) -> Self {
        match self {
            Self::Stages => Self::Stage,
            Self::Jobs => Self::Job,
            _ => Self::Other,
        }
    }
}

struct File {
    address: Address,
    span: Span,
    parameters: Parameters,
    /// Every entry but `parameters`, with `variables` first so that the rest can read them.
    body: Vec<(Key, Syntax)>,
}

/// A file that cannot be parsed is none, and has been reported.
type Loaded = Result<Option<Rc<File>>, LoadError>;

struct Expander<'a> {
    input: &'a Input<'a>,
    diagnostics: &'a mut Diagnostics,
    scope: Scope,
    files: HashMap<Address, Loaded>,
    /// By the names that spans give files.
    addresses: HashMap<String, Address>,
    repositories: Vec<Rc<Repository>>,
    /// Set once a limit is passed, after which nothing more is expanded or reported.
    stopped: bool,
    guessed: bool,
}

impl Expander<'_> {
    fn report(&mut self, diagnostic: Diagnostic) {
        if self.stopped {
            return;
        }
        // A mistake that repeats is kept once, but costs each time.
        let _ = self.scope.spend(4 * 1024);
        self.diagnostics.push(through(self.scope.frame.call.as_ref(), diagnostic));
        if self.diagnostics.len() >= limits::ERRORS {
            self.diagnostics.push(Diagnostic::error(format!("reading stops after {} mistakes", limits::ERRORS)));
            self.stopped = true;
        }
    }

    fn stop(&mut self, diagnostic: Diagnostic) {
        self.report(diagnostic);
        self.stopped = true;
    }

    fn fail(&mut self, error: &EvaluationError, span: &Span) -> Value {
        self.report(error.at(span));
        self.stopped |= matches!(error, EvaluationError::TooLarge | EvaluationError::TooLong);
        Value::Unknown
    }

    /// Whether expansion may go on after this much more.
    fn spend(&mut self, bytes: usize, span: &Span) -> bool {
        if let Err(error) = self.scope.spend(bytes) {
            self.fail(&error, span);
        }
        !self.stopped
    }

    fn load(&mut self, address: &Address, named_at: Option<&Span>) -> Loaded {
        if let Some(loaded) = self.files.get(address) {
            return loaded.clone();
        }
        if let Some(span) = named_at.filter(|_| self.addresses.len() == limits::FILES) {
            self.stop(
                Diagnostic::error(format!("the pipeline uses more than the limit of {} files", limits::FILES)).at(span),
            );
            return Ok(None);
        }
        let loaded = self.input.loader.read(address.repository.as_deref(), &address.path).map(|source| {
            self.addresses.insert(source.name().into(), address.clone());
            let mut found = Diagnostics::default();
            let document = yaml::read(&source, &mut found).filter(|it| self.spend(it.weight(), &it.span));
            let file = document.and_then(|document| File::parse(address, &document, &mut found));
            for diagnostic in found {
                self.report(match named_at {
                    Some(span) => diagnostic.related(span, "in the template used here"),
                    None => diagnostic,
                });
            }
            file.map(Rc::new)
        });
        self.files.insert(address.clone(), loaded.clone());
        loaded
    }
}

impl File {
    fn parse(address: &Address, document: &Node, diagnostics: &mut Diagnostics) -> Option<Self> {
        let Some(entries) = document.entries() else {
            let error =
                Diagnostic::error(format!("expected a mapping at the top of the file, not {}", document.describe()));
            diagnostics.push(error.at(&document.span).help("start with a key such as `steps:`, `jobs:` or `stages:`"));
            return None;
        };
        let (declarations, mut rest): (Vec<_>, Vec<_>) =
            entries.iter().cloned().partition(|(key, _)| key.key() == "parameters");
        syntax::repeated_keys(&declarations, |error| diagnostics.push(error));
        rest.sort_by_key(|(key, _)| key.key() != "variables");
        let parameters = Parameters::read(declarations.first().map(|(_, value)| value), diagnostics);
        let body = match syntax::parse(&document.with(Value::object(rest.clone())), diagnostics) {
            Syntax::Map(_, body) => body,
            _ => {
                rest.into_iter().map(|(key, value)| (Key::Name(Syntax::Literal(key)), Syntax::Literal(value))).collect()
            }
        };
        Some(Self { address: address.clone(), span: document.span.clone(), parameters, body })
    }
}
