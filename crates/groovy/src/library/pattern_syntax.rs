//! Java's regular expressions, rewritten where `fancy_regex` would read them otherwise.

use fancy_regex::{Regex, RegexBuilder};

use crate::{Result, Thrown};

const MAX_BACKTRACKS: usize = 20_000_000;
const MAX_PATTERN_BYTES: usize = 100_000;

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

fn translate(java: &str) -> String {
    const END: &str = r"(?=(?:\r?\n)?\z)";
    let (mut out, mut rest, mut classes) = (String::new(), java, 0);
    let (mut multiline, mut dot_all) = (false, false);
    while let Some(c) = rest.chars().next() {
        rest = &rest[c.len_utf8()..];
        match c {
            '\\' if let Some(escaped) = rest.chars().next() => {
                rest = &rest[escaped.len_utf8()..];
                let mut name = escaped.to_ascii_lowercase().to_string();
                if let Some((property, after)) =
                    rest.strip_prefix('{').and_then(|it| it.split_once('}')).filter(|_| name == "p")
                {
                    (name, rest) = (property.into(), after);
                }
                match (escaped, named_class(&name)) {
                    (_, Some(class)) => out.extend([if escaped.is_uppercase() { "[^" } else { "[" }, class, "]"]),
                    ('p' | 'P', _) if name != "p" => {
                        out += &format!("\\{escaped}{{{}}}", name.trim_start_matches("Is"))
                    }
                    ('Q', _) => {
                        let (quoted, after) = rest.split_once("\\E").unwrap_or((rest, ""));
                        out.extend(quoted.chars().map(literal));
                        rest = after;
                    }
                    ('Z', _) => out += END,
                    ('R', _) => out += r"(?:\r\n|[\n\x0B\x0C\r])",
                    ('e', _) => out += r"\x1B",
                    _ if escaped.is_alphanumeric() => out.extend(['\\', escaped]),
                    _ => out += &literal(escaped),
                }
            }
            '[' | ']' if c == '[' || classes > 0 => {
                classes += if c == '[' { 1 } else { -1 };
                out.push(c);
            }
            '~' if classes > 0 => out += &literal(c),
            _ if classes > 0 => out.push(c),
            '(' if let Some(flags) =
                rest.strip_prefix('?').and_then(|it| it.split(|c: char| !c.is_ascii_alphabetic()).next()) =>
            {
                (multiline, dot_all) = (multiline || flags.contains('m'), dot_all || flags.contains('s'));
                out.push(c);
            }
            '$' if multiline => out += r"(?=\r?\n|\z)",
            '$' => out += END,
            '.' if !dot_all => out += r"[^\r\n]",
            _ => out.push(c),
        }
    }
    out
}

/// With `whole`, it matches all of a text or nothing.
pub fn compile_pattern(java: &str, whole: bool) -> Result<Regex> {
    if java.len() > MAX_PATTERN_BYTES {
        return Err(Thrown::too_large(MAX_PATTERN_BYTES, "bytes in a regular expression"));
    }
    let pattern = if whole { format!(r"\A(?:{})\z", translate(java)) } else { translate(java) };
    let compiled = RegexBuilder::new(&pattern).backtrack_limit(MAX_BACKTRACKS).build();
    compiled.map_err(|error| Thrown::new("PatternSyntaxException", format!("{error}: {java}")))
}
