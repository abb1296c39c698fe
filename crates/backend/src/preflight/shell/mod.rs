//! Finding the commands in a shell script. This is no full parser: it knows enough to tell a command's name from its
//! arguments, and whether the command is sure to run.

mod lexer;

use std::collections::HashSet;

use lexer::Token;

/// A program and its arguments, without quotes, redirections, and wrappers such as `sudo`.
#[derive(Debug, Default)]
pub struct SimpleCommand {
    pub assignments: Vec<String>,
    pub words: Vec<String>,
    /// Whether it may not run, or may fail without failing the script.
    is_conditional: bool,
    pub is_under_sudo: bool,
}

impl SimpleCommand {
    /// This is empty for a command that only sets variables.
    pub fn program(&self) -> &str {
        self.words.first().map_or("", String::as_str)
    }

    fn is_test(&self) -> bool {
        matches!(self.program(), "[" | "[[" | "test" | "command" | "which" | "type" | "hash" | "grep")
    }
}

#[derive(Debug, Default)]
pub struct Script {
    pub commands: Vec<SimpleCommand>,
    /// The names that the script defines as functions, or checks for and so presumably copes without.
    provided: HashSet<String>,
}

impl Script {
    /// Whether the script is sure to fail if the machine lacks the program of `command`, which is one of its own.
    pub fn depends_on(&self, command: &SimpleCommand) -> bool {
        !command.is_conditional && !self.provided.contains(command.program())
    }
}

/// A script whose first line names another interpreter has no commands.
pub fn parse(text: &str) -> Script {
    let first_line = text.trim_start().lines().next().unwrap_or_default();
    let is_for_shell = !first_line.starts_with("#!") || first_line.split_whitespace().any(|word| word.ends_with("sh"));
    let mut parser = Parser::default();
    if is_for_shell {
        for token in lexer::tokens(text).into_iter().chain([Token::End]) {
            parser.accept(token);
        }
    }
    parser.script
}

#[derive(Default)]
struct Parser {
    script: Script,
    /// The words of the command that is being read.
    words: Vec<String>,
    /// How many conditions, loops and functions are open.
    depth: usize,
    /// Where in the script's commands the current list of `&&` and `||` starts.
    list_start: usize,
    /// Whether the rest of the current list depends on a test or a failure.
    is_list_conditional: bool,
}

impl Parser {
    fn accept(&mut self, token: Token) {
        match token {
            Token::Word(word) => self.accept_word(word),
            Token::FunctionParentheses => self.script.provided.extend(self.words.drain(..)),
            Token::Pipe => self.end_command(),
            Token::And => {
                self.end_command();
                self.is_list_conditional |= self.script.commands.last().is_some_and(SimpleCommand::is_test);
            }
            Token::Or => {
                self.end_command();
                self.is_list_conditional = true;
                for command in &mut self.script.commands[self.list_start..] {
                    command.is_conditional = true;
                }
                self.list_start = self.script.commands.len();
            }
            Token::End => {
                self.end_command();
                self.list_start = self.script.commands.len();
                self.is_list_conditional = false;
            }
        }
    }

    fn accept_word(&mut self, word: String) {
        if self.words == ["function"] {
            self.words.clear();
            self.script.provided.insert(word);
            return;
        }
        if !self.words.is_empty() {
            self.words.push(word);
            return;
        }
        match word.as_str() {
            "if" | "while" | "until" | "for" | "case" | "select" | "{" => self.depth += 1,
            "fi" | "done" | "esac" | "}" => self.depth = self.depth.saturating_sub(1),
            "!" => self.is_list_conditional = true,
            "then" | "else" | "elif" | "do" => {}
            _ => self.words.push(word),
        }
    }

    fn end_command(&mut self) {
        let mut command =
            SimpleCommand { is_conditional: self.depth > 0 || self.is_list_conditional, ..Default::default() };
        let mut words = self.words.drain(..).peekable();
        let mut is_wrapped = false;
        while let Some(word) = words.peek() {
            match word.as_str() {
                "sudo" | "env" | "exec" | "nohup" | "time" => {
                    command.is_under_sudo |= word == "sudo";
                    is_wrapped = true;
                }
                // Each of these is followed by a value.
                "timeout" | "-u" | "-g" => {
                    is_wrapped = true;
                    words.next();
                }
                option if is_wrapped && option.starts_with(|c: char| c == '-' || c.is_ascii_digit()) => {}
                assignment if assignment.contains('=') => command.assignments.push(word.clone()),
                _ => break,
            }
            words.next();
        }
        command.words = words.collect();
        if command.is_test() {
            self.script.provided.extend(command.words.iter().cloned());
        }
        if !command.words.is_empty() || !command.assignments.is_empty() {
            self.script.commands.push(command);
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn certain_programs(text: &str) -> Vec<String> {
        let script = parse(text);
        let certain = script.commands.iter().filter(|command| script.depends_on(command));
        certain.map(|command| command.program().to_string()).filter(|program| !program.is_empty()).collect()
    }

    #[test]
    fn only_commands_that_are_sure_to_run_are_certain() {
        for (text, expected) in [
            ("a x && b | c 2>&1 >out; d &\r\n(e)", "a b c d e"),
            ("A=1 sudo -E -u me B='x y' timeout 5 a \\\n  b # c", "a"),
            ("if a; then b; fi; for x in y; do c; done; case $x in d) e;; esac; f", "f"),
            ("a || b\nc && d || true\n[ -f x ] &&\n  e\n! f\ng", "g"),
            ("f() {\n a\n}\nfunction g { b; }\nf; g; c", "c"),
            ("cat <<-'END' >x\n\ta\n\tEND\nb <<< c", "cat b"),
            ("x=$(a; b) y=`c d` z=(e f); echo \"$(g \")\") h\" <(i; j)", "echo"),
            ("command -v a >/dev/null\na\nb", "b"),
            ("#!/usr/bin/env python3\nimport a", ""),
        ] {
            assert_eq!(certain_programs(text).join(" "), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quoted_text_is_never_a_command(text in r#"[a-c é;&|(){}<>#$`"\\\n=]{0,40}"#) {
            // Parsing the text by itself must merely not panic.
            parse(&text);
            prop_assert_eq!(certain_programs(&format!("first '{text}'\nsecond")), ["first", "second"]);
        }
    }
}
