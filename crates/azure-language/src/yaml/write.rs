//! Writes a tree as block-style YAML that reads back the same.

use crate::{Node, Value};

/// The spaces added for each level of nesting.
const INDENT: usize = 2;

pub fn write(value: &Value) -> String {
    let mut out = String::new();
    block(value, 0, &mut out);
    out
}

/// Writes `value` from the current column on, and further lines at `indent`.
fn block(value: &Value, indent: usize, out: &mut String) {
    if let Some(items) = value.items() {
        list(items, indent, out);
    } else if let Some(entries) = value.entries() {
        mapping(entries, indent, out);
    } else {
        scalar(&value.text().unwrap_or_default(), indent, out);
    }
}

fn list(items: &[Node], indent: usize, out: &mut String) {
    if items.is_empty() {
        out.push_str("[]\n");
    }
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            push_indent(indent, out);
        }
        out.push_str("- ");
        block(item, indent + INDENT, out);
    }
}

fn mapping(entries: &[(Node, Node)], indent: usize, out: &mut String) {
    if entries.is_empty() {
        out.push_str("{}\n");
    }
    for (index, (key, value)) in entries.iter().enumerate() {
        if index > 0 {
            push_indent(indent, out);
        }
        out.push_str(&one_line(key.key()));
        out.push(':');
        // The dashes of a list line up with its key.
        let value_indent = if value.items().is_some() { indent } else { indent + INDENT };
        if value.is_collection() && !value.is_empty() {
            out.push('\n');
            push_indent(value_indent, out);
        } else {
            out.push(' ');
        }
        block(value, value_indent, out);
    }
}

fn push_indent(indent: usize, out: &mut String) {
    out.push_str(&" ".repeat(indent));
}

fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Writes several lines as a `|` block if that keeps them exactly, and anything else on one line.
fn scalar(text: &str, indent: usize, out: &mut String) {
    let suits_block = text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.strip_suffix('\n').unwrap_or(text).ends_with(char::is_whitespace)
        && !text.contains(|c| is_unprintable(c) && c != '\n' && c != '\t');
    if !suits_block {
        out.push_str(&one_line(text));
        out.push('\n');
        return;
    }
    out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
    for line in text.lines() {
        if !line.is_empty() {
            push_indent(indent, out);
        }
        out.push_str(line);
        out.push('\n');
    }
}

/// Returns the text in double quotes if it needs escapes, in single quotes if YAML would misread it, or else bare.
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
