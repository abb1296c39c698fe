//! Renders a diagnostic as text, in the manner of rustc.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};

use crate::{Diagnostic, Severity, Span, printable};

/// Of more related places than this, as in a long chain of calls, only the first and last few are shown.
const MAX_RELATED_SHOWN: usize = 12;

impl Diagnostic {
    pub fn render(&self, color: bool) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
        };
        let mut title = level.primary_title(printable(&self.message));
        if let Some(id) = self.id {
            title = title.id(id);
        }
        let mut group = Group::with_title(title);
        if let Some(span) = &self.span {
            group = group.element(excerpt(span, AnnotationKind::Primary, None));
        }
        let hidden = MAX_RELATED_SHOWN / 2..self.related.len().saturating_sub(MAX_RELATED_SHOWN / 2);
        for (_, label) in self.related.iter().enumerate().filter(|(index, _)| !hidden.contains(index)) {
            group = group.element(excerpt(&label.span, AnnotationKind::Context, Some(&label.text)));
        }
        if !hidden.is_empty() {
            group = group.element(Level::NOTE.message(format!("{} more places are left out", hidden.len())));
        }
        if let Some(help) = self.help_to_show() {
            let lines: Vec<_> = help.lines().map(printable).collect();
            group = group.element(Level::HELP.message(lines.join("\n")));
        }
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        renderer.render(&[group])
    }

    /// An error with no help of its own gets a hint if its line looks pasted from a web page.
    fn help_to_show(&self) -> Option<&str> {
        match (&self.help, &self.span) {
            (Some(help), _) => Some(help),
            (None, Some(span)) if self.is_error() => paste_hint(first_line(span)),
            _ => None,
        }
    }
}

/// Points out what pasting from a web page may have left in a line, which is easy to overlook.
fn paste_hint(line: &str) -> Option<&'static str> {
    if line.contains('\u{a0}') {
        Some("there is a no-break space (U+00A0) on this line: make it a plain one")
    } else if line.starts_with("```") {
        Some("remove the Markdown fence")
    } else {
        None
    }
}

/// Returns the whole line on which `span` starts.
fn first_line(span: &Span) -> &str {
    let (_, start) = span.file().line_at(span.range().start);
    span.file().text()[start..].lines().next().unwrap_or_default()
}

/// Shows only the first line of `span`, because a whole job underlined would bury the message.
fn excerpt<'a>(span: &'a Span, kind: AnnotationKind, label: Option<&'a str>) -> Snippet<'a, Annotation<'a>> {
    let file = span.file();
    let range = span.range();
    let (line, line_start) = file.line_at(range.start);
    let text = first_line(span);
    let within = |offset: usize| (offset - line_start).min(text.len());
    Snippet::source(text)
        .line_start(line + 1)
        .path(printable(file.name()))
        .annotation(kind.span(within(range.start)..within(range.end)).label(label.map(printable)))
}

#[cfg(test)]
mod tests {
    use crate::{Diagnostic, SourceFile, Span};

    #[test]
    fn the_line_the_call_and_the_fix_are_shown() {
        let inner = SourceFile::new("t.yml", "a: 1\r\nstpes: 2\r\n");
        let outer = SourceFile::new("p.yml", "- t.yml");
        let text = Diagnostic::error("unknown key")
            .at(&Span::new(&inner, 6..11))
            .related(&Span::new(&outer, 2..7), "used here")
            .suggest("stpes", ["steps"])
            .render(false);
        for part in ["t.yml:2:1", "2 | stpes: 2", "p.yml:1:3", "used here", "did you mean `steps`?"] {
            assert!(text.contains(part), "{part} is not in\n{text}");
        }
    }

    #[test]
    fn an_error_with_no_help_of_its_own_points_out_what_pasting_left() {
        let file = SourceFile::new("f", "```toml\na =\u{a0}1\nb\n");
        let at = |offset| Diagnostic::error("wrong").at(&Span::new(&file, offset..offset)).render(false);
        assert!(at(0).contains("Markdown fence") && at(8).contains("no-break space") && !at(15).contains("help"));
    }

    #[test]
    fn a_span_at_the_very_end_renders() {
        let file = SourceFile::new("f", "a\n");
        assert!(Diagnostic::error("ends early").at(&Span::new(&file, 2..2)).render(false).contains("f:2"));
    }
}
