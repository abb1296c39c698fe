//! A step's output may colour its own text, and do nothing else to a terminal.

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 7;

/// Appends `bytes` without control characters and escape sequences, but for tabs and, with `color`, styles.
/// A carriage return, with which progress bars redraw themselves, goes back to `line_start` in `into`.
pub fn append_sanitized(mut bytes: &[u8], color: bool, line_start: usize, into: &mut Vec<u8>) {
    // 0xC2 leads the UTF-8 form of the eight-bit controls.
    let may_be_control = |byte: &u8| *byte < b' ' && *byte != b'\t' || matches!(byte, 0x7f | 0xc2);
    // Unlike `any`, a fold has no early exit, so the compiler can vectorise this common case.
    if !bytes.iter().fold(false, |found, byte| found | may_be_control(byte)) {
        return into.extend_from_slice(bytes);
    }
    while let Some(at) = bytes.iter().position(may_be_control) {
        into.extend_from_slice(&bytes[..at]);
        bytes = &bytes[at..];
        let (length, keep) = match bytes {
            [ESCAPE, b'[', rest @ ..] => {
                let parameters = rest.iter().take_while(|byte| (0x20..0x40).contains(*byte)).count();
                let plain = rest[..parameters].iter().all(|byte| (b'0'..=b';').contains(byte));
                (parameters + 3, color && plain && rest.get(parameters) == Some(&b'm'))
            }
            [ESCAPE, b']' | b'P' | b'_' | b'^', rest @ ..] => {
                (2 + rest.iter().take_while(|byte| !matches!(**byte, BELL | ESCAPE)).count(), false)
            }
            [ESCAPE, b'(' | b')', ..] => (3, false),
            [ESCAPE, ..] | [0xc2, 0x80..0xa0, ..] => (2, false),
            [0xc2, next, ..] if !next.is_ascii() && *next != 0xc2 => (2, true),
            [b'\r', _, ..] => {
                into.truncate(line_start);
                (1, false)
            }
            _ => (1, false),
        };
        let (sequence, rest) = bytes.split_at(length.min(bytes.len()));
        if keep {
            into.extend_from_slice(sequence);
        }
        bytes = rest;
    }
    into.extend_from_slice(bytes);
}

#[cfg(test)]
mod tests {
    use super::append_sanitized;

    fn sanitized(text: &str, color: bool) -> String {
        let mut shown = Vec::new();
        append_sanitized(text.as_bytes(), color, 0, &mut shown);
        String::from_utf8(shown).unwrap()
    }

    #[test]
    fn only_styles_get_through() {
        let text = "\x1b[31m£\x1b[0m\x1b[2J\x1b]0;title\x07\x1b]52;c;eA==\x1b\\\u{9b}\x1b[>4;2m\tb\x1b";
        assert_eq!(sanitized(text, true), "\x1b[31m£\x1b[0m\tb");
        assert_eq!(sanitized(text, false), "£\tb");
    }

    #[test]
    fn a_progress_bar_shows_its_last_state() {
        assert_eq!(sanitized("10%\r50%\r100%\r", false), "100%");
    }
}
