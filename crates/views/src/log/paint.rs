//! Terminal styles as classes. Every other escape sequence and control character is dropped.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

pub(super) struct Piece {
    pub class: String,
    pub text: String,
}

/// Colours are the terminal's sixteen, so that the page's theme can keep each one readable.
#[derive(Clone, Copy, Default, PartialEq)]
struct Style {
    bold: bool,
    dim: bool,
    italic: bool,
    underline: bool,
    foreground: Option<u16>,
    background: Option<u16>,
}

/// A style lasts from one line to the next, as on a terminal.
#[derive(Default)]
pub(super) struct Painter {
    style: Style,
    pieces: Vec<(Style, String)>,
    /// After a carriage return, as in a progress bar, further text replaces the line.
    returned: bool,
}

impl Painter {
    pub fn line(&mut self, text: &str) -> Vec<Piece> {
        let plain = text.trim_end_matches(['\r', '\n']);
        if plain.contains(char::is_control) {
            let mut parser = Parser::<DefaultCharAccumulator>::new();
            plain.bytes().for_each(|byte| parser.advance(self, byte));
        } else {
            self.pieces.push((self.style, plain.into()));
        }
        self.returned = false;
        self.pieces.drain(..).map(|(style, text)| Piece { class: style.class(), text }).collect()
    }

    fn push(&mut self, character: char) {
        if std::mem::take(&mut self.returned) {
            self.pieces.clear();
        }
        match self.pieces.last_mut() {
            Some((style, text)) if *style == self.style => text.push(character),
            _ => self.pieces.push((self.style, character.into())),
        }
    }
}

impl Perform for Painter {
    fn print(&mut self, character: char) {
        if !character.is_control() {
            self.push(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        match byte {
            b'\t' => self.push('\t'),
            b'\r' => self.returned = true,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _: bool, action: u8) {
        if action != b'm' || !intermediates.is_empty() {
            return;
        }
        let (style, mut parameters) = (&mut self.style, parameters.iter());
        while let Some([code, attached @ ..]) = parameters.next() {
            let mut extended = || match attached {
                [] => extended_colour(parameters.by_ref().flatten().copied()),
                [2, _, red, green, blue] => Some(nearest([*red, *green, *blue])),
                _ => extended_colour(attached.iter().copied()),
            };
            match code {
                0 => *style = Style::default(),
                1 => style.bold = true,
                2 => style.dim = true,
                3 | 23 => style.italic = *code == 3,
                4 | 24 => style.underline = *code == 4,
                22 => (style.bold, style.dim) = (false, false),
                30..=37 => style.foreground = Some(code - 30),
                90..=97 => style.foreground = Some(code - 82),
                40..=47 | 100..=107 => style.background = Some(code % 10),
                38 => style.foreground = extended(),
                48 => style.background = extended(),
                39 => style.foreground = None,
                49 => style.background = None,
                _ => {}
            }
        }
    }
}

/// What follows 38 or 48: an index into the 256 colours, or red, green and blue.
fn extended_colour(mut values: impl Iterator<Item = u16>) -> Option<u16> {
    Some(match (values.next()?, values.next()?) {
        (5, index @ ..16) => index,
        (5, index @ 16..232) => nearest([36, 6, 1].map(|weight| (index - 16) / weight % 6 * 51)),
        (2, red) => nearest([red, values.next()?, values.next()?]),
        _ => 8,
    })
}

/// The terminal colour of the same hue. Its index has a bit for each of red, green and blue.
fn nearest(channels: [u16; 3]) -> u16 {
    let strongest = channels.into_iter().max().unwrap_or(0);
    (0..).zip(channels).filter(|(_, value)| *value > strongest / 5 * 3).map(|(bit, _)| 1 << bit).sum()
}

impl Style {
    fn class(self) -> String {
        let switches = [(self.bold, "b"), (self.dim, "dim"), (self.italic, "i"), (self.underline, "u")];
        let mut names: Vec<String> = switches.iter().filter(|(on, _)| *on).map(|(_, name)| name.to_string()).collect();
        names.extend(self.foreground.map(|colour| format!("f{}", if colour == 8 { 0 } else { colour % 8 })));
        names.extend(self.background.map(|colour| format!("g{}", colour % 8)));
        names.join(" ")
    }
}

#[cfg(test)]
mod tests {
    use super::Painter;

    fn painted(lines: &[&str]) -> Vec<String> {
        let mut painter = Painter::default();
        lines.iter().flat_map(|line| painter.line(line)).map(|it| format!("{}:{}", it.class, it.text)).collect()
    }

    #[test]
    fn a_style_outlasts_its_line() {
        assert_eq!(painted(&["a\x1b[1;31mé\n", "c", "\x1b[md"]), [":a", "b f1:é", "b f1:c", ":d"]);
        assert_eq!(painted(&["\x1b[38;5;46;4ma\x1b[0;38;2;0;0;250mb"]), ["u f2:a", "f4:b"]);
    }

    #[test]
    fn other_sequences_are_dropped_and_a_progress_bar_shows_its_last_state() {
        assert_eq!(painted(&["1%\r\x1b[2K\x1b]0;title\x07100%\r\n"]), [":100%"]);
    }
}
