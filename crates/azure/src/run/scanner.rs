//! Finds `##vso[…]` lines in a stream of output. All else passes at once and unchanged, whatever its bytes.

use memchr::{memchr2, memmem, memrchr2};
use pipewright_azure_language::limits::TEXT_BYTES;

const MARK: &[u8] = b"##vso[";

#[derive(Debug, PartialEq, Eq)]
pub enum Piece<'a> {
    Output(&'a [u8]),
    Command(Command),
    /// A command was dropped for its length.
    TooLong,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Command {
    /// `area.action`, in lower case.
    pub name: String,
    properties: Vec<(String, String)>,
    pub data: String,
}

impl Command {
    /// `text` is what follows the mark.
    fn parse(text: &str) -> Option<Self> {
        let (header, data) = text.split_once(']')?;
        let (name, properties) = header.split_once(' ').unwrap_or((header, ""));
        let property = |pair: &str| pair.split_once('=').map(|(key, value)| (key.to_string(), unescape(value)));
        let properties = properties.split(';').filter_map(property).collect();
        (name.split('.').filter(|part| !part.is_empty()).count() == 2).then(|| Self {
            name: name.to_lowercase(),
            properties,
            data: unescape(data),
        })
    }

    pub fn property(&self, name: &str) -> Option<&str> {
        let found = self.properties.iter().rfind(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, value)| value.as_str()).filter(|value| !value.is_empty())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.property(name).is_some_and(|value| value.trim().eq_ignore_ascii_case("true"))
    }
}

fn unescape(text: &str) -> String {
    let escapes = [("%3B", ";"), ("%0D", "\r"), ("%0A", "\n"), ("%5D", "]"), ("%AZP25", "%")];
    escapes.iter().fold(text.to_string(), |text, (escape, plain)| text.replace(escape, plain))
}

#[derive(Default)]
enum State {
    #[default]
    Output,
    /// What is held is a line with a mark at this offset.
    Command(usize),
    /// The rest of a command that is too long.
    Dropping,
    /// A command ended with CR, so an LF belongs to it.
    AfterReturn,
}

#[derive(Default)]
pub struct Scanner {
    state: State,
    /// A command's line so far, or else the end of the output if it could be the start of a mark.
    held: Vec<u8>,
    /// Whether output has been passed on with no line end after it.
    mid_line: bool,
}

impl Scanner {
    pub fn push(&mut self, bytes: &[u8], emit: &mut dyn FnMut(Piece<'_>)) {
        let joined;
        let mut rest = bytes;
        if matches!(self.state, State::Output) && !self.held.is_empty() {
            joined = [&std::mem::take(&mut self.held), bytes].concat();
            rest = &joined;
        }
        while !rest.is_empty() {
            rest = match self.state {
                State::Output => self.scan_output(rest, emit),
                State::Command(_) | State::Dropping => self.scan_command(rest, emit),
                State::AfterReturn => {
                    self.state = State::Output;
                    rest.strip_prefix(b"\n").unwrap_or(rest)
                }
            };
        }
    }

    pub fn finish(&mut self, emit: &mut dyn FnMut(Piece<'_>)) {
        self.end_line(b"", emit);
    }

    fn scan_output<'a>(&mut self, bytes: &'a [u8], emit: &mut dyn FnMut(Piece<'_>)) -> &'a [u8] {
        let Some(mark) = memmem::find(bytes, MARK) else {
            let unsure = (1..MARK.len()).rfind(|length| bytes.ends_with(&MARK[..*length])).unwrap_or(0);
            let (output, held) = bytes.split_at(bytes.len() - unsure);
            self.output(output, emit);
            self.held = held.into();
            return &[];
        };
        let line = memrchr2(b'\n', b'\r', &bytes[..mark]).map_or(0, |end| end + 1);
        self.output(&bytes[..line], emit);
        self.state = State::Command(mark - line);
        &bytes[line..]
    }

    fn scan_command<'a>(&mut self, bytes: &'a [u8], emit: &mut dyn FnMut(Piece<'_>)) -> &'a [u8] {
        let (part, rest) = bytes.split_at(memchr2(b'\n', b'\r', bytes).unwrap_or(bytes.len()));
        if let State::Command(_) = self.state {
            self.held.extend_from_slice(part);
            if self.held.len() > TEXT_BYTES {
                self.state = State::Dropping;
                self.held = Vec::new();
                emit(Piece::TooLong);
            }
        }
        let Some((end, rest)) = rest.split_at_checked(1) else { return &[] };
        self.end_line(end, emit);
        rest
    }

    fn end_line(&mut self, end: &[u8], emit: &mut dyn FnMut(Piece<'_>)) {
        let line = std::mem::take(&mut self.held);
        let state = std::mem::take(&mut self.state);
        let command = match state {
            State::Command(mark) => Command::parse(&String::from_utf8_lossy(&line[mark + MARK.len()..])),
            _ => None,
        };
        let Some(command) = command else { return self.output(&[&line, end].concat(), emit) };
        // The start of this line arrived earlier and is already in the log.
        if self.mid_line {
            self.output(b"\n", emit);
        }
        if end == b"\r" {
            self.state = State::AfterReturn;
        }
        emit(Piece::Command(command));
    }

    fn output(&mut self, bytes: &[u8], emit: &mut dyn FnMut(Piece<'_>)) {
        if let Some(last) = bytes.last() {
            self.mid_line = !b"\r\n".contains(last);
            emit(Piece::Output(bytes));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn scan(bytes: &[u8], chunk: usize) -> (Vec<u8>, Vec<Option<Command>>) {
        let mut scanner = Scanner::default();
        let mut output = Vec::new();
        let mut commands = Vec::new();
        let mut emit = |piece: Piece<'_>| match piece {
            Piece::Output(bytes) => output.extend_from_slice(bytes),
            Piece::Command(command) => commands.push(Some(command)),
            Piece::TooLong => commands.push(None),
        };
        for chunk in bytes.chunks(chunk) {
            scanner.push(chunk, &mut emit);
        }
        scanner.finish(&mut emit);
        (output, commands)
    }

    const NOISE: &[&[u8]] = &[b"#", b"##vs", b"##vso[", b"\n", b"\r\n", b"\r", b"\xff", b"\xc3", b" ", b"x", b"]"];

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn output_passes_unchanged_around_a_command_however_it_is_cut(
            noise in prop::collection::vec(select(NOISE), 0..20),
            data in "[a;%\\]\r\n0ADé ]{0,12}",
            end in select(&["\n", "\r\n"][..]),
            chunk in 1..40_usize,
        ) {
            let noise = noise.concat();
            let escaped = data.replace('%', "%AZP25").replace('\r', "%0D").replace('\n', "%0A");
            let line = format!("\n##vso[Task.Note Key=a%3Bb;]{escaped}{end}");
            let (output, commands) = scan(&[&noise, line.as_bytes(), &noise].concat(), chunk);
            prop_assert_eq!(output, [&noise[..], b"\n", &noise].concat());
            let [Some(command)] = &commands[..] else { panic!("{commands:?}") };
            prop_assert_eq!((&*command.name, command.property("key"), &command.data), ("task.note", Some("a;b"), &data));
        }
    }

    #[test]
    fn an_unfinished_line_is_passed_on_at_once() {
        let mut seen = Vec::new();
        Scanner::default().push(b"50%...", &mut |piece| seen.push(piece == Piece::Output(b"50%...")));
        assert_eq!(seen, [true]);
    }

    #[test]
    fn an_endless_command_is_dropped_and_the_next_line_is_not() {
        let bytes = [b"##vso[task.setsecret]", &vec![b'x'; 2 * TEXT_BYTES][..], b"\nnext"].concat();
        assert_eq!(scan(&bytes, 1 << 16), (b"\nnext".to_vec(), vec![None]));
    }
}
