//! Splitting a shell script into words and operators. Comments, redirections and here-documents are left out, and a
//! substitution stays inside its word as it is written.

#[derive(Debug, PartialEq)]
pub enum Token {
    Word(String),
    And,
    Or,
    Pipe,
    /// The `()` after a function's name.
    FunctionParentheses,
    /// Any other end of a command.
    End,
}

pub fn tokens(text: &str) -> Vec<Token> {
    let mut lexer = Lexer { rest: text, tokens: Vec::new(), here_document_ends: Vec::new() };
    while !lexer.rest.is_empty() {
        lexer.advance();
    }
    lexer.tokens
}

struct Lexer<'a> {
    rest: &'a str,
    tokens: Vec<Token>,
    /// The last lines of the here-documents that start after the current line.
    here_document_ends: Vec<String>,
}

impl Lexer<'_> {
    /// Consumes the first of `choices` that the text goes on with, if there is one.
    fn take(&mut self, choices: &[&str]) -> bool {
        let Some(rest) = choices.iter().find_map(|choice| self.rest.strip_prefix(choice)) else { return false };
        self.rest = rest;
        true
    }

    fn next_character(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip_blanks(&mut self) -> bool {
        self.take(&[" ", "\t", "\r", "\\\n", "\\\r\n"])
    }

    fn advance(&mut self) {
        if self.skip_blanks() {
            return;
        }
        let starts_substitution = ["((", "<(", ">("].iter().any(|start| self.rest.starts_with(start));
        if self.rest.starts_with('#') {
            self.rest = &self.rest[self.rest.find('\n').unwrap_or(self.rest.len())..];
        } else if self.take(&["\n"]) {
            self.end_line();
        } else if starts_substitution {
            let mut word = String::new();
            self.read_bracketed(&mut word, '(', ')');
            self.tokens.push(Token::Word(word));
        } else if self.take(&["<<<"]) {
            self.read_operand();
        } else if self.take(&["<<-", "<<"]) {
            let end = self.read_operand();
            self.here_document_ends.push(end);
        } else if self.take(&["&>>", "&>", ">>", ">&", "<&", ">|", "<>", ">", "<"]) {
            self.read_operand();
        } else if let Some(operator) = self.read_operator() {
            self.tokens.push(operator);
        } else {
            let word = self.read_word();
            let is_stream_number = word.chars().all(|c| c.is_ascii_digit()) && self.rest.starts_with(['<', '>']);
            if !is_stream_number {
                self.tokens.push(Token::Word(word));
            }
        }
    }

    fn read_operator(&mut self) -> Option<Token> {
        if self.take(&["&&"]) {
            Some(Token::And)
        } else if self.take(&["||"]) {
            Some(Token::Or)
        } else if self.take(&["|&", "|"]) {
            Some(Token::Pipe)
        } else if self.take(&["()"]) {
            Some(Token::FunctionParentheses)
        } else {
            self.take(&[";", "&", "(", ")"]).then_some(Token::End)
        }
    }

    fn end_line(&mut self) {
        for end in std::mem::take(&mut self.here_document_ends) {
            while !self.rest.is_empty() {
                let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
                self.rest = rest;
                if line.trim() == end {
                    break;
                }
            }
        }
        // A list goes on in the next line after one of its operators.
        if !matches!(self.tokens.last(), Some(Token::And | Token::Or | Token::Pipe)) {
            self.tokens.push(Token::End);
        }
    }

    /// Reads the word after a redirection.
    fn read_operand(&mut self) -> String {
        while self.skip_blanks() {}
        self.read_word()
    }

    fn read_word(&mut self) -> String {
        let mut word = String::new();
        let mut is_in_double_quotes = false;
        loop {
            let starts_array = word.ends_with('=') && self.rest.starts_with('(') && !is_in_double_quotes;
            if starts_array || self.rest.starts_with("$(") {
                self.read_bracketed(&mut word, '(', ')');
                continue;
            }
            if self.rest.starts_with("${") {
                self.read_bracketed(&mut word, '{', '}');
                continue;
            }
            if !is_in_double_quotes && self.rest.starts_with([' ', '\t', '\r', '\n', ';', '&', '|', '(', ')', '<', '>'])
            {
                return word;
            }
            if self.take(&["\\\n", "\\\r\n"]) {
                continue;
            }
            match self.next_character() {
                None => return word,
                Some('"') => is_in_double_quotes = !is_in_double_quotes,
                Some('\'') if !is_in_double_quotes => self.read_until('\'', &mut word),
                Some('`') => {
                    word.push('$');
                    self.read_until('`', &mut word);
                }
                Some('\\') => word.extend(self.next_character()),
                Some(character) => word.push(character),
            }
        }
    }

    fn read_until(&mut self, end: char, word: &mut String) {
        let (text, rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        word.push_str(text);
        self.rest = rest;
    }

    /// Reads up to the bracket that closes the next opening one.
    fn read_bracketed(&mut self, word: &mut String, open: char, close: char) {
        let mut depth = 0;
        while let Some(character) = self.next_character() {
            word.push(character);
            match character {
                '\'' | '"' => self.read_until(character, word),
                '\\' => word.extend(self.next_character()),
                _ if character == open => depth += 1,
                _ if character == close && depth == 1 => return,
                _ if character == close => depth -= 1,
                _ => {}
            }
        }
    }
}
