//! Parses text into an [`Expression`]. The language has calls, lookups and literals, and no operators.

use pipewright_source::{Diagnostic, Span, closest};

use super::convert::{parse_boolean, parse_number, parse_version};
use super::{Expression, Function};
use crate::{Value, limits, narrow};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    /// The text to underline. It is empty if no one token is to blame.
    pub token: String,
    pub help: Option<String>,
}

impl SyntaxError {
    /// Converts the error to a diagnostic. `span` is where the expression is written.
    pub(crate) fn at(self, span: &Span) -> Diagnostic {
        Diagnostic { help: self.help, ..Diagnostic::error(self.message).at(&narrow(span, &self.token)) }
    }
}

pub fn parse(text: &str) -> Result<Expression, SyntaxError> {
    let mut parser = Parser { rest: text };
    let expression = parser.expression(1)?;
    if parser.peek().is_some() { Err(parser.unexpected("the end of the expression")) } else { Ok(expression) }
}

struct Parser<'a> {
    rest: &'a str,
}

fn error(message: String, token: &str, help: Option<String>) -> SyntaxError {
    SyntaxError { message, token: token.into(), help }
}

fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

impl<'a> Parser<'a> {
    /// Skips white space and returns the next character.
    fn peek(&mut self) -> Option<char> {
        self.rest = self.rest.trim_start();
        self.rest.chars().next()
    }

    fn eat(&mut self, wanted: char) -> bool {
        let found = self.peek() == Some(wanted);
        if found {
            self.rest = &self.rest[1..];
        }
        found
    }

    fn take_while(&mut self, keep: impl Fn(char) -> bool) -> &'a str {
        self.rest = self.rest.trim_start();
        let end = self.rest.find(|c| !keep(c)).unwrap_or(self.rest.len());
        let (taken, rest) = self.rest.split_at(end);
        self.rest = rest;
        taken
    }

    fn expression(&mut self, mut depth: usize) -> Result<Expression, SyntaxError> {
        check_depth(depth)?;
        let mut expression = self.operand(depth)?;
        while !matches!(expression, Expression::Literal(_)) && matches!(self.peek(), Some('.' | '[')) {
            depth += 1;
            check_depth(depth)?;
            let base = Box::new(expression);
            expression = match self.key(depth)? {
                Some(key) => Expression::Index(base, Box::new(key)),
                None => Expression::Wildcard(base),
            };
        }
        Ok(expression)
    }

    /// Parses the key after `.` or inside `[ ]`. Returns `None` for the wildcard `*`.
    fn key(&mut self, depth: usize) -> Result<Option<Expression>, SyntaxError> {
        if self.eat('[') {
            let key = if self.eat('*') { None } else { Some(self.expression(depth)?) };
            return if self.eat(']') { Ok(key) } else { Err(self.unexpected("`]`")) };
        }
        self.eat('.');
        if self.eat('*') {
            return Ok(None);
        }
        match self.take_while(|c| is_name_part(c) || c == '-') {
            "" => Err(self.unexpected("a name after `.`")),
            name => Ok(Some(Expression::Literal(name.into()))),
        }
    }

    fn operand(&mut self, depth: usize) -> Result<Expression, SyntaxError> {
        match self.peek() {
            Some('\'') => self.string(),
            Some('0'..='9' | '-' | '.') => {
                let word = self.take_while(|c| is_name_part(c) || c == '-' || c == '.');
                match parse_number(word).map(Value::Number).or_else(|| parse_version(word)) {
                    Some(value) => Ok(Expression::Literal(value)),
                    None => {
                        Err(error(format!("`{word}` is not a number"), word, Some("put text in single quotes".into())))
                    }
                }
            }
            Some(first) if is_name_part(first) => {
                let name = self.take_while(|c| is_name_part(c) || c == '-');
                if self.eat('(') {
                    return self.call(name, depth);
                }
                Ok(match parse_boolean(name) {
                    Some(flag) => Expression::Literal(Value::Boolean(flag)),
                    None => Expression::Name(name.into()),
                })
            }
            _ => Err(self.unexpected("a value")),
        }
    }

    /// Parses text in single quotes, within which two quotes stand for one.
    fn string(&mut self) -> Result<Expression, SyntaxError> {
        let whole = self.rest;
        let mut text = String::new();
        loop {
            let Some((part, rest)) = self.rest[1..].split_once('\'') else {
                return Err(error("this text has no closing `'`".into(), whole.trim_end(), None));
            };
            text.push_str(part);
            self.rest = rest;
            if !rest.starts_with('\'') {
                return Ok(Expression::Literal(text.into()));
            }
            text.push('\'');
        }
    }

    fn call(&mut self, name: &str, depth: usize) -> Result<Expression, SyntaxError> {
        let Some((function, arity)) = Function::named(name) else {
            let help = closest(name, Function::names()).map(|name| format!("did you mean `{name}`?"));
            return Err(error(format!("there is no function `{name}`"), name, help));
        };
        let mut arguments = Vec::new();
        while !self.eat(')') {
            if !arguments.is_empty() && !self.eat(',') {
                return Err(self.unexpected("`,` or `)`"));
            }
            arguments.push(self.expression(depth + 1)?);
        }
        if arity.contains(&arguments.len()) {
            return Ok(Expression::Call(function, arguments));
        }
        let wanted = match (*arity.start(), *arity.end()) {
            (least, usize::MAX) => format!("at least {least}"),
            (least, most) if least == most => least.to_string(),
            (least, most) => format!("{least} to {most}"),
        };
        let plural = if *arity.end() == 1 { "" } else { "s" };
        Err(error(format!("`{name}` takes {wanted} argument{plural}, not {}", arguments.len()), name, None))
    }

    fn unexpected(&mut self, wanted: &str) -> SyntaxError {
        let Some(first) = self.peek() else {
            return error(format!("expected {wanted}, but the expression ends"), "", None);
        };
        let token = match first {
            '=' | '!' | '<' | '>' | '&' | '|' => self.take_while(|c| "=!<>&|".contains(c)),
            first if is_name_part(first) => self.take_while(is_name_part),
            first => &self.rest[..first.len_utf8()],
        };
        let instead = |call: &str| Some(format!("expressions have no operators: write `{call}`"));
        let help = match token {
            "=" | "==" => instead("eq(a, b)"),
            "!=" | "<>" => instead("ne(a, b)"),
            "&&" | "and" => instead("and(a, b)"),
            "||" | "or" => instead("or(a, b)"),
            "!" => instead("not(a)"),
            "<" | "<=" | ">" | ">=" => instead("lt(a, b)`, `le`, `gt` or `ge"),
            "+" => instead("format('{0}{1}', a, b)"),
            "\"" => Some("text goes in single quotes".into()),
            "$" => Some("inside an expression, read a variable as `variables['name']`".into()),
            "(" => Some("parentheses only follow a function's name".into()),
            _ => None,
        };
        error(format!("expected {wanted}, but found `{token}`"), token, help)
    }
}

fn check_depth(depth: usize) -> Result<(), SyntaxError> {
    let limit = limits::EXPRESSION_DEPTH;
    if depth > limit {
        return Err(error(format!("this expression is nested deeper than the limit of {limit}"), "", None));
    }
    Ok(())
}
