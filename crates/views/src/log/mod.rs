//! Reading any part of a log, in memory that does not depend on its size.

mod paint;

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use maud::{Markup, html};

use paint::Painter;

/// The rest of a longer line is left out of a page, which says so.
pub const MAX_LINE_BYTES: usize = 16 << 10;

/// Azure's formatting commands, each with its class.
const MARKS: [(&str, &str); 7] = [
    ("##[error]", "error"),
    ("##[warning]", "warning"),
    ("##[section]", "section"),
    ("##[command]", "command"),
    ("##[debug]", "debug"),
    ("##[group]", "group"),
    ("##[endgroup]", "endgroup"),
];

/// The start of a line.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Position {
    pub offset: u64,
    /// How many lines come before it.
    pub lines: u64,
}

pub struct Line {
    /// From one.
    pub number: u64,
    /// Its length in the file.
    pub bytes: u64,
    class: &'static str,
    pieces: Vec<paint::Piece>,
}

pub struct Reader {
    file: BufReader<File>,
    position: Position,
    painter: Painter,
}

impl Reader {
    pub fn open(path: &Path, position: Position) -> io::Result<Self> {
        let mut file = BufReader::with_capacity(64 << 10, File::open(path)?);
        file.seek(SeekFrom::Start(position.offset))?;
        Ok(Self { file, position, painter: Painter::default() })
    }

    /// Opens a log before its last `count` lines.
    pub fn tail(path: &Path, count: u64) -> io::Result<Self> {
        let mut reader = Self::open(path, Position::default())?;
        // Stops along the way spare a second pass over the whole file.
        let (mut earlier, mut later) = (Position::default(), Position::default());
        while reader.skip(count.max(1))? {
            (earlier, later) = (later, reader.position);
        }
        let wanted = reader.position.lines.saturating_sub(count);
        let mut reader = Self::open(path, earlier)?;
        reader.skip(wanted.saturating_sub(earlier.lines)).map(|_| reader)
    }

    pub fn position(&self) -> Position {
        self.position
    }

    /// Passes over whole lines, and says whether there were that many.
    pub fn skip(&mut self, count: u64) -> io::Result<bool> {
        let (goal, mut offset) = (self.position.lines.saturating_add(count), self.position.offset);
        while self.position.lines < goal {
            let chunk = self.file.fill_buf()?;
            if chunk.is_empty() {
                break;
            }
            for end in memchr::memchr_iter(b'\n', chunk).take((goal - self.position.lines) as usize) {
                self.position = Position { offset: offset + end as u64 + 1, lines: self.position.lines + 1 };
            }
            let length = chunk.len();
            offset += length as u64;
            self.file.consume(length);
        }
        self.file.seek(SeekFrom::Start(self.position.offset))?;
        Ok(self.position.lines == goal)
    }

    /// A last line without an ending is given only if the log is `complete`, since it may yet grow.
    pub fn line(&mut self, complete: bool) -> io::Result<Option<Line>> {
        let mut text = Vec::new();
        let mut bytes = (&mut self.file).take(MAX_LINE_BYTES as u64).read_until(b'\n', &mut text)? as u64;
        let mut ended = text.ends_with(b"\n");
        // Only the rest of a line that is too long is passed over. Short of that, more bytes may just have been written.
        while !ended && text.len() == MAX_LINE_BYTES {
            let chunk = self.file.fill_buf()?;
            let length = memchr::memchr(b'\n', chunk).inspect(|_| ended = true).map_or(chunk.len(), |end| end + 1);
            if length == 0 {
                break;
            }
            bytes += length as u64;
            self.file.consume(length);
        }
        if bytes == 0 || !ended && !complete {
            return self.file.seek(SeekFrom::Start(self.position.offset)).map(|_| None);
        }
        self.position = Position { offset: self.position.offset + bytes, lines: self.position.lines + 1 };
        let text = String::from_utf8_lossy(&text);
        let marked = MARKS.iter().find_map(|(mark, class)| Some((text.strip_prefix(mark)?, *class)));
        let (text, class) = marked.unwrap_or((&text, ""));
        Ok(Some(Line { number: self.position.lines, bytes, class, pieces: self.painter.line(text) }))
    }
}

impl Line {
    pub fn text(&self) -> String {
        self.pieces.iter().map(|piece| &*piece.text).collect()
    }

    /// `id` is the element's, and `link` is where its number leads.
    pub fn markup(&self, id: &str, link: &str) -> Markup {
        let text = html! {
            @for piece in &self.pieces {
                @if piece.class.is_empty() { (piece.text) } @else { span class=(piece.class) { (piece.text) } }
            }
            @if self.bytes > MAX_LINE_BYTES as u64 { em { " … cut; the line has " (self.bytes) " bytes" } }
        };
        html! {
            div id=(id) class=[Some(self.class).filter(|class| !class.is_empty())] {
                a href=(link) tabindex="-1" { (self.number) }
                @if self.class == "group" { button aria-expanded="true" { (text) } } @else { span { (text) } }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn last_lines(content: &str, count: u64, complete: bool) -> Vec<(u64, String)> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, content).unwrap();
        let mut reader = Reader::tail(file.path(), count).unwrap();
        std::iter::from_fn(|| reader.line(complete).unwrap()).map(|line| (line.number, line.text())).collect()
    }

    #[test]
    fn a_tail_keeps_the_numbers_of_its_lines() {
        for total in [0u64, 1, 3, 6, 7, 50_000] {
            let content: String = (1..=total).map(|number| format!("{number}\n")).collect();
            let expected: Vec<_> = (total.saturating_sub(3) + 1..=total).map(|it| (it, it.to_string())).collect();
            assert_eq!(last_lines(&content, 3, true), expected);
        }
    }

    #[test]
    fn an_unended_line_waits_for_the_log_to_be_complete() {
        assert_eq!(last_lines("a\nb", 5, false).len(), 1);
        assert_eq!(last_lines("a\nb", 5, true).len(), 2);
    }

    #[test]
    fn a_long_line_is_cut_and_the_next_is_whole() {
        let lines = last_lines(&format!("{}\nnext\n", "x".repeat(1 << 20)), 5, true);
        assert_eq!((lines[0].1.len(), &*lines[1].1), (MAX_LINE_BYTES, "next"));
    }
}
