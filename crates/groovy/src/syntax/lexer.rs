//! Text to tokens. Line ends are not tokens: each token says whether one comes before it.

use std::sync::Arc;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use pipewright_source::{Diagnostic, SourceFile, Span};

use super::MAX_ERRORS;
use super::ast::{At, Name};
use crate::Value;

const MAX_NUMBER_CHARS: usize = 1000;

/// Longest first, so that the first match is the right one.
const SYMBOLS: &[&str] = &[
    ">>>=", "<=>", "==~", "..<", "...", ">>>", "<<=", ">>=", "**=", "->", "==", "!=", "<=", ">=", "=~", "&&", "||",
    "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<", ">>", "**", "?.", "?:", "*.", ".&", ".@", "..",
    "(", ")", "[", "]", "{", "}", ",", ";", ":", ".", "?", "=", "<", ">", "+", "-", "*", "/", "%", "&", "|", "^", "!",
    "~", "@",
];

#[derive(Debug)]
pub enum Kind {
    /// A name or a keyword.
    Word(Name),
    Symbol(&'static str),
    Literal(Value),
    Template(Vec<Piece>),
    End,
}

#[derive(Debug)]
pub enum Piece {
    Text(String),
    /// A `${ }` with its braces, or a dotted path, and then `End`.
    Code(Vec<Token>),
}

#[derive(Debug)]
pub struct Token {
    pub kind: Kind,
    pub at: At,
    pub on_new_line: bool,
    /// For an opening bracket, the index of the one that closes it.
    pub closer: Option<usize>,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        self.text() == text
    }

    /// Of a word or symbol; otherwise empty.
    pub fn text(&self) -> &str {
        match &self.kind {
            Kind::Word(word) => word,
            Kind::Symbol(symbol) => symbol,
            _ => "",
        }
    }

    fn ends_operand(&self) -> bool {
        match &self.kind {
            Kind::Word(word) => !matches!(&**word, "return" | "case" | "in" | "assert" | "else"),
            Kind::Symbol(symbol) => matches!(*symbol, ")" | "]" | "}" | "++" | "--"),
            _ => true,
        }
    }
}

pub struct Lexer<'a> {
    file: &'a Arc<SourceFile>,
    pub offset: usize,
    pub depth: usize,
    errors: Vec<Diagnostic>,
}

pub fn tokenize(file: &Arc<SourceFile>) -> (Vec<Token>, Vec<Diagnostic>) {
    let mut lexer = Lexer { file, offset: 0, depth: 0, errors: vec![] };
    lexer.eat("\u{feff}");
    if lexer.rest().starts_with("#!") {
        lexer.take_while(|c| c != '\n' && c != '\r');
    }
    (lexer.tokens(false), lexer.errors)
}

impl<'a> Lexer<'a> {
    pub fn rest(&self) -> &'a str {
        &self.file.text()[self.offset..]
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.rest().starts_with(text);
        self.offset += if found { text.len() } else { 0 };
        found
    }

    pub fn next_char(&mut self) -> Option<char> {
        self.rest().chars().next().inspect(|c| self.offset += c.len_utf8())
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

    pub fn token(&self, kind: Kind, start: usize) -> Token {
        Token { kind, at: At { start: start as u32, end: self.offset as u32 }, on_new_line: false, closer: None }
    }

    /// Up to the end of the file or, if `braced`, the brace that closes the first.
    pub fn tokens(&mut self, braced: bool) -> Vec<Token> {
        let (mut tokens, mut open, mut braces) = (Vec::<Token>::new(), Vec::<usize>::new(), 0);
        loop {
            let on_new_line = self.skip_blanks();
            let start = self.offset;
            let Some(first) = self.rest().chars().next() else { break };
            let wants_operand = on_new_line || !tokens.last().is_some_and(Token::ends_operand);
            let Some(kind) = self.kind(first, wants_operand) else { continue };
            let token = Token { on_new_line, ..self.token(kind, start) };
            match token.text() {
                "(" | "[" | "{" => open.push(tokens.len()),
                closer @ (")" | "]" | "}") => {
                    // A brace also ends the brackets left open inside it.
                    while closer == "}" && open.pop_if(|opener| !tokens[*opener].is("{")).is_some() {}
                    if let Some(opener) = open.pop_if(|opener| closer == "}" || !tokens[*opener].is("{")) {
                        tokens[opener].closer = Some(tokens.len());
                    }
                }
                _ => {}
            }
            braces += i32::from(token.is("{")) - i32::from(token.is("}"));
            tokens.push(token);
            if braced && braces == 0 {
                break;
            }
        }
        tokens.push(self.token(Kind::End, self.offset));
        tokens
    }

    /// Says whether a line ended.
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
            } else if !(self.eat("\\\n") || self.eat("\\\r\n") || self.eat("\\\r")) {
                return new_line;
            }
        }
    }

    fn kind(&mut self, first: char, wants_operand: bool) -> Option<Kind> {
        let (start, rest) = (self.offset, self.rest());
        if matches!(first, '\'' | '"') || (wants_operand && (first == '/' || rest.starts_with("$/"))) {
            return Some(self.string());
        }
        if first.is_ascii_digit() {
            let number = self.number().unwrap_or_else(|| {
                self.error(start, Diagnostic::error("this is not a valid number"));
                Value::Int(0)
            });
            return Some(Kind::Literal(number));
        }
        if first.is_alphabetic() || matches!(first, '_' | '$') {
            return Some(Kind::Word(self.take_while(|c| c.is_alphanumeric() || matches!(c, '_' | '$')).into()));
        }
        let symbol = SYMBOLS.iter().find(|symbol| self.eat(symbol));
        if symbol.is_none() {
            self.next_char();
            let error = Diagnostic::error(format!("unexpected character `{}`", first.escape_debug()));
            let error = match first {
                '#' => error.help("a comment starts with `//`, and `#!` counts only at the very start of the file"),
                '‘' | '’' | '“' | '”' => error.help("use straight quotes"),
                _ => error,
            };
            self.error(start, error);
        }
        symbol.map(|symbol| Kind::Symbol(symbol))
    }

    fn number(&mut self) -> Option<Value> {
        let radix = [("0x", 16), ("0X", 16), ("0b", 2), ("0B", 2)].into_iter().find(|(prefix, _)| self.eat(prefix));
        let (start, radix) = (self.rest(), radix.map_or(10, |(_, radix)| radix));
        let whole = self.take_while(|c| c.is_digit(radix) || c == '_');
        for marks in [&["."][..], &["e", "E", "e-", "E-", "e+", "E+"]] {
            let rest = self.rest();
            let before_digit =
                |mark| rest.strip_prefix(mark).is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()));
            if let Some(mark) = marks.iter().find(|mark| radix == 10 && before_digit(**mark)) {
                self.eat(mark);
                self.take_while(|c| c.is_ascii_digit() || c == '_');
            }
        }
        let written = &start[..start.len() - self.rest().len()];
        let digits = Some(written.replace('_', "")).filter(|digits| digits.len() <= MAX_NUMBER_CHARS)?;
        match (self.take_while(char::is_alphanumeric).to_ascii_lowercase().as_str(), written == whole) {
            ("d", _) => digits.parse().ok().map(Value::Double),
            ("f", _) => digits.parse().ok().map(Value::Float),
            ("" | "g", false) => Value::decimal(digits.parse::<BigDecimal>().ok()?).ok(),
            (suffix, true) => {
                let radix = if radix == 10 && digits.starts_with('0') { 8 } else { radix };
                let number = BigInt::parse_bytes(digits.as_bytes(), radix)?;
                match suffix {
                    "" | "i" => Some(Value::narrowest(number)),
                    "l" => i64::try_from(number).ok().map(Value::Long),
                    "g" => Some(Value::Big(number.into())),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
