//! Reads YAML into a tree of nodes. This is the only module that knows the YAML parser.

use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};
use pipewright_source::{Diagnostic, Diagnostics, SourceFile, Span};

use crate::{Node, Value, limits};

/// The most lines of text above the YAML that are taken for a title.
const TITLE_LINES: usize = 3;

/// The span of a list or mapping covers at most this much of its first line.
const COLLECTION_SPAN_BYTES: usize = 200;

/// A list or mapping whose end has not been read yet.
struct OpenCollection {
    start: usize,
    is_mapping: bool,
    /// In a mapping, keys and values alternate.
    children: Vec<Node>,
}

/// Reads a file's one document. If it cannot be parsed, reports why and returns `None`.
pub fn read(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> Option<Node> {
    let offset = skip_title(file, diagnostics);
    match build(file, offset, diagnostics) {
        Ok(document) => Some(document),
        Err(error) => {
            diagnostics.push(error);
            None
        }
    }
}

/// Returns the offset at which the YAML starts, and warns of any lines of plain text above it.
fn skip_title(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> usize {
    let mut title_lines: Vec<Range<usize>> = Vec::new();
    let mut next_line_start = 0;
    for line in file.text().split_inclusive('\n') {
        let line_start = next_line_start;
        next_line_start += line.len();
        let text = line.trim();
        if text.is_empty() || text.starts_with('#') {
            continue;
        }
        if looks_like_yaml(text) {
            let (Some(first), Some(last)) = (title_lines.first(), title_lines.last()) else { break };
            let warning =
                Diagnostic::warning("title-line", "this text above the YAML is skipped; Azure would refuse it")
                    .at(&Span::new(file, first.start..last.end))
                    .help("remove it, or start it with `#`");
            diagnostics.push(warning);
            return line_start;
        }
        if title_lines.len() == TITLE_LINES {
            break;
        }
        title_lines.push(line_start..line_start + line.trim_end().len());
    }
    0
}

fn looks_like_yaml(line: &str) -> bool {
    let has_key = line.ends_with(':') || line.contains(": ") || line.contains(":\t");
    has_key || line.starts_with(['-', '{', '[', '?', '%'])
}

/// Builds the tree from the parser's events, for the text from `offset` on.
fn build(file: &Arc<SourceFile>, offset: usize, diagnostics: &mut Diagnostics) -> Result<Node, Diagnostic> {
    let mut open: Vec<OpenCollection> = Vec::new();
    let mut root: Option<Node> = None;
    let mut size = 0;
    for event in Parser::new_from_str(&file.text()[offset..]) {
        let (event, position) = event.map_err(|error| syntax_error(file, offset, &error))?;
        let range = position.byte_range().unwrap_or_default();
        let span = Span::new(file, offset + range.start..offset + range.end);
        if (event.anchor_id().is_some() || event.is_alias()) && diagnostics.len() < limits::ERRORS {
            let error = Diagnostic::error("Azure Pipelines has no YAML anchors or aliases").at(&span);
            diagnostics.push(error.help("put what is shared in a template or a variable"));
        }
        let node = match event {
            Event::Scalar { value, style, .. } => {
                let unquoted = matches!(style, ScalarStyle::Plain { .. });
                // The parser gives `~` for a value that was left out.
                let text = if unquoted && value == "~" && span.text() != "~" { "" } else { &value };
                Node { unquoted, ..Node::new(text.into(), &span) }
            }
            Event::Alias { .. } => Node::new(Value::Unknown, &span),
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                if open.len() == limits::NESTING {
                    let limit = limits::NESTING;
                    return Err(Diagnostic::error(format!("this is nested deeper than the limit of {limit}")).at(&span));
                }
                let is_mapping = matches!(event, Event::MappingStart { .. });
                open.push(OpenCollection { start: span.range().start, is_mapping, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match open.pop() {
                Some(collection) => close(collection, file)?,
                None => continue,
            },
            _ => continue,
        };
        size += limits::VALUE_BYTES;
        if size > limits::EXPANDED_BYTES {
            let limit = limits::EXPANDED_BYTES / limits::VALUE_BYTES;
            return Err(Diagnostic::error(format!("the file holds more than the limit of {limit} values")).at(&span));
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None if node.is_blank() => {}
            None if root.is_none() => root = Some(node),
            None => {
                let error = Diagnostic::error("a second YAML document starts here").at(&node.span);
                return Err(error.help("Azure reads one document a file: remove the `---` above"));
            }
        }
    }
    root.ok_or_else(|| Diagnostic::error(format!("`{}` is empty", file.name())).at(&Span::new(file, 0..0)))
}

fn close(collection: OpenCollection, file: &Arc<SourceFile>) -> Result<Node, Diagnostic> {
    let OpenCollection { start, is_mapping, children } = collection;
    // A collection is pointed at by its first line, which reads better than all of it.
    let first_line =
        file.text()[start..].bytes().take(COLLECTION_SPAN_BYTES).take_while(|byte| !b"\r\n".contains(byte)).count();
    let span = Span::new(file, start..start + first_line);
    if !is_mapping {
        return Ok(Node::new(Value::array(children), &span));
    }
    let mut entries = Vec::with_capacity(children.len() / 2);
    let mut children = children.into_iter();
    while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
        if key.is_collection() {
            let error = Diagnostic::error(format!("a key must be text, not {}", key.describe())).at(&key.span);
            return Err(error.help("if this is an expression, write it as `${{ … }}`, with the `$`"));
        }
        // A value that was left out has no text to point at, so errors point at its key.
        if value.unquoted && value.is_blank() {
            value.span = key.span.clone();
        }
        entries.push((key, value));
    }
    Ok(Node::new(Value::object(entries), &span))
}

fn syntax_error(file: &Arc<SourceFile>, offset: usize, error: &ScanError) -> Diagnostic {
    let at = offset + error.marker().byte_offset().unwrap_or_default();
    let span = Span::new(file, at..at + 1);
    Diagnostic::error(format!("this is not valid YAML: {}", error.info())).at(&span).help(likely_fix(&span))
}

/// Guesses what fixes a syntax error from the text around it.
fn likely_fix(span: &Span) -> &'static str {
    let text = span.file().text();
    let (line_index, line_start) = span.file().line_at(span.range().start);
    let line = text[line_start..].lines().next().unwrap_or_default();
    // The parser often stops a line or two after the cause, so two lines before and one after are searched too.
    let nearby: Vec<&str> = text.lines().skip(line_index.saturating_sub(2)).take(4).collect();
    if nearby.iter().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        "indent with spaces, not tabs"
    } else if nearby.iter().any(|line| line.contains('\u{a0}')) {
        "there is a no-break space (U+00A0) on or near this line: make it a plain one"
    } else if line.starts_with("```") {
        "remove the Markdown fence"
    } else if line.contains("${{") {
        "YAML is read before expressions: quote one that holds `: ` or ` #`, or stands in `[ ]` or `{ }`"
    } else if line.matches(": ").count() > 1 {
        "put a value that holds `: ` in quotes"
    } else {
        "check the indentation and the quotes, here and on the line above"
    }
}
