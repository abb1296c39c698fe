//! Files of `NAME=VALUE` lines. Nothing in a value is expanded, and no message quotes one: it may be a secret.

use std::path::{Path, PathBuf};

use pipewright_config::{SettingPath, looks_like_credential, read_text};
use pipewright_source::Diagnostic;

type Pairs = Vec<(String, String)>;

/// Reads files of values, and notes which of them hold credentials.
#[derive(Default)]
pub struct ValueFiles {
    pub with_credentials: Vec<PathBuf>,
}

impl ValueFiles {
    pub fn read<'a>(&mut self, files: impl Iterator<Item = &'a SettingPath>) -> Result<Pairs, Diagnostic> {
        self.read_each(files, looks_like_credential)
    }

    pub fn read_secrets<'a>(&mut self, files: impl Iterator<Item = &'a SettingPath>) -> Result<Pairs, Diagnostic> {
        self.read_each(files, |_, _| true)
    }

    fn read_each<'a>(
        &mut self,
        files: impl Iterator<Item = &'a SettingPath>,
        is_credential: fn(&str, &str) -> bool,
    ) -> Result<Pairs, Diagnostic> {
        let mut all = Vec::new();
        for file in files {
            let pairs = read(file)?;
            if pairs.iter().any(|(name, value)| is_credential(name, value)) {
                self.with_credentials.push(file.to_path_buf());
            }
            all.extend(pairs);
        }
        Ok(all)
    }
}

fn read(path: &Path) -> Result<Pairs, Diagnostic> {
    let text =
        read_text(path).map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", path.display())))?;
    parse(&text).map_err(|SyntaxError { line, problem }| {
        Diagnostic::error(format!("{}:{line}: {problem}", path.display()))
            .help("write NAME=VALUE on each line, a value of several lines in quotes, and # before a comment")
    })
}

#[derive(Debug, PartialEq)]
struct SyntaxError {
    line: usize,
    problem: &'static str,
}

fn parse(text: &str) -> Result<Pairs, SyntaxError> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut pairs = Vec::new();
    let mut lines = (1..).zip(text.lines());
    while let Some((number, line)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let pair =
            line.strip_prefix("export ").unwrap_or(line).split_once('=').filter(|(name, _)| !name.trim().is_empty());
        let (name, value) = pair.ok_or(SyntaxError { line: number, problem: "this line is not NAME=VALUE" })?;
        let value = match value.trim_start().split_at_checked(1) {
            Some((quote @ ("\"" | "'"), mut rest)) => {
                let mut quoted = String::new();
                loop {
                    match closed_by(quote, rest) {
                        Some(last) => break quoted + last,
                        None => quoted.extend([rest, "\n"]),
                    }
                    (_, rest) =
                        lines.next().ok_or(SyntaxError { line: number, problem: "this quote is never closed" })?;
                }
            }
            _ => value.split(" #").next().and_then(|it| it.split("\t#").next()).unwrap_or(value).trim().to_string(),
        };
        pairs.push((name.trim().to_string(), value));
    }
    Ok(pairs)
}

/// If `line` closes a quoted value, returns the text before the quote. Only blanks or a comment may follow it.
fn closed_by<'a>(quote: &str, line: &'a str) -> Option<&'a str> {
    let before_comment = || line.match_indices(quote).find(|(at, _)| line[at + 1..].trim_start().starts_with("# "));
    line.trim_end().strip_suffix(quote).or_else(|| before_comment().map(|(at, _)| &line[..at]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_kept_as_written() {
        let text = "# note\r\n\r\nexport A = $(b)#1 # why\t\rB=\"two\r\nlines\" # why\r\nC=' '\r\nD=";
        let expected = [("A", "$(b)#1"), ("B", "two\nlines"), ("C", " "), ("D", "")];
        assert_eq!(parse(text).unwrap(), expected.map(|(name, value)| (name.to_string(), value.to_string())));
    }

    #[test]
    fn a_mistake_is_reported_by_its_line() {
        assert_eq!(parse("A=1\nMy variables\n").unwrap_err().line, 2);
        assert_eq!(
            parse("A=1\nB='x\nC=2\n").unwrap_err(),
            SyntaxError { line: 2, problem: "this quote is never closed" }
        );
    }
}
