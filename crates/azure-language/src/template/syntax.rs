//! A file with its `${{ }}` parsed, once, however often it is used. Untaken branches must parse too.

use pipewright_source::{Diagnostic, Diagnostics, Span};

use crate::expression::{self, Expression, Function};
use crate::{Node, Value, limits, narrow};

pub(super) enum Syntax {
    /// It holds no expression, so every use shares it.
    Literal(Node),
    /// A scalar that is one expression, and keeps that expression's type.
    Whole(Code),
    Text(Span, Vec<Part>),
    List(Span, Vec<Syntax>),
    Map(Span, Vec<(Key, Syntax)>),
}

pub(super) enum Part {
    Text(String),
    Code(Code),
}

pub(super) struct Code {
    pub expression: Expression,
    pub span: Span,
}

pub(super) enum Key {
    Name(Syntax),
    If(Code),
    ElseIf(Code),
    Else(Span),
    Each(String, Code),
    Insert,
}

impl Key {
    pub fn literal(&self) -> Option<&str> {
        if let Self::Name(Syntax::Literal(name)) = self { name.as_str() } else { None }
    }
}

pub(super) fn parse(node: &Node, diagnostics: &mut Diagnostics) -> Syntax {
    Parser { names: vec!["parameters".into(), "variables".into()], diagnostics }.node(node)
}

/// Reports the keys that repeat, ignoring case, and gives the position of each.
pub(super) fn repeated_keys(entries: &[(Node, Node)], mut report: impl FnMut(Diagnostic)) -> Vec<usize> {
    let lower = |at: usize| entries[at].0.key().bytes().map(|byte| byte.to_ascii_lowercase());
    let mut order: Vec<usize> = (0..entries.len()).filter(|at| !entries[*at].0.is_unknown()).collect();
    order.sort_by(|a, b| {
        entries[*a].0.key().len().cmp(&entries[*b].0.key().len()).then_with(|| lower(*a).cmp(lower(*b)))
    });
    let mut repeated = Vec::new();
    for pair in order.windows(2) {
        let (first, second) = (&entries[pair[0]].0, &entries[pair[1]].0);
        if first.key().eq_ignore_ascii_case(second.key()) {
            let error =
                Diagnostic::error(format!("`{}` is already a key of this mapping", second.key())).at(&second.span);
            report(
                error
                    .related(&first.span, "first set here")
                    .help("keep one; keys ignore case, and none overrides another"),
            );
            repeated.push(pair[1]);
        }
    }
    repeated.sort_unstable();
    repeated
}

struct Parser<'a> {
    /// The contexts, and the names of the loops around the current node.
    names: Vec<String>,
    diagnostics: &'a mut Diagnostics,
}

/// The text before the first `${{`, what stands inside it, and the text after its `}}`.
fn next_expression(text: &str) -> Option<(&str, Option<(&str, &str)>)> {
    let (before, rest) = text.split_once("${{")?;
    let mut quoted = false;
    let end = rest.as_bytes().windows(2).position(|pair| {
        quoted ^= pair[0] == b'\'';
        !quoted && pair == b"}}"
    });
    Some((before, end.map(|end| (&rest[..end], &rest[end + 2..]))))
}

/// A key's first word and the rest, if it is one expression.
fn directive(key: &str) -> Option<(&str, &str)> {
    let ("", Some((inside, ""))) = next_expression(key.trim())? else { return None };
    let inside = inside.trim();
    let (word, rest) = inside.split_once(char::is_whitespace).unwrap_or((inside, ""));
    Some((word, rest.trim()))
}

impl Parser<'_> {
    fn report(&mut self, diagnostic: Diagnostic) {
        if self.diagnostics.len() < limits::ERRORS {
            self.diagnostics.push(diagnostic);
        }
    }

    fn node(&mut self, node: &Node) -> Syntax {
        let is_literal = |syntax: &Syntax| matches!(syntax, Syntax::Literal(_));
        match &node.value {
            Value::String(text) if text.contains("${{") => return self.scalar(text, &node.span),
            Value::Array(array) => {
                let items: Vec<_> = array.members.iter().map(|item| self.node(item)).collect();
                if !items.iter().all(is_literal) {
                    return Syntax::List(node.span.clone(), items);
                }
            }
            Value::Object(object) => {
                let entries: Vec<_> = object.members.iter().map(|(key, value)| self.entry(key, value)).collect();
                if !entries.iter().all(|(key, value)| key.literal().is_some() && is_literal(value)) {
                    let written = object.members.iter().zip(&entries).filter(|(_, (key, _))| key.literal().is_some());
                    repeated_keys(&written.map(|(entry, _)| entry.clone()).collect::<Vec<_>>(), |error| {
                        self.report(error)
                    });
                    return Syntax::Map(node.span.clone(), entries);
                }
                repeated_keys(&object.members, |error| self.report(error));
            }
            _ => {}
        }
        Syntax::Literal(node.clone())
    }

    fn entry(&mut self, key: &Node, value: &Node) -> (Key, Syntax) {
        let (span, names) = (&key.span, self.names.len());
        let key = match directive(key.key()) {
            Some(("if", condition)) => Key::If(self.code(condition, span)),
            Some(("elseif", condition)) => Key::ElseIf(self.code(condition, span)),
            Some(("else", "")) => Key::Else(span.clone()),
            Some(("else", _)) => {
                self.report(Diagnostic::error("`else` takes no condition").at(span).help("write `${{ elseif … }}`"));
                Key::ElseIf(unknown(span))
            }
            Some(("insert", "")) => Key::Insert,
            Some(("each", header)) => self.each(header, span),
            _ => Key::Name(self.node(key)),
        };
        let value = self.node(value);
        self.names.truncate(names);
        (key, value)
    }

    fn each(&mut self, header: &str, span: &Span) -> Key {
        let (name, rest) = header.split_once(char::is_whitespace).unwrap_or((header, ""));
        let source = match rest.trim_start().split_once(char::is_whitespace) {
            Some(("in", source)) => self.code(source, span),
            _ => {
                self.report(Diagnostic::error("expected `${{ each NAME in EXPRESSION }}`").at(span));
                unknown(span)
            }
        };
        if self.names.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            let error = Diagnostic::error(format!("the name `{name}` is already in use here")).at(span);
            self.report(error.help("give this loop another name"));
        }
        self.names.push(name.into());
        Key::Each(name.into(), source)
    }

    fn scalar(&mut self, mut text: &str, span: &Span) -> Syntax {
        let (mut parts, mut unsearched) = (Vec::new(), span.clone());
        while let Some((before, closed)) = next_expression(text) {
            let Some((inside, after)) = closed else {
                let error = Diagnostic::error("this `${{` has no closing `}}`").at(&narrow(&unsearched, "${{"));
                self.report(error.help("close it, and any `'` inside it"));
                return Syntax::Whole(unknown(span));
            };
            // Folding and escapes make a scalar differ from its source, so each expression is looked for there.
            let start = unsearched.range().start + unsearched.text().find("${{").unwrap_or(0);
            let rest = Span::new(span.file(), start..span.range().end);
            let length = next_expression(rest.text()).and_then(|(_, closed)| closed).map_or(0, |(it, _)| it.len() + 5);
            unsearched = Span::new(span.file(), start + length..span.range().end);
            let place = if length == 0 { span.clone() } else { Span::new(span.file(), start..start + length) };
            parts.extend((!before.is_empty()).then(|| Part::Text(before.into())));
            parts.push(Part::Code(self.code(inside, &place)));
            text = after;
        }
        parts.extend((!text.is_empty()).then(|| Part::Text(text.into())));
        match <[Part; 1]>::try_from(parts) {
            Ok([Part::Code(code)]) => Syntax::Whole(code),
            Ok(parts) => Syntax::Text(span.clone(), parts.into()),
            Err(parts) => Syntax::Text(span.clone(), parts),
        }
    }

    fn code(&mut self, text: &str, span: &Span) -> Code {
        match self.expression(text, span) {
            Ok(expression) => Code { expression, span: span.clone() },
            Err(error) => {
                self.report(error);
                unknown(span)
            }
        }
    }

    fn expression(&self, text: &str, span: &Span) -> Result<Expression, Diagnostic> {
        let expression = expression::parse(text).map_err(|error| match text.split_whitespace().next() {
            Some(word @ ("if" | "elseif" | "each")) => {
                let error = Diagnostic::error(format!("`{word}` can only be a whole key")).at(span);
                error.help("end the line with `:` and put what it guards below; within a value, use `iif`")
            }
            _ => error.at(span),
        })?;
        let names: Vec<&str> = self.names.iter().map(String::as_str).collect();
        if let Some(name) = expression.unknown_name(&names) {
            let error =
                Diagnostic::error(format!("`{name}` is not known in a template expression")).at(&narrow(span, name));
            return Err(error.help("it sees `parameters`, `variables` and the names of loops").suggest(name, names));
        }
        if let Some(function) = expression.find_call(|function| function.is_status() || function == Function::Counter) {
            let error = Diagnostic::error(format!("`{}()` has no value until the pipeline runs", function.name()));
            return Err(error.at(span).help("use it in a `condition`, or in a `$[ ]` variable"));
        }
        Ok(expression)
    }
}

fn unknown(span: &Span) -> Code {
    Code { expression: Expression::Literal(Value::Unknown), span: span.clone() }
}
