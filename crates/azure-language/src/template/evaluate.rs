//! The first pass over a file: its expressions and directives give way to values. Results are never parsed again.

use pipewright_source::{Diagnostic, Span};

use super::syntax::{Code, Key, Part, Syntax, repeated_keys};
use super::{Expander, Place};
use crate::expression::EvaluationError;
use crate::{Node, Value, limits};

/// Where a run of `if`, `elseif` and `else` stands.
#[derive(Clone, Copy, PartialEq)]
enum Branches {
    None,
    Open,
    Taken,
}

impl Expander<'_> {
    pub(super) fn evaluate(&mut self, syntax: &Syntax, place: Place) -> Node {
        let scoped = matches!(place, Place::Stage | Place::Job);
        self.scope.variables.extend(scoped.then(Default::default));
        let node = self.evaluate_in_scope(syntax, place);
        if scoped {
            self.scope.variables.pop();
        }
        if node.depth() > limits::NESTING {
            let message = format!("this expands to a value nested deeper than the limit of {}", limits::NESTING);
            self.stop(Diagnostic::error(message).at(&node.span));
            return node.with(Value::Unknown);
        }
        node
    }

    fn evaluate_in_scope(&mut self, syntax: &Syntax, place: Place) -> Node {
        let node = match syntax {
            Syntax::Literal(node) if self.spend(node.weight(), &node.span) => node.clone(),
            Syntax::Literal(node) => node.with(Value::Unknown),
            Syntax::Whole(code) => {
                let value = self.value(code);
                Node::new(if self.spend(value.weight(), &code.span) { value } else { Value::Unknown }, &code.span)
            }
            Syntax::Text(span, parts) => Node::new(self.interpolate(parts, span), span),
            Syntax::List(span, items) => {
                let mut out = Vec::with_capacity(items.len());
                self.items(items, place, &mut out);
                self.spend(limits::VALUE_BYTES, span);
                return Node::new(Value::array(out), span);
            }
            Syntax::Map(span, entries) => {
                let mut out = Vec::with_capacity(entries.len());
                self.entries(entries, place, &mut out);
                self.spend(limits::VALUE_BYTES, span);
                return self.mapping(out, span);
            }
        };
        if place == Place::Variables { self.declare(&node) } else { node }
    }

    pub(super) fn mapping(&mut self, mut entries: Vec<(Node, Node)>, span: &Span) -> Node {
        let mut errors = Vec::new();
        let (repeated, mut position) = (repeated_keys(&entries, |error| errors.push(error)), 0..);
        if !self.guessed {
            errors.into_iter().for_each(|error| self.report(error));
        }
        entries.retain(|_| position.next().is_some_and(|at| repeated.binary_search(&at).is_err()));
        Node::new(Value::object(entries), span)
    }

    fn value(&mut self, code: &Code) -> Value {
        code.expression.evaluate(&self.scope).unwrap_or_else(|error| self.fail(&error, &code.span))
    }

    fn interpolate(&mut self, parts: &[Part], span: &Span) -> Value {
        let (mut whole, mut known) = (String::new(), true);
        for part in parts {
            match part {
                Part::Text(text) => whole.push_str(text),
                Part::Code(code) => {
                    let value = self.value(code);
                    match value.text() {
                        Some(text) => whole.push_str(&text),
                        None => known = false,
                    }
                    if value.depth() > 0 {
                        self.fail(&EvaluationError::NotText(value.describe()), &code.span);
                    }
                }
            }
            if whole.len() > limits::TEXT_BYTES {
                return self.fail(&EvaluationError::TooLong, span);
            }
        }
        if self.spend(limits::VALUE_BYTES + whole.len(), span) && known { whole.into() } else { Value::Unknown }
    }

    /// Calls `body` as often as a directive says: never, once, or once for each member.
    fn direct(&mut self, key: &Key, branches: &mut Branches, body: &mut dyn FnMut(&mut Self)) {
        let condition = match key {
            Key::Name(_) | Key::Insert => {
                *branches = Branches::None;
                return body(self);
            }
            Key::Each(name, source) => {
                *branches = Branches::None;
                return self.each(name, source, body);
            }
            Key::ElseIf(Code { span, .. }) | Key::Else(span) if *branches == Branches::None => {
                let error = Diagnostic::error("this branch follows no `${{ if }}`").at(span);
                return self
                    .report(error.help("put it after an `if` in the same list or mapping, at the same indentation"));
            }
            Key::If(condition) => {
                *branches = Branches::Open;
                Some(condition)
            }
            Key::ElseIf(condition) => Some(condition),
            Key::Else(_) => None,
        };

        if *branches == Branches::Open && condition.is_none_or(|code| self.holds(code)) {
            *branches = Branches::Taken;
            body(self);
        }
        if condition.is_none() {
            *branches = Branches::None;
        }
    }

    /// A condition that is unknown counts as true, so that what it guards is still checked.
    fn holds(&mut self, condition: &Code) -> bool {
        let truth = self.value(condition).truth();
        self.guessed |= truth.is_none();
        truth.unwrap_or(true)
    }

    fn each(&mut self, name: &str, source: &Code, body: &mut dyn FnMut(&mut Self)) {
        let mut turn = |this: &mut Self, member: Value| {
            this.scope.frame.loops.push((name.into(), member));
            body(this);
            this.scope.frame.loops.pop();
            this.spend(limits::VALUE_BYTES, &source.span)
        };
        let pair = |(key, value): &(Node, Node)| {
            Value::object(vec![(key.with("key".into()), key.clone()), (key.with("value".into()), value.clone())])
        };
        match self.value(source) {
            Value::Array(array) => _ = array.members.iter().all(|item| turn(self, item.value.clone())),
            Value::Object(object) => _ = object.members.iter().all(|entry| turn(self, pair(entry))),
            Value::Unknown => _ = turn(self, Value::Unknown),
            blank if blank.is_blank() => {}
            other => {
                let error = Diagnostic::error(format!("`each` needs a list or a mapping, not {}", other.describe()));
                self.report(error.at(&source.span).help("use `split` to make a list of text"));
            }
        }
    }

    fn items(&mut self, items: &[Syntax], place: Place, out: &mut Vec<Node>) {
        let mut branches = Branches::None;
        for item in items {
            match item {
                _ if self.stopped => return,
                Syntax::Map(_, entries) if entries.iter().all(|(key, body)| yields_items(key, body)) => {
                    for (key, body) in entries {
                        self.direct(key, &mut branches, &mut |this| match body {
                            Syntax::List(_, items) => this.items(items, place, out),
                            Syntax::Map(..) => this.items(std::slice::from_ref(body), place, out),
                            body => this.item(body, true, place, out),
                        });
                    }
                }
                // Here the directives choose one item's keys, and there is no item if they choose none.
                Syntax::Map(span, entries) if entries.iter().all(|(key, _)| is_branch(key)) => {
                    let mut chosen = Vec::new();
                    self.entries_after(&mut branches, entries, place.item(), &mut chosen);
                    if !chosen.is_empty() {
                        let item = self.mapping(chosen, span);
                        self.add_item(item, place, out);
                    }
                }
                item => self.item(item, matches!(item, Syntax::Whole(_)), place, out),
            }
        }
    }

    fn item(&mut self, syntax: &Syntax, splice: bool, place: Place, out: &mut Vec<Node>) {
        let node = self.evaluate(syntax, place.item());
        match node.items() {
            Some(items) if splice => items.iter().for_each(|item| self.add_item(item.or_at(&node.span), place, out)),
            _ if splice && (matches!(node.value, Value::Null) || node.plain && node.is_blank()) => {}
            _ => self.add_item(node, place, out),
        }
    }

    fn add_item(&mut self, item: Node, place: Place, out: &mut Vec<Node>) {
        if place == Place::Variables { self.declare_item(&item, out) } else { out.push(item) }
    }

    pub(super) fn entries(&mut self, entries: &[(Key, Syntax)], place: Place, out: &mut Vec<(Node, Node)>) {
        self.entries_after(&mut Branches::None, entries, place, out);
    }

    fn entries_after(
        &mut self,
        branches: &mut Branches,
        entries: &[(Key, Syntax)],
        place: Place,
        out: &mut Vec<(Node, Node)>,
    ) {
        for (key, value) in entries {
            match key {
                _ if self.stopped => return,
                Key::Name(name) => {
                    let name = self.key(name);
                    let value = self.evaluate(value, place.under(name.key()));
                    if place == Place::Variables {
                        self.scope.define(&name, &value);
                    }
                    out.push((name, value));
                }
                directive => self.direct(directive, branches, &mut |this| this.merge(value, place, out)),
            }
        }
    }

    fn key(&mut self, syntax: &Syntax) -> Node {
        let key = self.evaluate(syntax, Place::Other);
        match key.text() {
            _ if key.as_str().is_some() || key.is_unknown() => key.clone(),
            Some(text) => key.with(text.as_ref().into()),
            None => key.with(self.fail(&EvaluationError::NotText(key.describe()), &key.span)),
        }
    }

    /// Adds what a directive guards to the mapping that it stands in.
    fn merge(&mut self, body: &Syntax, place: Place, out: &mut Vec<(Node, Node)>) {
        if let Syntax::Map(_, entries) = body {
            return self.entries(entries, place, out);
        }
        let node = self.evaluate_in_scope(body, if place == Place::Variables { place } else { Place::Other });
        match node.entries() {
            Some(entries) => {
                for (key, value) in entries {
                    let declares = place.under(key.key()) == Place::Variables;
                    out.push((key.clone(), if declares { self.declare(value) } else { value.clone() }));
                }
            }
            None if node.is_unknown() => out.push((node.clone(), node)),
            None if node.is_empty() => {}
            None => {
                let error = Diagnostic::error(format!("expected a mapping to merge here, not {}", node.describe()));
                self.report(error.at(&node.span).help("in a list, start the directive with `- `"));
            }
        }
    }
}

fn is_branch(key: &Key) -> bool {
    matches!(key, Key::If(_) | Key::ElseIf(_) | Key::Else(_))
}

/// Whether a directive in a list item adds items to the list, rather than keys to that item.
fn yields_items(key: &Key, body: &Syntax) -> bool {
    let holds_keys = match body {
        Syntax::Map(_, entries) => !entries.iter().all(|(key, body)| yields_items(key, body)),
        Syntax::Literal(node) => node.entries().is_some(),
        _ => false,
    };
    (is_branch(key) || matches!(key, Key::Each(..))) && !holds_keys
}
