//! Turning an input into a program's arguments.

/// As Azure's task library does it: blanks separate, double quotes group, and there is no shell.
pub fn split(line: &str) -> Vec<String> {
    let (mut words, mut word, mut quoted) = (Vec::new(), None::<String>, false);
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            '\\' if quoted && chars.peek() == Some(&'"') => word.get_or_insert_default().extend(chars.next()),
            ' ' | '\n' | '\r' | '\t' if !quoted => words.extend(word.take()),
            c => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

/// One word for bash.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn only_double_quotes_group() {
        assert_eq!(split(r#" -DA="x y"  'p q' "" "a\"b\c" *"#), ["-DA=x y", "'p", "q'", "", r#"a"b\c"#, "*"]);
    }
}
