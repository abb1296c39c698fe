//! The six kinds of string literal. Every line end inside one becomes `\n`, as in Groovy.

use pipewright_source::Diagnostic;

use super::MAX_DEPTH;
use super::lexer::{Kind, Lexer, Piece};

fn starts_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_')
}

impl Lexer<'_> {
    pub fn string(&mut self) -> Kind {
        let start = self.offset;
        let quote = ["'''", "\"\"\"", "'", "\"", "$/", "/"].into_iter().find(|quote| self.eat(quote)).unwrap_or("/");
        let (close, slashy) = (if quote == "$/" { "/$" } else { quote }, quote.ends_with('/'));
        let (mut pieces, mut text) = (vec![], String::new());
        while !self.eat(close) {
            let here = self.offset;
            let ends_line = matches!(quote, "'" | "\"") && self.rest().starts_with(['\n', '\r']);
            let Some(c) = (!ends_line).then(|| self.next_char()).flatten() else {
                let help = format!("end it with {close}; only triple quotes may span lines");
                self.error(start, Diagnostic::error("this string is never closed").help(help));
                break;
            };
            match c {
                '\r' => {
                    self.eat("\n");
                    text.push('\n');
                }
                '\\' if self.eat("\n") || self.eat("\r\n") || self.eat("\r") => {}
                '\\' if self.unicode_escape(&mut text) => {}
                '\\' if quote == "/" && self.eat("/") => text.push('/'),
                '\\' if !slashy => text.extend(self.escape(here)),
                '$' if quote.starts_with('\'') => text.push('$'),
                '$' if quote == "$/" && self.eat("$") => text.push('$'),
                '$' if quote == "$/" && self.eat("/") => text.push('/'),
                '$' if self.rest().starts_with('{') || starts_name(self.rest()) => {
                    pieces.extend([Piece::Text(std::mem::take(&mut text)), self.interpolation()]);
                }
                '$' if !slashy => {
                    let error = Diagnostic::error("a `$` in a double-quoted string must start a name or `${ }`");
                    self.error(here, error.help("write `\\$` for a dollar sign, or use single quotes"));
                }
                c => text.push(c),
            }
        }
        if pieces.is_empty() {
            return Kind::Literal(text.into());
        }
        pieces.push(Piece::Text(text));
        Kind::Template(pieces)
    }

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
            tokens.push(self.token(Kind::Word(word.into()), start));
            if !self.rest().strip_prefix('.').is_some_and(starts_name) {
                tokens.push(self.token(Kind::End, self.offset));
                return Piece::Code(tokens);
            }
            self.eat(".");
            tokens.push(self.token(Kind::Symbol("."), self.offset - 1));
        }
    }

    /// Reads `uXXXX`, and the second half too if it is a surrogate.
    fn unicode_escape(&mut self, text: &mut String) -> bool {
        let unit = |text: &str| u16::from_str_radix(text.strip_prefix('u')?.get(..4)?, 16).ok();
        let Some(first) = unit(self.rest()) else { return false };
        self.offset += 5;
        let second = self.rest().strip_prefix('\\').and_then(unit).filter(|_| (0xD800..0xDC00).contains(&first));
        self.offset += second.map_or(0, |_| 6);
        text.push_str(&String::from_utf16_lossy(&[first].into_iter().chain(second).collect::<Vec<_>>()));
        true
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
                for _ in 0..if code < 4 { 2 } else { 1 } {
                    let Some(digit) = self.rest().chars().next().and_then(|c| c.to_digit(8)) else { break };
                    (code, self.offset) = (code * 8 + digit, self.offset + 1);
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
