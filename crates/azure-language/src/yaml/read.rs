//! The only module that knows the YAML parser.

use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, ScanError};
use pipewright_source::{Diagnostic, Diagnostics, SourceFile, Span};

use crate::{Node, Value, limits};

/// The most lines of text above the YAML that are taken for a title.
const TITLE_LINES: usize = 3;

struct Open {
    start: usize,
    is_mapping: bool,
    children: Vec<Node>,
}

/// Reads a file's one document. There is none if it cannot be parsed.
pub fn read(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> Option<Node> {
    let offset = skip_title(file, diagnostics);
    build(file, offset, diagnostics).map_err(|error| diagnostics.push(error)).ok()
}

/// The offset at which the YAML starts.
fn skip_title(file: &Arc<SourceFile>, diagnostics: &mut Diagnostics) -> usize {
    let (mut at, mut titles) = (0, Vec::new());
    for line in file.text().split_inclusive('\n') {
        let text = line.trim();
        let has_key = text.ends_with(':') || text.contains(": ") || text.contains(":\t");
        if !text.is_empty() && !text.starts_with('#') {
            if has_key || text.starts_with(['-', '{', '[', '?', '%']) {
                let (Some(first), Some(last)): (Option<&Range<usize>>, _) = (titles.first(), titles.last()) else {
                    break;
                };
                let warning =
                    Diagnostic::warning("title-line", "this text above the YAML is skipped; Azure would refuse it");
                diagnostics
                    .push(warning.at(&Span::new(file, first.start..last.end)).help("remove it, or start it with `#`"));
                return at;
            }
            if titles.len() == TITLE_LINES {
                break;
            }
            titles.push(at..at + line.trim_end().len());
        }
        at += line.len();
    }
    0
}

fn build(file: &Arc<SourceFile>, offset: usize, diagnostics: &mut Diagnostics) -> Result<Node, Diagnostic> {
    let (mut open, mut root, mut weight) = (Vec::<Open>::new(), None::<Node>, 0);
    for event in Parser::new_from_str(&file.text()[offset..]) {
        let (event, place) = event.map_err(|error| syntax_error(file, offset, &error))?;
        let range = place.byte_range().unwrap_or_default();
        let span = Span::new(file, offset + range.start..offset + range.end);
        if (event.anchor_id().is_some() || event.is_alias()) && diagnostics.len() < limits::ERRORS {
            let error = Diagnostic::error("Azure Pipelines has no YAML anchors or aliases").at(&span);
            diagnostics.push(error.help("put what is shared in a template or a variable"));
        }
        let node = match event {
            Event::Scalar { value, style, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                let text = if plain && value == "~" && span.text() != "~" { "" } else { &value };
                Node { plain, ..Node::new(text.into(), &span) }
            }
            Event::Alias { .. } => Node::new(Value::Unknown, &span),
            Event::SequenceStart { .. } | Event::MappingStart { .. } => {
                if open.len() == limits::NESTING {
                    let limit = limits::NESTING;
                    return Err(Diagnostic::error(format!("this is nested deeper than the limit of {limit}")).at(&span));
                }
                let is_mapping = matches!(event, Event::MappingStart { .. });
                open.push(Open { start: span.range().start, is_mapping, children: Vec::new() });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => match open.pop() {
                Some(collection) => close(collection, file)?,
                None => continue,
            },
            _ => continue,
        };
        weight += limits::VALUE_BYTES;
        if weight > limits::EXPANDED_BYTES {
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

fn close(Open { start, is_mapping, children }: Open, file: &Arc<SourceFile>) -> Result<Node, Diagnostic> {
    // A collection is pointed at by its first line, which reads better than all of it.
    let first_line = file.text()[start..].bytes().take(200).take_while(|byte| !b"\r\n".contains(byte)).count();
    let span = Span::new(file, start..start + first_line);
    if !is_mapping {
        return Ok(Node::new(Value::array(children), &span));
    }
    let (mut entries, mut children) = (Vec::with_capacity(children.len() / 2), children.into_iter());
    while let (Some(key), Some(mut value)) = (children.next(), children.next()) {
        if key.depth() > 0 {
            let error = Diagnostic::error(format!("a key must be text, not {}", key.describe())).at(&key.span);
            return Err(error.help("if this is an expression, write it as `${{ … }}`, with the `$`"));
        }
        if value.plain && value.is_blank() {
            value.span = key.span.clone();
        }
        entries.push((key, value));
    }
    Ok(Node::new(Value::object(entries), &span))
}

fn syntax_error(file: &Arc<SourceFile>, offset: usize, error: &ScanError) -> Diagnostic {
    let at = offset + error.marker().byte_offset().unwrap_or_default();
    let span = Span::new(file, at..at + 1);
    let line = file.text()[file.line_at(span.range().start).1..].lines().next().unwrap_or_default();
    let diagnostic = Diagnostic::error(format!("this is not valid YAML: {}", error.info())).at(&span);
    // The parser often stops a line or two after the cause.
    let near = || file.text().lines().skip(file.line_at(span.range().start).0.saturating_sub(2)).take(4);
    if near().any(|line| line.trim_start_matches(' ').starts_with('\t')) {
        diagnostic.help("indent with spaces, not tabs")
    } else if near().any(|line| line.contains('\u{a0}')) {
        diagnostic.help("there is a no-break space (U+00A0) on or near this line: make it a plain one")
    } else if line.starts_with("```") {
        diagnostic.help("remove the Markdown fence")
    } else if line.contains("${{") {
        diagnostic
            .help("YAML is read before expressions: quote one that holds `: ` or ` #`, or stands in `[ ]` or `{ }`")
    } else if line.matches(": ").count() > 1 {
        diagnostic.help("put a value that holds `: ` in quotes")
    } else {
        diagnostic.help("check the indentation and the quotes, here and on the line above")
    }
}
