//! Reads the expanded tree into the typed model. Every method reports what is wrong and carries on.
//!
//! This file has the methods for mappings, lists and scalars. The other files each read one part of the schema.

mod deployment;
mod expressions;
mod graph;
mod jobs;
pub(crate) mod outline;
mod resources;
mod root;
mod steps;
mod triggers;
mod variables;
pub mod vocabulary;

use std::sync::Arc;

use pipewright_source::{Diagnostic, Diagnostics};

use crate::origin::{TemplateCall, with_call_chain};
use crate::{Node, Origin, Text, Value, limits, parse_flag};
pub(crate) use root::read;

struct Reader<'a> {
    diagnostics: &'a mut Diagnostics,
    /// The call of the template that the current node came from.
    call: Option<Arc<TemplateCall>>,
    /// Whether the file may be a template, whose caller could supply what it lacks.
    may_be_template: bool,
    /// Whether expansion took a branch without knowing its condition. Clashes such as duplicate names are then not
    /// reported, because the things that clash may never occur together.
    speculative: bool,
    /// Whether a stage, job or step could not be read.
    has_unreadable_item: bool,
    /// The aliases that `checkout` may name, or `None` if they are not all known.
    repositories: Option<Vec<Text>>,
}

/// Returns the value under `key`, unless it is empty or unknown.
fn field<'a>(node: &'a Node, key: &str) -> Option<&'a Node> {
    node.get(key).filter(|value| !value.is_blank() && !value.is_unknown())
}

/// Whether an expression that has no value yet could have given the mapping any key.
fn is_incomplete(node: &Node) -> bool {
    node.is_unknown() || node.entries().is_some_and(|entries| entries.iter().any(|(key, _)| key.is_unknown()))
}

impl Reader<'_> {
    fn report(&mut self, diagnostic: Diagnostic) {
        if self.diagnostics.len() < limits::ERRORS {
            self.diagnostics.push(with_call_chain(self.call.as_ref(), diagnostic));
        }
    }

    fn report_expected(&mut self, wanted: &str, node: &Node) {
        if !node.is_unknown() {
            self.report(Diagnostic::error(format!("expected {wanted}, not {}", node.describe())).at(&node.span));
        }
    }

    /// Runs `read` so that its errors show the template calls that `node` came from, if it came from a template.
    fn with_origin_of<T>(&mut self, node: &Node, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.call.clone();
        self.call = node.call.clone().or_else(|| outer.clone());
        let result = read(self);
        self.call = outer;
        result
    }

    fn origin(&self, node: &Node) -> Origin {
        Origin { span: node.span.clone(), call: self.call.clone() }
    }

    /// Returns the entries of a mapping that have known keys, and reports a value that is not a mapping.
    fn entries<'n>(&mut self, node: &'n Node) -> impl Iterator<Item = &'n (Node, Node)> + use<'n> {
        if node.entries().is_none() && !node.is_empty() {
            self.report_expected("a mapping", node);
        }
        node.entries().into_iter().flatten().filter(|(key, _)| !key.is_unknown())
    }

    /// Templates reject their arguments by emitting a sentence where a key belongs, which makes Azure fail with that
    /// sentence. On a speculative branch, such a key is not a mistake.
    fn is_deliberate_error(&self, key: &Node) -> bool {
        self.speculative && key.key().split_whitespace().count() > 2
    }

    /// Checks that `node` is a mapping with no keys but those `allowed`. `what` names it, with its article.
    fn check_keys(&mut self, node: &Node, what: &str, allowed: &[&[&str]]) {
        let allowed = || allowed.iter().copied().flatten().copied();
        for (key, _) in self.entries(node).filter(|(key, _)| !allowed().any(|name| name == key.key())) {
            if self.is_deliberate_error(key) {
                continue;
            }
            let error = Diagnostic::error(format!("`{}` is not a key of {what}", key.key())).at(&key.span);
            let error = error.help(format!("its keys are {}", allowed().collect::<Vec<_>>().join(", ")));
            self.report(error.suggest(key.key(), allowed()));
        }
    }

    /// Returns which of `kinds` a list item is, as told by its first key.
    fn item_kind(&mut self, node: &Node, what: &str, kinds: &[&'static str]) -> Option<&'static str> {
        let Some([(first, _), rest @ ..]) = node.entries() else {
            self.report_expected(what, node);
            self.has_unreadable_item = true;
            return None;
        };
        let kind = kinds.iter().copied().find(|kind| *kind == first.key());
        if kind.is_none() {
            self.has_unreadable_item = true;
            if !first.is_unknown() && !self.is_deliberate_error(first) {
                self.report(wrong_first_key(first, rest, what, kinds));
            }
        }
        kind
    }

    fn list<'n>(&mut self, node: Option<&'n Node>) -> &'n [Node] {
        let Some(node) = node.filter(|node| !node.is_blank()) else { return &[] };
        if node.items().is_none() && !node.is_empty() {
            self.report_expected("a list, with `- ` before each item", node);
        }
        node.items().unwrap_or_default()
    }

    fn text(&mut self, node: &Node) -> Option<Text> {
        let value = match &node.value {
            // Cloning the string shares it rather than copying it.
            Value::String(text) => Some(text.clone()),
            other => other.text().map(Into::into),
        };
        let Some(value) = value else {
            self.report_expected("text", node);
            return None;
        };
        Some(Text { value, span: node.span.clone() })
    }

    fn text_field(&mut self, node: &Node, key: &str) -> Option<Text> {
        self.text(field(node, key)?)
    }

    /// Reads either one text or a list of them.
    fn texts(&mut self, node: Option<&Node>) -> Vec<Text> {
        let Some(node) = node else { return Vec::new() };
        let items = node.items().unwrap_or(std::slice::from_ref(node));
        items.iter().filter(|item| !item.is_blank()).filter_map(|item| self.text(item)).collect()
    }

    fn pairs(&mut self, node: Option<&Node>) -> Vec<(Text, Text)> {
        let Some(node) = node else { return Vec::new() };
        self.entries(node).filter_map(|(key, value)| Some((self.text(key)?, self.text(value)?))).collect()
    }

    fn flag(&mut self, node: &Node, key: &str) -> Option<bool> {
        let node = field(node, key)?;
        let flag = node.text().and_then(|text| parse_flag(&text));
        if flag.is_none() {
            self.report_expected("`true` or `false`", node);
        }
        flag
    }

    fn count(&mut self, node: &Node, key: &str) -> Option<u32> {
        let node = field(node, key)?;
        let count = node.text().and_then(|text| text.trim().parse().ok());
        if count.is_none() {
            self.report_expected("a whole number", node);
        }
        count
    }

    /// Reads one of `choices`, ignoring case. A value that starts with `$` is known only at run time, and is no error.
    fn choice(&mut self, node: &Node, key: &str, choices: &[&'static str]) -> Option<&'static str> {
        let text = self.text_field(node, key)?;
        let found = choices.iter().copied().find(|choice| choice.eq_ignore_ascii_case(&text));
        if found.is_none() && !text.starts_with('$') {
            let error = Diagnostic::error(format!("`{}` is not a value of `{key}`", &*text)).at(&text.span);
            self.report(
                error.help(format!("choose from: {}", choices.join(", "))).suggest(&text, choices.iter().copied()),
            );
        }
        found
    }
}

/// The error for a list item whose first key is none of `kinds`. `rest` holds the item's other entries.
fn wrong_first_key(first: &Node, rest: &[(Node, Node)], what: &str, kinds: &[&str]) -> Diagnostic {
    let error = Diagnostic::error(format!("{what} cannot start with `{}`", first.key())).at(&first.span);
    let allowed = [kinds, &["template"]].concat();
    match rest.iter().find(|(key, _)| allowed.contains(&key.key())) {
        Some((key, _)) => error.help(format!("move `{}` to the top: the first key says what an item is", key.key())),
        None => error.help(format!("it starts with one of {}", allowed.join(", "))).suggest(first.key(), allowed),
    }
}
