//! Building a program's arguments, from inputs and from lists.

/// Splits a line as Azure's task library does: blanks separate, double quotes group, and there is no shell.
pub fn split(line: &str) -> Vec<String> {
    let mut words = Vec::new();
    // This is `None` between words, so that `""` can make an empty word.
    let mut word: Option<String> = None;
    let mut quoted = false;
    let mut chars = line.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '"' => {
                quoted = !quoted;
                word.get_or_insert_default();
            }
            '\\' if quoted && chars.peek() == Some(&'"') => {
                chars.next();
                word.get_or_insert_default().push('"');
            }
            ' ' | '\n' | '\r' | '\t' if !quoted => words.extend(word.take()),
            c => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    words
}

/// Quotes text so that bash reads it as one word.
pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// Builds a list of arguments from words and from lists of them, which follow `..`.
macro_rules! argv {
    (@add $list:ident) => {};
    (@add $list:ident ..$words:expr $(, $($rest:tt)*)?) => {
        $list.extend($words.into_iter().map(|word| word.to_string()));
        $crate::arguments::argv!(@add $list $($($rest)*)?);
    };
    (@add $list:ident $word:expr $(, $($rest:tt)*)?) => {
        $list.extend([$word.to_string()]);
        $crate::arguments::argv!(@add $list $($($rest)*)?);
    };
    ($($items:tt)*) => {{
        let mut list: Vec<String> = Vec::new();
        $crate::arguments::argv!(@add list $($items)*);
        list
    }};
}
pub(crate) use argv;

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn only_double_quotes_group() {
        assert_eq!(split(r#" -DA="x y"  'p q' "" "a\"b\c" *"#), ["-DA=x y", "'p", "q'", "", r#"a"b\c"#, "*"]);
    }
}
