//! Reads XML as a sequence of finished elements, so that a large report is never held as a tree.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::escape::unescape;
use quick_xml::events::{BytesStart, Event};

use crate::ReportError;

const MAX_DEPTH: usize = 256;

/// Decodes a document as its byte order mark or its XML declaration says, and otherwise as UTF-8. Test output is full
/// of stray bytes, which are no reason to lose a report, so they become U+FFFD.
pub fn decode_xml(bytes: &[u8]) -> Result<Cow<'_, str>, ReportError> {
    let mut encoding = UTF_8;
    if let Ok(Event::Decl(declaration)) = quick_xml::Reader::from_reader(bytes.trim_ascii_start()).read_event()
        && let Some(Ok(label)) = declaration.encoding()
    {
        let declared = Encoding::for_label_no_replacement(label.as_bytes());
        // .NET declares UTF-16 in files that it writes as UTF-8. In real UTF-16, the declaration would not be legible.
        encoding = declared.ok_or_else(|| ReportError::UnknownEncoding(label.into()))?.output_encoding();
    }
    Ok(encoding.decode(bytes).0)
}

pub struct Element<'a> {
    start: BytesStart<'a>,
    pub text: String,
}

impl Element<'_> {
    pub fn name(&self) -> &str {
        self.start.local_name().into_inner()
    }

    /// Returns an attribute's value, or empty text if the element does not have it.
    pub fn attribute(&self, name: &str) -> String {
        let mut attributes = self.start.attributes();
        let found = attributes.with_checks(false).flatten().find(|attribute| attribute.key.0 == name);
        found.map_or_else(String::new, |found| unescaped(&found.value))
    }

    pub fn number(&self, name: &str) -> u64 {
        // Some tools write counts too large for any integer, or as 1.0.
        self.attribute(name).trim().parse::<f64>().map_or(0, |number| number as u64)
    }
}

fn unescaped(text: &str) -> String {
    unescape(text).map_or_else(|_| text.into(), Into::into)
}

/// Calls `visit` as each element ends, with its ancestors from the root down. Returns the name of the root element.
pub fn walk(text: &str, mut visit: impl FnMut(&Element<'_>, &[Element<'_>])) -> Result<String, ReportError> {
    let mut reader = quick_xml::Reader::from_str(text);
    reader.config_mut().expand_empty_elements = true;
    reader.config_mut().allow_dangling_amp = true;
    let malformed = |offset: u64, cause: String| {
        let line = text.bytes().take(offset as usize).filter(|byte| *byte == b'\n').count() + 1;
        ReportError::Malformed { line, cause }
    };
    let mut open: Vec<Element<'_>> = Vec::new();
    let mut root = String::new();
    loop {
        let event = reader.read_event().map_err(|error| malformed(reader.error_position(), error.to_string()))?;
        match event {
            Event::Start(_) if open.len() == MAX_DEPTH => {
                return Err(malformed(reader.buffer_position(), format!("elements nest more than {MAX_DEPTH} deep")));
            }
            Event::Start(start) => open.push(Element { start, text: String::new() }),
            Event::End(_) => {
                let Some(element) = open.pop() else { continue };
                visit(&element, &open);
                if open.is_empty() {
                    root = element.name().to_string();
                }
            }
            Event::Text(text) => append_text(&mut open, &text.xml10_content()),
            Event::CData(text) => append_text(&mut open, &text.xml10_content()),
            Event::GeneralRef(name) => append_text(&mut open, &unescaped(&format!("&{};", &*name))),
            Event::Eof => break,
            _ => {}
        }
    }
    match open.last() {
        Some(unclosed) => Err(ReportError::Truncated(unclosed.name().into())),
        None => Ok(root),
    }
}

/// Adds text to the innermost open element. Text outside the root element is dropped.
fn append_text(open: &mut [Element<'_>], text: &str) {
    if let Some(element) = open.last_mut() {
        element.text.push_str(text);
    }
}
