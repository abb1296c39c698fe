//! Reads the six kinds of string literal. Every line end inside one becomes `\n`, as in Groovy.

use pipewright_source::Diagnostic;

use super::MAX_DEPTH;
use super::lexer::{Lexer, Piece, TokenKind};

fn starts_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

impl Lexer<'_> {
    pub fn string(&mut self) -> TokenKind {
        let start = self.offset;
        let quote = self.eat_any(&["'''", "\"\"\"", "'", "\"", "$/", "/"]).unwrap_or("/");
        let close = if quote == "$/" { "/$" } else { quote };
        let slashy = quote.ends_with('/');
        let mut pieces = vec![];
        let mut text = String::new();
        while !self.eat(close) {
            let here = self.offset;
            let ends_line = matches!(quote, "'" | "\"") && self.rest().starts_with(['\n', '\r']);
            let next = if ends_line { None } else { self.next_char() };
            let Some(c) = next else {
                let help = format!("end it with {close}; only triple quotes may span lines");
                self.error(start, Diagnostic::error("this string is never closed").help(help));
                break;
            };
            match c {
                '\r' => {
                    self.eat("\n");
                    text.push('\n');
                }
                '\\' => self.backslash(quote, here, &mut text),
                '$' if quote.starts_with('\'') => text.push('$'),
                '$' if quote == "$/" && self.eat("$") => text.push('$'),
                '$' if quote == "$/" && self.eat("/") => text.push('/'),
                '$' if self.rest().starts_with('{') || starts_name(self.rest()) => {
                    pieces.push(Piece::Text(std::mem::take(&mut text)));
                    pieces.push(self.interpolation());
                }
                '$' if !slashy => {
                    let error = Diagnostic::error("a `$` in a double-quoted string must start a name or `${ }`");
                    self.error(here, error.help("write `\\$` for a dollar sign, or use single quotes"));
                }
                c => text.push(c),
            }
        }
        if pieces.is_empty() {
            return TokenKind::Literal(text.into());
        }
        pieces.push(Piece::Text(text));
        TokenKind::Template(pieces)
    }

    /// Reads the `{ }` or the dotted path that follows a `$`.
    fn interpolation(&mut self) -> Piece {
        if self.depth >= MAX_DEPTH {
            self.error(self.offset, Diagnostic::error(format!("strings nest more than {MAX_DEPTH} deep")));
            self.offset += self.rest().len();
            return Piece::Text(String::new());
        }
        if self.rest().starts_with('{') {
            self.depth += 1;
            let tokens = self.tokens(true);
            self.depth -= 1;
            return Piece::Code(tokens);
        }
        let mut tokens = vec![];
        loop {
            let start = self.offset;
            let word = self.take_while(|c| c.is_alphanumeric() || c == '_');
            tokens.push(self.token(TokenKind::Word(word.into()), start));
            if !self.rest().strip_prefix('.').is_some_and(starts_name) {
                tokens.push(self.token(TokenKind::End, self.offset));
                return Piece::Code(tokens);
            }
            self.eat(".");
            tokens.push(self.token(TokenKind::Symbol("."), self.offset - 1));
        }
    }

    /// Reads what follows the backslash at `start` in a string opened by `quote`, and adds its meaning to `text`.
    fn backslash(&mut self, quote: &str, start: usize, text: &mut String) {
        // A backslash at the end of a line joins it to the next.
        if self.eat_any(&["\n", "\r\n", "\r"]).is_some() {
            return;
        }
        let slashy = quote.ends_with('/');
        if let Some(decoded) = self.unicode_escape() {
            text.push_str(&decoded);
        } else if quote == "/" && self.eat("/") {
            text.push('/');
        } else if slashy {
            text.push('\\');
        } else if let Some(c) = self.escape(start) {
            text.push(c);
        }
    }

    /// Reads `uXXXX`, and a second such escape if the first is half of a surrogate pair.
    fn unicode_escape(&mut self) -> Option<String> {
        const HIGH_SURROGATES: std::ops::Range<u16> = 0xD800..0xDC00;
        let code_unit = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
        let first = code_unit(self.rest())?;
        self.offset += "uXXXX".len();
        if HIGH_SURROGATES.contains(&first)
            && let Some(second) = self.rest().strip_prefix('\\').and_then(code_unit)
        {
            self.offset += "\\uXXXX".len();
            return Some(String::from_utf16_lossy(&[first, second]));
        }
        Some(String::from_utf16_lossy(&[first]))
    }

    fn escape(&mut self, start: usize) -> Option<char> {
        Some(match self.next_char()? {
            'n' => '\n',
            't' => '\t',
            'r' => '\r',
            'b' => '\u{8}',
            'f' => '\u{c}',
            c @ ('\\' | '\'' | '"' | '$') => c,
            first @ '0'..='7' => {
                let mut code = first.to_digit(8)?;
                // An octal escape goes no higher than `\377`.
                let more_digits = if code < 4 { 2 } else { 1 };
                for _ in 0..more_digits {
                    let Some(digit) = self.rest().chars().next().and_then(|c| c.to_digit(8)) else { break };
                    code = code * 8 + digit;
                    self.offset += 1;
                }
                char::from_u32(code)?
            }
            other => {
                let error = Diagnostic::error(format!("`\\{}` is not an escape in Groovy", other.escape_debug()));
                self.error(start, error.help("write `\\\\` for a backslash"));
                other
            }
        })
    }
}
