//! Turns text into tokens. Line ends are not tokens: each token says whether one comes before it.

use std::sync::Arc;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use pipewright_source::{Diagnostic, SourceFile, Span};

use super::MAX_ERRORS;
use super::ast::{Name, TextRange};
use crate::Value;

const MAX_NUMBER_CHARS: usize = 1000;

/// The longest symbols come first, so that the first match is the right one.
const SYMBOLS: &[&str] = &[
    ">>>=", "<=>", "==~", "..<", "...", ">>>", "<<=", ">>=", "**=", "->", "==", "!=", "<=", ">=", "=~", "&&", "||",
    "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<", ">>", "**", "?.", "?:", "*.", ".&", ".@", "..",
    "(", ")", "[", "]", "{", "}", ",", ";", ":", ".", "?", "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "!",
    "~", "@",
];

#[derive(Debug)]
pub enum TokenKind {
    /// A name or a keyword.
    Word(Name),
    Symbol(&'static str),
    Literal(Value),
    /// A string with interpolations.
    Template(Vec<Piece>),
    End,
}

/// A part of an interpolated string.
#[derive(Debug)]
pub enum Piece {
    Text(String),
    /// The tokens of a `${ }` with its braces, or of a dotted path, followed by `End`.
    Code(Vec<Token>),
}

#[derive(Debug)]
pub struct Token {
    pub kind: TokenKind,
    pub at: TextRange,
    pub on_new_line: bool,
    /// For an opening bracket, the index of the one that closes it.
    pub closer: Option<usize>,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        self.text() == text
    }

    /// The text of a word or symbol. It is empty for other tokens.
    pub fn text(&self) -> &str {
        match &self.kind {
            TokenKind::Word(word) => word,
            TokenKind::Symbol(symbol) => symbol,
            _ => "",
        }
    }

    /// Whether the token can end an operand, so that a `/` after it divides and does not start a slashy string.
    fn ends_operand(&self) -> bool {
        match &self.kind {
            TokenKind::Word(word) => !matches!(&**word, "return" | "case" | "in" | "assert" | "else"),
            TokenKind::Symbol(symbol) => matches!(*symbol, ")" | "]" | "}" | "++" | "--"),
            _ => true,
        }
    }
}

pub struct Lexer<'a> {
    file: &'a Arc<SourceFile>,
    pub offset: usize,
    /// How many interpolations are open.
    pub depth: usize,
    errors: Vec<Diagnostic>,
}

pub fn tokenize(file: &Arc<SourceFile>) -> (Vec<Token>, Vec<Diagnostic>) {
    let mut lexer = Lexer { file, offset: 0, depth: 0, errors: vec![] };
    lexer.eat("\u{feff}");
    if lexer.rest().starts_with("#!") {
        lexer.take_while(|c| c != '\n' && c != '\r');
    }
    let tokens = lexer.tokens(false);
    (tokens, lexer.errors)
}

/// Pairs `token`, which is about to be added to `tokens`, with its opening bracket.
/// `open` holds the indices of the brackets that are not yet closed.
fn match_bracket(token: &Token, tokens: &mut [Token], open: &mut Vec<usize>) {
    let index = tokens.len();
    match token.text() {
        "(" | "[" | "{" => open.push(index),
        ")" | "]" => {
            if let Some(opener) = open.pop_if(|opener| !tokens[*opener].is("{")) {
                tokens[opener].closer = Some(index);
            }
        }
        "}" => {
            // A brace also ends the brackets left open inside it.
            while let Some(opener) = open.pop() {
                if tokens[opener].is("{") {
                    tokens[opener].closer = Some(index);
                    break;
                }
            }
        }
        _ => {}
    }
}

impl<'a> Lexer<'a> {
    pub fn rest(&self) -> &'a str {
        &self.file.text()[self.offset..]
    }

    /// Consumes `text` if it comes next, and returns whether it did.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        if found {
            self.offset += text.len();
        }
        found
    }

    /// Consumes the first of `choices` that comes next, and returns it.
    pub fn eat_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let rest = self.rest();
        let found = choices.iter().copied().find(|choice| rest.starts_with(choice))?;
        self.offset += found.len();
        Some(found)
    }

    pub fn next_char(&mut self) -> Option<char> {
        let c = self.rest().chars().next()?;
        self.offset += c.len_utf8();
        Some(c)
    }

    pub fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let length = rest.find(|c| !wanted(c)).unwrap_or(rest.len());
        self.offset += length;
        &rest[..length]
    }

    pub fn error(&mut self, start: usize, error: Diagnostic) {
        if self.errors.len() < MAX_ERRORS {
            self.errors.push(error.at(&Span::new(self.file, start..self.offset)));
        }
    }

    pub fn token(&self, kind: TokenKind, start: usize) -> Token {
        Token { kind, at: TextRange { start: start as u32, end: self.offset as u32 }, on_new_line: false, closer: None }
    }

    /// Reads tokens up to the end of the file or, if `braced`, up to the brace that closes the first one.
    pub fn tokens(&mut self, braced: bool) -> Vec<Token> {
        let mut tokens = Vec::<Token>::new();
        let mut open_brackets = vec![];
        let mut braces = 0;
        loop {
            let on_new_line = self.skip_blanks();
            let start = self.offset;
            let Some(first) = self.rest().chars().next() else { break };
            let wants_operand = on_new_line || !tokens.last().is_some_and(Token::ends_operand);
            let Some(kind) = self.read_token(first, wants_operand) else { continue };
            let token = Token { on_new_line, ..self.token(kind, start) };
            match_bracket(&token, &mut tokens, &mut open_brackets);
            match token.text() {
                "{" => braces += 1,
                "}" => braces -= 1,
                _ => {}
            }
            tokens.push(token);
            if braced && braces == 0 {
                break;
            }
        }
        tokens.push(self.token(TokenKind::End, self.offset));
        tokens
    }

    /// Skips whitespace, comments and escaped line ends. It returns whether a line ended.
    fn skip_blanks(&mut self) -> bool {
        let mut new_line = false;
        loop {
            new_line |= self.take_while(|c| c.is_ascii_whitespace()).contains(['\n', '\r']);
            let start = self.offset;
            if self.eat("//") {
                self.take_while(|c| c != '\n' && c != '\r');
            } else if self.eat("/*") {
                match self.rest().find("*/") {
                    Some(length) => self.offset += length + 2,
                    None => {
                        self.error(start, Diagnostic::error("this comment is never closed").help("end it with `*/`"));
                        self.offset += self.rest().len();
                    }
                }
            } else if self.eat_any(&["\\\n", "\\\r\n", "\\\r"]).is_none() {
                return new_line;
            }
        }
    }

    /// Reads the token that starts with `first`. It reports and skips a character that starts none.
    fn read_token(&mut self, first: char, wants_operand: bool) -> Option<TokenKind> {
        let start = self.offset;
        let rest = self.rest();
        if matches!(first, '\'' | '"') || (wants_operand && (first == '/' || rest.starts_with("$/"))) {
            return Some(self.string());
        }
        if first.is_ascii_digit() {
            let number = self.number().unwrap_or_else(|| {
                self.error(start, Diagnostic::error("this is not a valid number"));
                Value::Int(0)
            });
            return Some(TokenKind::Literal(number));
        }
        if first.is_alphabetic() || matches!(first, '_' | '$') {
            return Some(TokenKind::Word(self.take_while(|c| c.is_alphanumeric() || matches!(c, '_' | '$')).into()));
        }
        if let Some(symbol) = self.eat_any(SYMBOLS) {
            return Some(TokenKind::Symbol(symbol));
        }
        self.next_char();
        let error = Diagnostic::error(format!("unexpected character `{}`", first.escape_debug()));
        let error = match first {
            '#' => error.help("a comment starts with `//`, and `#!` counts only at the very start of the file"),
            '‘' | '’' | '“' | '”' => error.help("use straight quotes"),
            _ => error,
        };
        self.error(start, error);
        None
    }

    /// Consumes a number's fraction or exponent: one of `marks`, if a digit follows it, and then the digits.
    fn digits_after(&mut self, marks: &[&str]) {
        let rest = self.rest();
        let mut after_mark = marks.iter().filter_map(|mark| rest.strip_prefix(mark));
        if let Some(digits) = after_mark.find(|after| after.starts_with(|c: char| c.is_ascii_digit())) {
            self.offset += rest.len() - digits.len();
            self.take_while(|c| c.is_ascii_digit() || c == '_');
        }
    }

    fn number(&mut self) -> Option<Value> {
        let radix = match self.eat_any(&["0x", "0X", "0b", "0B"]) {
            Some("0x" | "0X") => 16,
            Some(_) => 2,
            None => 10,
        };
        let start = self.rest();
        let integer_part = self.take_while(|c| c.is_digit(radix) || c == '_');
        if radix == 10 {
            self.digits_after(&["."]);
            self.digits_after(&["e", "E", "e-", "E-", "e+", "E+"]);
        }
        let written = &start[..start.len() - self.rest().len()];
        let digits = written.replace('_', "");
        if digits.len() > MAX_NUMBER_CHARS {
            return None;
        }
        let is_integer = written == integer_part;
        let suffix = self.take_while(char::is_alphanumeric).to_ascii_lowercase();
        match suffix.as_str() {
            "d" => digits.parse().ok().map(Value::Double),
            "f" => digits.parse().ok().map(Value::Float),
            "" | "g" if !is_integer => Value::decimal(digits.parse::<BigDecimal>().ok()?).ok(),
            suffix if is_integer => {
                let radix = if radix == 10 && digits.starts_with('0') { 8 } else { radix };
                let number = BigInt::parse_bytes(digits.as_bytes(), radix)?;
                match suffix {
                    "" | "i" => Some(Value::narrowest_integer(number)),
                    "l" => i64::try_from(number).ok().map(Value::Long),
                    "g" => Some(Value::Big(number.into())),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
