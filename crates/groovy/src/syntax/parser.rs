//! The parser's position in the tokens, and how it recovers from a syntax error.

use std::sync::Arc;

use pipewright_source::{Diagnostic, SourceFile};

use super::ast::{Name, TextRange};
use super::lexer::{Token, TokenKind};
use super::{MAX_DEPTH, MAX_ERRORS};

pub type Parsed<T> = Result<T, Box<Diagnostic>>;

pub const PRIMITIVES: &[&str] = &["boolean", "byte", "char", "double", "float", "int", "long", "short", "void"];
pub const MODIFIERS: &[&str] = &[
    "def",
    "abstract",
    "final",
    "native",
    "private",
    "protected",
    "public",
    "static",
    "strictfp",
    "synchronized",
    "transient",
    "volatile",
];
const KEYWORDS: &[&str] = &[
    "as",
    "assert",
    "break",
    "case",
    "catch",
    "class",
    "continue",
    "default",
    "do",
    "else",
    "enum",
    "extends",
    "false",
    "finally",
    "for",
    "if",
    "implements",
    "import",
    "in",
    "instanceof",
    "interface",
    "new",
    "null",
    "package",
    "return",
    "super",
    "switch",
    "this",
    "throw",
    "throws",
    "true",
    "try",
    "while",
];

pub struct Parser<'a> {
    pub file: &'a Arc<SourceFile>,
    pub tokens: &'a [Token],
    pub index: usize,
    pub errors: &'a mut Vec<Diagnostic>,
    /// Whether the parser is inside `( )` or `[ ]`, where a line end does not end a statement.
    pub in_brackets: bool,
    /// How deep in the syntax tree the parser is.
    pub depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(file: &'a Arc<SourceFile>, tokens: &'a [Token], errors: &'a mut Vec<Diagnostic>, depth: usize) -> Self {
        Self { file, tokens, index: 0, errors, in_brackets: false, depth }
    }

    /// The token `distance` places ahead, or the `End` token if there are too few.
    pub fn ahead(&self, distance: usize) -> &'a Token {
        &self.tokens[(self.index + distance).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> &'a Token {
        self.ahead(0)
    }

    pub fn advance(&mut self) -> &'a Token {
        let token = self.peek();
        if !self.at_end() {
            self.index += 1;
        }
        token
    }

    pub fn at(&self, text: &str) -> bool {
        self.peek().is(text)
    }

    pub fn at_end(&self) -> bool {
        matches!(self.peek().kind, TokenKind::End)
    }

    pub fn same_line(&self) -> bool {
        self.in_brackets || !self.peek().on_new_line
    }

    /// Consumes the next token if it is `text`, and returns whether it did.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    /// The range from `start` to the last token consumed.
    pub fn range_from(&self, start: TextRange) -> TextRange {
        start.to(self.tokens[self.index.saturating_sub(1)].at)
    }

    /// Whether the token `distance` places ahead is a word that is not reserved.
    pub fn is_name(&self, distance: usize) -> bool {
        let TokenKind::Word(word) = &self.ahead(distance).kind else { return false };
        ![KEYWORDS, MODIFIERS, PRIMITIVES].iter().any(|reserved| reserved.contains(&&**word))
    }

    pub fn name(&mut self) -> Parsed<Name> {
        if self.is_name(0) { self.word() } else { Err(self.unexpected("a name")) }
    }

    /// Parses a name where a keyword may also serve as one, as after a dot.
    pub fn word(&mut self) -> Parsed<Name> {
        let TokenKind::Word(word) = &self.peek().kind else { return Err(self.unexpected("a name")) };
        self.advance();
        Ok(word.clone())
    }

    pub fn error(&self, at: TextRange, message: impl Into<String>) -> Box<Diagnostic> {
        Box::new(Diagnostic::error(message).at(&at.span(self.file)))
    }

    pub fn unexpected(&self, wanted: &str) -> Box<Diagnostic> {
        let token = self.peek();
        let found = match &token.kind {
            TokenKind::End => "the end of the file".into(),
            TokenKind::Literal(value) if value.is_number() => "a number".into(),
            TokenKind::Literal(_) | TokenKind::Template(_) => "a string".into(),
            _ => format!("`{}`", token.text()),
        };
        self.error(token.at, format!("expected {wanted}, found {found}"))
    }

    /// Counts one more level of the tree, such as an operator in a chain. [`Self::nested`] restores the count.
    pub fn deepen(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            let message = format!("blocks, brackets and chained operations go more than {MAX_DEPTH} deep here");
            return Err(self.error(self.peek().at, message));
        }
        Ok(())
    }

    /// Runs `parse` one level deeper in the tree.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let depth = self.depth;
        let parsed = self.deepen().and_then(|()| parse(self));
        self.depth = depth;
        parsed
    }

    /// Parses what lies between `open` and `close`.
    pub fn enclosed<T>(&mut self, open: &str, close: &str, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        let opener = self.peek();
        self.expect(open)?;
        let outer = std::mem::replace(&mut self.in_brackets, open != "{");
        let parsed = self.nested(parse);
        self.in_brackets = outer;
        let parsed = parsed?;
        if opener.closer.is_none() && !self.at(close) {
            return Err(self.error(opener.at, format!("this `{open}` is never closed")));
        }
        self.expect(close)?;
        Ok(parsed)
    }

    /// Parses items separated by commas, up to `close`. A trailing comma is allowed.
    pub fn separated<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = vec![];
        while !self.at(close) {
            items.push(item(self)?);
            if !self.eat(",") {
                break;
            }
        }
        Ok(items)
    }

    pub fn at_statement_end(&self) -> bool {
        self.peek().on_new_line || self.at_end() || matches!(self.peek().text(), ";" | "}" | "else")
    }

    /// Parses statements or members up to one of `stops`. After an error it continues at the next statement.
    pub fn each_line(&mut self, stops: &[&str], mut line: impl FnMut(&mut Self) -> Parsed<()>) {
        loop {
            while self.eat(";") {}
            if self.at_end() || stops.contains(&self.peek().text()) {
                return;
            }
            let start = self.index;
            let error = match self.nested(&mut line) {
                Ok(()) if self.at_statement_end() || self.tokens[self.index - 1].is("}") => continue,
                Ok(()) if stops.contains(&self.peek().text()) => continue,
                Ok(()) => self.unexpected("the end of the statement"),
                Err(error) => error,
            };
            if self.errors.len() < MAX_ERRORS {
                self.errors.push(*error);
            }
            self.skip_failed_statement(start);
        }
    }

    /// Moves past the statement that starts at token `start`, in which the parser has just failed.
    /// Matched brackets are skipped whole, and at least one token is skipped so that parsing makes progress.
    fn skip_failed_statement(&mut self, start: usize) {
        let failed_at = self.index;
        self.index = start;
        while !self.at_end() {
            self.index = self.peek().closer.unwrap_or(self.index) + 1;
            if self.at("}") || (self.index >= failed_at && self.at_statement_end()) {
                return;
            }
        }
    }
}
