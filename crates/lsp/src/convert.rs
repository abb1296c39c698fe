//! Between our spans and paths, and the protocol's positions and addresses.

use std::path::{Path, PathBuf};

use line_index::{LineIndex, TextSize, WideEncoding, WideLineCol};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use pipewright_source::{SourceFile, Span};
use serde_json::{Value, json};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

pub fn path_of(uri: &str) -> Option<PathBuf> {
    let path = percent_decode_str(uri.strip_prefix("file://")?).decode_utf8().ok()?;
    Some(PathBuf::from(if cfg!(windows) { path.trim_start_matches('/') } else { &path }))
}

pub fn uri_of(path: &Path) -> String {
    let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(path.trim_start_matches('/'), RESERVED))
}

/// Columns count UTF-16 units.
fn position(file: &SourceFile, offset: usize) -> Value {
    let (line, start) = file.line_at(offset);
    json!({"line": line, "character": file.text()[start..offset].encode_utf16().count()})
}

/// No more than the span's first line: a whole job underlined would hide what else is wrong in it.
pub fn range(span: &Span) -> Value {
    let (start, length) = (span.range().start, span.text().lines().next().map_or(0, str::len));
    json!({"start": position(span.file(), start), "end": position(span.file(), start + length)})
}

/// The range of what concerns a whole file.
pub fn top() -> Value {
    let start = json!({"line": 0, "character": 0});
    json!({"start": start, "end": start})
}

/// A position past the end of its line means that end.
pub fn offset(text: &str, position: &Value) -> Option<usize> {
    let [line, col] = ["line", "character"].map(|name| position[name].as_u64().and_then(|it| u32::try_from(it).ok()));
    let index = LineIndex::new(text);
    let whole = index.line(line?).map_or(text.len()..text.len(), |range| range.start().into()..range.end().into());
    let end = whole.start + text[whole].trim_end_matches(['\r', '\n']).len();
    let col = col?.min(u32::try_from(text.len()).ok()?);
    let wanted = index.to_utf8(WideEncoding::Utf16, WideLineCol { line: line?, col }).and_then(|at| index.offset(at));
    (0..=wanted.map_or(end, |at: TextSize| end.min(at.into()))).rev().find(|at| text.is_char_boundary(*at))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn columns_count_utf_16_and_stop_at_the_end_of_the_line() {
        let at = |line: u32, character: u32| offset("a\r\n😀b\r\n", &json!({"line": line, "character": character}));
        assert_eq!([at(1, 2), at(0, 99), at(2, 0), at(9, 9)], [Some(7), Some(1), Some(10), Some(10)]);
    }
}
