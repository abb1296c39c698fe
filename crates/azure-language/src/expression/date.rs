//! .NET's custom date formats, in UTC and in English.

use jiff::Timestamp;

pub fn format_date(time: Timestamp, pattern: &str) -> String {
    let mut out = String::new();
    let mut rest = pattern;
    while let Some(letter) = rest.chars().next() {
        let after = &rest[letter.len_utf8()..];
        if let Some((literal, after_literal)) = split_literal(letter, after) {
            out.push_str(literal);
            rest = after_literal;
            continue;
        }
        // A field is a run of one letter, such as `yyyy`.
        let after_field = after.trim_start_matches(letter);
        let field = &rest[..rest.len() - after_field.len()];
        if let Some(specifier) = strftime_specifier(letter, field.len()) {
            out.push_str(&time.strftime(specifier).to_string());
        } else if matches!(letter, 'f' | 'F') {
            let fraction = format!("{:09}", time.subsec_nanosecond());
            out.extend(fraction.chars().take(field.len()));
        } else {
            out.push_str(field);
        }
        rest = after_field;
    }
    out
}

/// If `opener` is a quote or a backslash, splits the text after it into the literal part and the rest.
fn split_literal(opener: char, text: &str) -> Option<(&str, &str)> {
    match opener {
        '\\' => Some(text.split_at(text.chars().next().map_or(0, char::len_utf8))),
        '\'' | '"' => Some(text.split_once(opener).unwrap_or((text, ""))),
        _ => None,
    }
}

/// Translates a field of `count` letters. A field longer than any that is listed means the same as the longest.
fn strftime_specifier(letter: char, count: usize) -> Option<&'static str> {
    let by_count: &[&str] = match letter {
        'y' => &["%-y", "%y", "%Y"],
        'M' => &["%-m", "%m", "%b", "%B"],
        'd' => &["%-d", "%d", "%a", "%A"],
        'H' => &["%-H", "%H"],
        'h' => &["%-I", "%I"],
        'm' => &["%-M", "%M"],
        's' => &["%-S", "%S"],
        't' => &["%p"],
        'K' => &["Z"],
        'z' => &["+0", "+00", "+00:00"],
        _ => return None,
    };
    by_count.get(count - 1).or(by_count.last()).copied()
}
