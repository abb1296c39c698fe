//! Parses type names, and looks ahead to tell a type from an expression.

use super::ast::Type;
use super::lexer::TokenKind;
use super::parser::{PRIMITIVES, Parsed, Parser};

/// How many tokens are searched for the `>` that closes type arguments.
const MAX_TYPE_ARGUMENT_TOKENS: usize = 256;

/// Tokens ahead of the parser that could be a type.
pub struct TypeAhead {
    /// How far ahead the first token after the type is.
    pub end: usize,
    /// Whether Groovy takes it for a type by its spelling: it is primitive, capitalised, generic or an array.
    pub looks_like_type: bool,
}

impl Parser<'_> {
    /// How many tokens of type arguments start `from` tokens ahead. It is `None` if a `<` there opens something else.
    fn type_arguments_length(&self, from: usize) -> Option<usize> {
        let mut open = 0;
        for length in 0..MAX_TYPE_ARGUMENT_TOKENS {
            let token = self.ahead(from + length);
            match token.text() {
                "<" => open += 1,
                _ if length == 0 => return Some(0),
                closer @ (">" | ">>" | ">>>") => open -= closer.len() as i32,
                "," | "." | "?" | "[" | "]" | "&" => {}
                _ if matches!(token.kind, TokenKind::Word(_)) => {}
                _ => return None,
            }
            if open <= 0 {
                return (open == 0).then_some(length + 1);
            }
        }
        None
    }

    pub fn skip_type_arguments(&mut self) {
        self.index += self.type_arguments_length(0).unwrap_or(0);
    }

    /// Checks whether a type could start `from` tokens ahead, without consuming it.
    pub fn type_ahead(&self, from: usize) -> Option<TypeAhead> {
        let is_primitive = PRIMITIVES.contains(&self.ahead(from).text());
        if !is_primitive && !self.is_name(from) {
            return None;
        }
        let mut name_end = from + 1;
        while self.ahead(name_end).is(".") && self.is_name(name_end + 1) {
            name_end += 2;
        }
        let is_capitalised = self.ahead(name_end - 1).text().starts_with(char::is_uppercase);
        let mut end = name_end + self.type_arguments_length(name_end)?;
        while self.ahead(end).is("[") && self.ahead(end + 1).is("]") {
            end += 2;
        }
        Some(TypeAhead { end, looks_like_type: is_primitive || is_capitalised || end > name_end })
    }

    pub fn type_name(&mut self) -> Parsed<Type> {
        let mut name = self.dotted_name()?;
        self.skip_type_arguments();
        while self.at("[") && self.ahead(1).is("]") {
            self.index += 2;
            name.push_str("[]");
        }
        Ok(Type(name.into()))
    }

    /// Parses the type before the declared name, if there is one. The caller knows that this is a declaration.
    pub fn leading_type(&mut self) -> Parsed<Option<Type>> {
        self.skip_type_arguments();
        let Some(TypeAhead { end, .. }) = self.type_ahead(0) else { return Ok(None) };
        let next = self.ahead(end);
        let is_quoted_method_name = matches!(next.kind, TokenKind::Literal(_)) && self.ahead(end + 1).is("(");
        let name_follows = self.is_name(end) || next.is("...") || is_quoted_method_name;
        if name_follows && (self.in_brackets || !next.on_new_line) { self.type_name().map(Some) } else { Ok(None) }
    }
}
