//! A tree as block-style YAML that reads back the same.

use crate::Value;

pub fn write(value: &Value) -> String {
    let mut out = String::new();
    block(value, 0, &mut out);
    out
}

/// Writes `value` from the current column on, and further lines at `indent`.
fn block(value: &Value, indent: usize, out: &mut String) {
    let margin = " ".repeat(indent);
    match (value.items(), value.entries()) {
        (Some([]), _) => out.push_str("[]\n"),
        (_, Some([])) => out.push_str("{}\n"),
        (Some(items), _) => {
            for (index, item) in items.iter().enumerate() {
                out.extend([if index == 0 { "" } else { &margin }, "- "]);
                block(item, indent + 2, out);
            }
        }
        (_, Some(entries)) => {
            for (index, (key, value)) in entries.iter().enumerate() {
                out.extend([if index == 0 { "" } else { &margin }, &one_line(key.key()), ":"]);
                let inner = if value.items().is_some() { indent } else { indent + 2 };
                if value.items().is_some_and(|it| !it.is_empty()) || value.entries().is_some_and(|it| !it.is_empty()) {
                    out.extend(["\n", &" ".repeat(inner)]);
                } else {
                    out.push(' ');
                }
                block(value, inner, out);
            }
        }
        _ => scalar(&value.text().unwrap_or_default(), &margin, out),
    }
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn scalar(text: &str, margin: &str, out: &mut String) {
    let suits_block = text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.strip_suffix('\n').unwrap_or(text).ends_with(char::is_whitespace)
        && !text.contains(|c| is_unprintable(c) && c != '\n' && c != '\t');
    if !suits_block {
        return out.extend([&one_line(text), "\n"]);
    }
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    text.lines().for_each(|line| out.extend([if line.is_empty() { "" } else { margin }, line, "\n"]));
}

fn one_line(text: &str) -> String {
    if text.contains(is_unprintable) {
        let escape = |c: char| match c {
            '\n' => "\\n".to_string(),
            '"' | '\\' => format!("\\{c}"),
            c if is_unprintable(c) => format!("\\u{:04x}", c as u32),
            c => c.to_string(),
        };
        return format!("\"{}\"", text.chars().map(escape).collect::<String>());
    }
    let is_plain = text.starts_with(|c: char| c.is_alphanumeric() || "$/_(".contains(c))
        && !text.ends_with([' ', ':'])
        && !text.contains(": ")
        && !text.contains(" #");
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', "''")) }
}
