//! Errors and warnings as data. The `render` module turns them into text.

use std::collections::HashSet;
use std::ops::Range;

use serde::Serialize;

use crate::{Span, closest};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

/// A related place, such as the call that brought a template in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    pub span: Span,
    pub text: String,
}

/// Something that a pipeline needs and this site has not supplied.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum MissingSetting {
    Parameter(String),
    Secret(String),
    Group(String),
    Repository(String),
    Library(String),
    /// A container, by its alias.
    Container(String),
    /// No engine is there to run the containers, so they could be left out.
    ContainerEngine,
    /// An Azure task.
    Task(String),
    /// A Jenkins step.
    Step(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub severity: Severity,
    /// A warning's stable id, by which it is documented and silenced.
    pub id: Option<&'static str>,
    pub message: String,
    pub span: Option<Span>,
    /// The related places, innermost first.
    pub related: Vec<Label>,
    /// Advice on how to fix the mistake.
    pub help: Option<String>,
    /// What is missing, if the fix is a setting. It lets that setting be drafted for the user.
    pub missing_setting: Option<MissingSetting>,
}

impl Diagnostic {
    pub fn error(message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            id: None,
            message: message.into(),
            span: None,
            related: vec![],
            help: None,
            missing_setting: None,
        }
    }

    pub fn warning(id: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, id: Some(id), ..Self::error(message) }
    }

    pub fn at(mut self, span: &Span) -> Self {
        self.span = Some(span.clone());
        self
    }

    pub fn related(mut self, span: &Span, text: impl Into<String>) -> Self {
        self.related.push(Label { span: span.clone(), text: text.into() });
        self
    }

    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    pub fn for_missing_setting(mut self, missing_setting: MissingSetting) -> Self {
        self.missing_setting = Some(missing_setting);
        self
    }

    /// Replaces the help with "did you mean" when one of `candidates` is close to `wrong`.
    pub fn suggest<'a>(self, wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        match closest(wrong, candidates) {
            Some(name) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

/// Diagnostics in the order in which they were found.
///
/// One that repeats at the same place, as in a template that is used twice, is kept once.
#[derive(Clone, Debug, Default)]
pub struct Diagnostics {
    found: Vec<Diagnostic>,
    seen: HashSet<DiagnosticIdentity>,
}

/// Two diagnostics are duplicates if they agree in all of this.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct DiagnosticIdentity {
    message: String,
    file: Option<String>,
    range: Option<Range<usize>>,
}

impl Diagnostics {
    pub fn push(&mut self, diagnostic: Diagnostic) {
        let span = diagnostic.span.as_ref();
        let identity = DiagnosticIdentity {
            message: diagnostic.message.clone(),
            file: span.map(|span| span.file().name().to_string()),
            range: span.map(Span::range),
        };
        if self.seen.insert(identity) {
            self.found.push(diagnostic);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.found.iter().any(Diagnostic::is_error)
    }

    pub fn retain(&mut self, keep: impl FnMut(&Diagnostic) -> bool) {
        self.found.retain(keep);
    }
}

impl std::ops::Deref for Diagnostics {
    type Target = [Diagnostic];

    fn deref(&self) -> &[Diagnostic] {
        &self.found
    }
}

impl Extend<Diagnostic> for Diagnostics {
    fn extend<I: IntoIterator<Item = Diagnostic>>(&mut self, diagnostics: I) {
        for diagnostic in diagnostics {
            self.push(diagnostic);
        }
    }
}

impl IntoIterator for Diagnostics {
    type Item = Diagnostic;
    type IntoIter = std::vec::IntoIter<Diagnostic>;

    fn into_iter(self) -> Self::IntoIter {
        self.found.into_iter()
    }
}
