//! From the expanded tree to the typed model. Every reader reports what is wrong and carries on.

mod deployment;
mod graph;
mod jobs;
pub(crate) mod outline;
mod resources;
mod root;
mod steps;
mod triggers;
pub mod vocabulary;

use std::sync::Arc;

use pipewright_source::{Diagnostic, Diagnostics};

use crate::expression::{self, Expression, Function};
use crate::origin::{Call, through};
use crate::{Condition, Dynamic, Node, Origin, Text, Value, Variable, limits, narrow, parse_flag};
pub(crate) use root::read;

/// What the conditions and `$[ ]` of stages and jobs can read.
const RUNTIME_NAMES: [&str; 5] = ["variables", "dependencies", "stageDependencies", "pipeline", "resources"];

struct Reader<'a> {
    diagnostics: &'a mut Diagnostics,
    /// The call of the template that the current node came from.
    call: Option<Arc<Call>>,
    open_ended: bool,
    guessed: bool,
    /// Whether a stage, job or step could not be read.
    lost_an_item: bool,
    /// The aliases that `checkout` may name, unless they are unknown.
    repositories: Option<Vec<Text>>,
}

/// The value under `key`, unless it is empty or unknown.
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
            self.diagnostics.push(through(self.call.as_ref(), diagnostic));
        }
    }

    fn expected(&mut self, wanted: &str, node: &Node) {
        if !node.is_unknown() {
            self.report(Diagnostic::error(format!("expected {wanted}, not {}", node.describe())).at(&node.span));
        }
    }

    /// Reads a node with its own chain of template calls, if it has one.
    fn within<T>(&mut self, node: &Node, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.call.clone();
        self.call = node.call.clone().or_else(|| outer.clone());
        let result = read(self);
        self.call = outer;
        result
    }

    fn origin(&self, node: &Node) -> Origin {
        Origin { span: node.span.clone(), call: self.call.clone() }
    }

    fn entries<'n>(&mut self, node: &'n Node) -> impl Iterator<Item = &'n (Node, Node)> + use<'n> {
        if node.entries().is_none() && !node.is_empty() {
            self.expected("a mapping", node);
        }
        node.entries().into_iter().flatten().filter(|(key, _)| !key.is_unknown())
    }

    /// Templates refuse a caller by emitting a sentence where a key belongs. That is no mistake on a guessed branch.
    fn is_refusal(&self, key: &Node) -> bool {
        self.guessed && key.key().split_whitespace().count() > 2
    }

    /// Checks that `node` is a mapping with no keys but those `allowed`. `what` names it, with its article.
    fn keys(&mut self, node: &Node, what: &str, allowed: &[&[&str]]) {
        let allowed = || allowed.iter().copied().flatten().copied();
        for (key, _) in self.entries(node).filter(|(key, _)| !allowed().any(|name| name == key.key())) {
            if self.is_refusal(key) {
                continue;
            }
            let error = Diagnostic::error(format!("`{}` is not a key of {what}", key.key())).at(&key.span);
            let error = error.help(format!("its keys are {}", allowed().collect::<Vec<_>>().join(", ")));
            self.report(error.suggest(key.key(), allowed()));
        }
    }

    /// Which of `kinds` a list item is, which its first key says.
    fn kind(&mut self, node: &Node, what: &str, kinds: &[&'static str]) -> Option<&'static str> {
        let Some([(first, _), rest @ ..]) = node.entries() else {
            self.expected(what, node);
            self.lost_an_item = true;
            return None;
        };
        let find = |key: &Node| kinds.iter().copied().find(|kind| *kind == key.key());
        if find(first).is_none() && !first.is_unknown() && !self.is_refusal(first) {
            let error = Diagnostic::error(format!("{what} cannot start with `{}`", first.key())).at(&first.span);
            let kinds = || kinds.iter().copied().chain(["template"]);
            let error = match rest.iter().find(|(key, _)| kinds().any(|kind| kind == key.key())) {
                Some((key, _)) => {
                    error.help(format!("move `{}` to the top: the first key says what an item is", key.key()))
                }
                None => {
                    let help = format!("it starts with one of {}", kinds().collect::<Vec<_>>().join(", "));
                    error.help(help).suggest(first.key(), kinds())
                }
            };
            self.report(error);
        }
        self.lost_an_item |= find(first).is_none();
        find(first)
    }

    fn list<'n>(&mut self, node: Option<&'n Node>) -> &'n [Node] {
        let Some(node) = node.filter(|node| !node.is_blank()) else { return &[] };
        if node.items().is_none() && !node.is_empty() {
            self.expected("a list, with `- ` before each item", node);
        }
        node.items().unwrap_or_default()
    }

    fn text(&mut self, node: &Node) -> Option<Text> {
        let value = match &node.value {
            Value::String(text) => Some(text.clone()),
            other => other.text().map(Into::into),
        };
        if value.is_none() {
            self.expected("text", node);
        }
        Some(Text { value: value?, span: node.span.clone() })
    }

    fn text_field(&mut self, node: &Node, key: &str) -> Option<Text> {
        self.text(field(node, key)?)
    }

    /// One text, or a list of them.
    fn texts(&mut self, node: Option<&Node>) -> Vec<Text> {
        let items = node.map_or(&[][..], |node| node.items().unwrap_or(std::slice::from_ref(node)));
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
            self.expected("`true` or `false`", node);
        }
        flag
    }

    fn count(&mut self, node: &Node, key: &str) -> Option<u32> {
        let node = field(node, key)?;
        let count = node.text().and_then(|text| text.trim().parse().ok());
        if count.is_none() {
            self.expected("a whole number", node);
        }
        count
    }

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

    fn dynamic(&mut self, node: &Node) -> Option<Dynamic> {
        let text = self.text(node)?;
        let inside = text.trim().strip_prefix("$[").and_then(|rest| rest.strip_suffix(']'));
        let expression = inside.and_then(|inside| self.runtime_expression(inside, &text)).map(Arc::new);
        Some(Dynamic { text, expression })
    }

    /// A job's setting that `check` can judge unless it is left to the run.
    fn setting<T>(
        &mut self,
        node: &Node,
        key: &str,
        check: fn(&mut Self, &Node, &str) -> Option<T>,
    ) -> Option<Dynamic> {
        let setting = self.dynamic(field(node, key)?)?;
        if !setting.text.trim().starts_with('$') {
            check(self, node, key)?;
        }
        Some(setting)
    }

    fn expression(&mut self, source: &str, text: &Text) -> Option<Expression> {
        expression::parse(source).map_err(|error| self.report(error.at(&text.span))).ok()
    }

    fn runtime_expression(&mut self, source: &str, text: &Text) -> Option<Expression> {
        let expression = self.expression(source, text)?;
        let Some(name) = expression.unknown_name(&RUNTIME_NAMES) else { return Some(expression) };
        let error = Diagnostic::error(format!("`{name}` is not known when the pipeline runs"));
        self.report(explain_name(error, name, text, &RUNTIME_NAMES));
        None
    }

    fn condition(&mut self, node: &Node, of_step: bool) -> Option<Condition> {
        let text = self.text_field(node, "condition").filter(|text| !text.trim().is_empty())?;
        let source = text.trim().strip_prefix("$[").and_then(|rest| rest.strip_suffix(']')).unwrap_or(&text);
        let expression =
            if of_step { self.expression(source, &text)? } else { self.runtime_expression(source, &text)? };
        if let Some(name) = expression.unknown_name(&["variables"]).filter(|_| of_step) {
            let message = format!("a step's condition cannot read `{name}`, so the step fails when it is reached");
            self.report(explain_name(Diagnostic::warning("step-condition", message), name, &text, &["variables"]));
        }
        if expression.find_call(|function| function == Function::Counter).is_some() {
            self.report(Diagnostic::error("`counter()` can only define a variable").at(&text.span));
        }
        Some(Condition { text, expression })
    }

    fn variables(&mut self, owner: &Node) -> Vec<Variable> {
        let Some(node) = field(owner, "variables") else { return Vec::new() };
        self.within(node, |this| match node.items() {
            Some(items) => items.iter().filter_map(|item| this.within(item, |this| this.variable(item))).collect(),
            None => this.entries(node).filter_map(|(name, value)| this.variable_value(name, value, false)).collect(),
        })
    }

    fn variable(&mut self, item: &Node) -> Option<Variable> {
        if item.get("group").is_some() {
            self.keys(item, "a variable group", &[&["group"]]);
            return self.text_field(item, "group").map(Variable::Group);
        }
        let Some(name) = item.get("name") else {
            self.kind(item, "a variable in a list", &["name", "group"]);
            return None;
        };
        self.keys(item, "a variable", &[&["name", "value", "readonly"]]);
        let read_only = self.flag(item, "readonly").unwrap_or(false);
        self.variable_value(name, item.get("value").unwrap_or(&name.with(Value::Null)), read_only)
    }

    fn variable_value(&mut self, name: &Node, value: &Node, read_only: bool) -> Option<Variable> {
        let value = if value.is_unknown() { self.dynamic(&value.with(Value::Null)) } else { self.dynamic(value) };
        Some(Variable::Value { name: self.text(name)?, value: value?, read_only })
    }
}

fn explain_name(diagnostic: Diagnostic, name: &str, text: &Text, known: &[&str]) -> Diagnostic {
    let help = if name.eq_ignore_ascii_case("parameters") {
        "parameters exist only while templates expand: write `${{ parameters.NAME }}`".into()
    } else {
        format!("it can read {}; text goes in single quotes", known.join(", "))
    };
    diagnostic.at(&narrow(&text.span, name)).help(help).suggest(name, known.iter().copied())
}
