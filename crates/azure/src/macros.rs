//! `$(name)`: everything up to the first `)` is the name, and quotes and comments mean nothing.

use std::ops::Range;

use pipewright_azure_language::limits::TEXT_BYTES;

/// A longer name is no variable's, which keeps the scan linear.
const MAX_NAME_BYTES: usize = 400;

#[derive(Clone, Debug, thiserror::Error)]
#[error("with its macros expanded, this is longer than the limit of {} MiB", TEXT_BYTES >> 20)]
pub struct TooLong;

/// Each place that could be a macro, with its name. Places overlap where one `$(` stands inside another.
pub fn find(text: &str) -> impl Iterator<Item = (Range<usize>, &str)> {
    memchr::memchr_iter(b'$', text.as_bytes()).filter(|start| text[*start..].starts_with("$(")).filter_map(|start| {
        let length = text[start + 2..].bytes().take(MAX_NAME_BYTES + 1).position(|byte| byte == b')')?;
        Some((start..start + length + 3, &text[start + 2..start + 2 + length]))
    })
}

/// Replaces the macros that `lookup` knows. What it gives is not scanned again.
pub fn substitute<S: AsRef<str>>(text: &str, mut lookup: impl FnMut(&str) -> Option<S>) -> Result<String, TooLong> {
    let mut out = String::new();
    let mut copied = 0;
    for (place, name) in find(text) {
        if let Some(value) = (place.start >= copied).then(|| lookup(name)).flatten() {
            out.extend([&text[copied..place.start], value.as_ref()]);
            copied = place.end;
            if out.len() > TEXT_BYTES {
                return Err(TooLong);
            }
        }
    }
    Ok(out + &text[copied..])
}
