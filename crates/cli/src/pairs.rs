//! Files of `NAME=VALUE` lines. Nothing in a value is expanded, and no message quotes one: it may be a secret.

use std::path::Path;

use pipewright_config::read_text;
use pipewright_source::Diagnostic;

pub fn read(path: &Path) -> Result<Vec<(String, String)>, Diagnostic> {
    let text =
        read_text(path).map_err(|error| Diagnostic::error(format!("cannot read {}: {error}", path.display())))?;
    parse(&text).map_err(|(line, problem)| {
        Diagnostic::error(format!("{}:{line}: {problem}", path.display()))
            .help("write NAME=VALUE on each line, a value of several lines in quotes, and # before a comment")
    })
}

fn parse(text: &str) -> Result<Vec<(String, String)>, (usize, &'static str)> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut pairs, mut lines) = (Vec::new(), (1..).zip(text.lines()));
    while let Some((number, line)) = lines.next() {
        let line = line.trim_start();
        if line.is_empty() || line.starts_with('#') {
            continue;
        }
        let pair =
            line.strip_prefix("export ").unwrap_or(line).split_once('=').filter(|(name, _)| !name.trim().is_empty());
        let (name, value) = pair.ok_or((number, "this line is not NAME=VALUE"))?;
        let value = match value.trim_start().split_at_checked(1) {
            Some((quote @ ("\"" | "'"), mut rest)) => {
                let mut quoted = String::new();
                loop {
                    match closed_by(quote, rest) {
                        Some(last) => break quoted + last,
                        None => quoted.extend([rest, "\n"]),
                    }
                    rest = lines.next().ok_or((number, "this quote is never closed"))?.1;
                }
            }
            _ => value.split(" #").next().and_then(|it| it.split("\t#").next()).unwrap_or(value).trim().to_string(),
        };
        pairs.push((name.trim().to_string(), value));
    }
    Ok(pairs)
}

/// What stands before a quote that only blanks or a comment follow.
fn closed_by<'a>(quote: &str, line: &'a str) -> Option<&'a str> {
    let before_comment = || line.match_indices(quote).find(|(at, _)| line[at + 1..].trim_start().starts_with("# "));
    line.trim_end().strip_suffix(quote).or_else(|| before_comment().map(|(at, _)| &line[..at]))
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn values_are_kept_as_written() {
        let text = "# note\r\n\r\nexport A = $(b)#1 # why\t\rB=\"two\r\nlines\" # why\r\nC=' '\r\nD=";
        let expected = [("A", "$(b)#1"), ("B", "two\nlines"), ("C", " "), ("D", "")];
        assert_eq!(parse(text).unwrap(), expected.map(|(name, value)| (name.to_string(), value.to_string())));
    }

    #[test]
    fn a_mistake_is_reported_by_its_line() {
        assert_eq!(parse("A=1\nMy variables\n").unwrap_err().0, 2);
        assert_eq!(parse("A=1\nB='x\nC=2\n").unwrap_err(), (2, "this quote is never closed"));
    }
}
