//! Decodes files, and prepares text for use in messages.

use std::borrow::Cow;

/// The largest pipeline, template, library or settings file that is read.
pub const MAX_FILE_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum DecodeError {
    #[error("line {line} is not valid UTF-8; save the file as UTF-8, or as UTF-16 with a byte order mark")]
    Encoding { line: usize },
    #[error("it is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20)]
    TooLarge,
}

/// Decodes UTF-8, or whatever a byte order mark announces.
pub fn decode(bytes: &[u8]) -> Result<String, DecodeError> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(DecodeError::TooLarge);
    }
    let (text, _, had_errors) = encoding_rs::UTF_8.decode(bytes);
    if had_errors {
        let before_error = text.split(char::REPLACEMENT_CHARACTER).next().unwrap_or_default();
        return Err(DecodeError::Encoding { line: before_error.matches('\n').count() + 1 });
    }
    Ok(text.into_owned())
}

/// Returns the candidate that `wrong` most likely meant, if one is close enough to suggest.
pub fn closest<'a>(wrong: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = wrong.to_lowercase();
    // One edit is allowed for every three bytes of the name, but at least one and at most four.
    let max_edits = (lower.len() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| *candidate != wrong && candidate.len().abs_diff(lower.len()) <= max_edits)
        .map(|candidate| (strsim::osa_distance(&lower, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= max_edits)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, candidate)| candidate)
}

/// Whether two names are one edit apart. A difference in a digit, as in `PORT1` and `PORT2`, is taken to be meant.
pub fn is_typo_of(written: &str, known: &str) -> bool {
    /// Shorter names are too often one edit from each other by chance.
    const MIN_LENGTH: usize = 5;
    let letters = |name: &str| name.to_lowercase().replace(|c: char| c.is_ascii_digit(), "");
    written.len() >= MIN_LENGTH
        && written.len().abs_diff(known.len()) <= 1
        && strsim::osa_distance(&written.to_lowercase(), &known.to_lowercase()) == 1
        && letters(written) != letters(known)
}

/// Makes untrusted text safe for a terminal: tabs and line breaks become spaces, and other control characters are
/// written as escapes.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(char::is_control) {
        return Cow::Borrowed(text);
    }
    let spell = |c: char| match c {
        '\t' | '\n' | '\r' => " ".to_string(),
        c if c.is_control() => c.escape_default().to_string(),
        c => c.to_string(),
    };
    Cow::Owned(text.chars().map(spell).collect())
}

/// Puts a value in backticks for a message, or gives only its size if it is long.
///
/// The value is never shortened, because it may hold a secret, and a secret that is cut short could not be masked.
pub fn quoted_if_short(value: &str) -> String {
    const MAX_BYTES: usize = 400;
    if value.len() <= MAX_BYTES { format!("`{value}`") } else { format!("(a text of {} bytes)", value.len()) }
}

/// Puts a count before a noun, as in `1 file` and `2 files`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_picks_the_encoding() {
        assert_eq!(decode(b"\xEF\xBB\xBFa").unwrap(), "a");
        assert_eq!(decode(b"\xFF\xFEa\0").unwrap(), "a");
    }

    #[test]
    fn a_bad_byte_is_reported_with_its_line() {
        assert_eq!(decode(b"a\nb\xE9\n"), Err(DecodeError::Encoding { line: 2 }));
    }

    #[test]
    fn only_near_names_are_suggested() {
        assert_eq!(closest("dependson", ["steps", "dependsOn"]), Some("dependsOn"));
        assert_eq!(closest("pool", ["steps", "dependsOn"]), None);
    }

    #[test]
    fn an_escape_sequence_becomes_text() {
        assert_eq!(printable("a\x1b[2J\nb"), "a\\u{1b}[2J b");
    }
}
