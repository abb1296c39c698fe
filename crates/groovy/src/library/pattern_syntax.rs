//! Translates Java's regular expressions into the syntax of `fancy_regex`, where the two differ.

use fancy_regex::{Regex, RegexBuilder};

use crate::{Result, Thrown};

const MAX_BACKTRACKS: usize = 20_000_000;
const MAX_PATTERN_BYTES: usize = 100_000;
/// Java's `$` and `\Z` also match before a line end that closes the text.
const END_OF_TEXT: &str = r"(?=(?:\r?\n)?\z)";

/// The members of a class such as `\d` or `\p{Alpha}`. Most of Java's are ASCII only, unlike those of `fancy_regex`.
fn named_class(name: &str) -> Option<&'static str> {
    Some(match name {
        "d" | "Digit" => "0-9",
        "w" => "a-zA-Z0-9_",
        "s" | "Space" => r" \t\n\x0B\x0C\r",
        "h" | "Blank" => r" \t",
        "v" => r"\n\x0B\x0C\r",
        "Lower" => "a-z",
        "Upper" => "A-Z",
        "Alpha" => "a-zA-Z",
        "Alnum" => "a-zA-Z0-9",
        "XDigit" => "0-9a-fA-F",
        "Punct" => r"!-/:-@\[-`{-\x7E",
        "Graph" => r"!-\x7E",
        "Print" => r" -\x7E",
        "Cntrl" => r"\x00-\x1F\x7F",
        "ASCII" => r"\x00-\x7F",
        "javaLowerCase" => r"\p{Ll}",
        "javaUpperCase" => r"\p{Lu}",
        _ => return None,
    })
}

fn literal(c: char) -> String {
    if c.is_alphanumeric() { c.into() } else { format!("\\x{{{:X}}}", c as u32) }
}

/// Translates a backslash and the character `escaped`, which `rest` follows. It returns what is left of `rest`.
fn translate_escape<'a>(escaped: char, mut rest: &'a str, out: &mut String) -> &'a str {
    let mut name = escaped.to_ascii_lowercase().to_string();
    if name == "p"
        && let Some((property, after)) = rest.strip_prefix('{').and_then(|it| it.split_once('}'))
    {
        name = property.into();
        rest = after;
    }
    if let Some(members) = named_class(&name) {
        let open = if escaped.is_uppercase() { "[^" } else { "[" };
        out.extend([open, members, "]"]);
        return rest;
    }
    match escaped {
        'p' | 'P' if name != "p" => out.push_str(&format!("\\{escaped}{{{}}}", name.trim_start_matches("Is"))),
        'Q' => {
            let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
            out.extend(quoted.chars().map(literal));
            rest = after;
        }
        'Z' => out.push_str(END_OF_TEXT),
        'R' => out.push_str(r"(?:\r\n|[\n\x0B\x0C\r])"),
        'e' => out.push_str(r"\x1B"),
        _ if escaped.is_alphanumeric() => out.extend(['\\', escaped]),
        _ => out.push_str(&literal(escaped)),
    }
    rest
}

fn translate(java: &str) -> String {
    let mut out = String::new();
    let mut rest = java;
    let mut open_classes = 0;
    let mut multiline = false;
    let mut dot_all = false;
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '\\' if let Some(escaped) = rest.chars().next() => {
                rest = translate_escape(escaped, &rest[escaped.len_utf8()..], &mut out);
            }
            '[' => {
                open_classes += 1;
                out.push(c);
            }
            ']' if open_classes > 0 => {
                open_classes -= 1;
                out.push(c);
            }
            // In a class, `fancy_regex` would read `~~` as an operator.
            '~' if open_classes > 0 => out += &literal(c),
            _ if open_classes > 0 => out.push(c),
            '(' if let Some(group) = rest.strip_prefix('?') => {
                let flags = group.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
                multiline |= flags.contains('m');
                dot_all |= flags.contains('s');
                out.push(c);
            }
            '$' if multiline => out += r"(?=\r?\n|\z)",
            '$' => out += END_OF_TEXT,
            '.' if !dot_all => out += r"[^\r\n]",
            _ => out.push(c),
        }
    }
    out
}

/// Compiles one of Java's regular expressions. With `whole`, it must match all of a text, as in `matches`.
pub fn compile_pattern(java: &str, whole: bool) -> Result<Regex> {
    if java.len() > MAX_PATTERN_BYTES {
        return Err(Thrown::too_large(MAX_PATTERN_BYTES, "bytes in a regular expression"));
    }
    let pattern = if whole { format!(r"\A(?:{})\z", translate(java)) } else { translate(java) };
    let compiled = RegexBuilder::new(&pattern).backtrack_limit(MAX_BACKTRACKS).build();
    compiled.map_err(|error| Thrown::new("PatternSyntaxException", format!("{error}: {java}")))
}
