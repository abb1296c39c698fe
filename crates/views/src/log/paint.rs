//! Converts a terminal's colours and styles to CSS classes.
//!
//! Every other escape sequence and control character is dropped.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

/// The terminal's sixteen colours are eight normal ones, followed by the bright version of each.
const NORMAL_COLOURS: u16 = 8;
/// Bright black, which also stands for every shade of grey.
const GREY: u16 = 8;

// An extended colour starts with one of these, which says how the colour is given.
const AS_RGB: u16 = 2;
const AS_PALETTE_INDEX: u16 = 5;

/// A stretch of a line that has one style.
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

/// Splits lines into styled pieces. A style lasts from one line to the next, as on a terminal.
#[derive(Default)]
pub(super) struct Painter {
    style: Style,
    pieces: Vec<(Style, String)>,
    /// After a carriage return, as in a progress bar, further text replaces the line.
    after_carriage_return: bool,
}

impl Painter {
    pub fn line(&mut self, text: &str) -> Vec<Piece> {
        let text = text.trim_end_matches(['\r', '\n']);
        if text.contains(char::is_control) {
            let mut parser = Parser::<DefaultCharAccumulator>::new();
            for byte in text.bytes() {
                parser.advance(self, byte);
            }
        } else {
            self.pieces.push((self.style, text.into()));
        }
        self.after_carriage_return = false;
        self.pieces.drain(..).map(|(style, text)| Piece { class: style.class(), text }).collect()
    }

    fn push(&mut self, character: char) {
        if self.after_carriage_return {
            self.after_carriage_return = false;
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
            b'\r' => self.after_carriage_return = true,
            _ => {}
        }
    }

    fn csi_dispatch(&mut self, parameters: &Params, intermediates: &[u8], _: bool, action: u8) {
        // Only "select graphic rendition", `ESC [ … m`, sets styles.
        if action != b'm' || !intermediates.is_empty() {
            return;
        }
        let style = &mut self.style;
        let mut parameters = parameters.iter();
        while let Some([code, attached @ ..]) = parameters.next() {
            // An extended colour follows as further parameters (`38;5;46`), or is attached with colons (`38:5:46`). The
            // attached form may have a colour space before red, green and blue.
            let mut extended = || match attached {
                [] => extended_colour(parameters.by_ref().flatten().copied()),
                [AS_RGB, _, red, green, blue] => Some(nearest([*red, *green, *blue])),
                _ => extended_colour(attached.iter().copied()),
            };
            match code {
                0 => *style = Style::default(),
                1 => style.bold = true,
                2 => style.dim = true,
                3 => style.italic = true,
                4 => style.underline = true,
                22 => {
                    style.bold = false;
                    style.dim = false;
                }
                23 => style.italic = false,
                24 => style.underline = false,
                30..=37 => style.foreground = Some(code - 30),
                90..=97 => style.foreground = Some(code - 90 + NORMAL_COLOURS),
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

/// Reads the colour after code 38 or 48: an index into the palette of 256 colours, or red, green and blue.
fn extended_colour(mut values: impl Iterator<Item = u16>) -> Option<u16> {
    let form = values.next()?;
    let first = values.next()?;
    Some(match form {
        AS_PALETTE_INDEX => palette_colour(first),
        AS_RGB => nearest([first, values.next()?, values.next()?]),
        _ => GREY,
    })
}

/// The palette holds the sixteen colours, then a cube with six levels of red, green and blue, and then greys.
fn palette_colour(index: u16) -> u16 {
    const LEVEL_STEP: u16 = 255 / 5;
    match index {
        ..16 => index,
        16..232 => {
            let in_cube = index - 16;
            let levels = [in_cube / 36, in_cube / 6 % 6, in_cube % 6];
            nearest(levels.map(|level| level * LEVEL_STEP))
        }
        _ => GREY,
    }
}

/// Returns the terminal colour of the same hue. Its index has one bit each for red, green and blue, which is set if
/// that channel has more than three fifths of the strongest one's value.
fn nearest([red, green, blue]: [u16; 3]) -> u16 {
    let threshold = red.max(green).max(blue) / 5 * 3;
    u16::from(red > threshold) | u16::from(green > threshold) << 1 | u16::from(blue > threshold) << 2
}

impl Style {
    fn class(self) -> String {
        let switches = [(self.bold, "b"), (self.dim, "dim"), (self.italic, "i"), (self.underline, "u")];
        let mut names: Vec<String> = switches.iter().filter(|(on, _)| *on).map(|(_, name)| name.to_string()).collect();
        // A bright colour shares the class of its normal version.
        if let Some(colour) = self.foreground {
            names.push(format!("f{}", colour % NORMAL_COLOURS));
        }
        if let Some(colour) = self.background {
            names.push(format!("g{}", colour % NORMAL_COLOURS));
        }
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
