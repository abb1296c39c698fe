//! Talking to a distant `sh`, a line at a time. Each side waits for the other, so no read takes more than was meant
//! for it, and the same streams can then carry the worker's frames.

use std::io::{self, Read, Write};
use std::process::{ChildStdin, ChildStdout};

/// Starts every answer. Whatever else comes, such as a login banner, is passed over.
const MARK: &str = "@pipewright:";
const MAX_NOISE_BYTES: usize = 1 << 20;

pub struct Dialogue {
    pub input: ChildStdin,
    pub output: ChildStdout,
}

pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl Dialogue {
    /// Runs `script`, and gives the text of `answer`, which the shell expands.
    pub fn ask(&mut self, script: &str, answer: &str) -> io::Result<String> {
        self.input.write_all(format!("{script}; echo \"{MARK}{answer}\"\n").as_bytes())?;
        self.answer()
    }

    pub fn succeeds(&mut self, script: &str) -> io::Result<bool> {
        Ok(self.ask(script, "$?")? == "0")
    }

    /// Writes a file, and makes it executable.
    pub fn upload(&mut self, mut content: impl Read, size: u64, path: &str) -> io::Result<()> {
        let path = quote(path);
        let script = format!("echo {MARK}; head -c {size} > {path} && chmod 755 {path}; echo {MARK}$?\n");
        self.input.write_all(script.as_bytes())?;
        self.answer()?;
        io::copy(&mut content.by_ref().take(size), &mut self.input)?;
        if self.answer()? == "0" { Ok(()) } else { Err(io::Error::other(format!("cannot write {path} there"))) }
    }

    /// Replaces the shell with a command.
    pub fn become_command(&mut self, command: &str) -> io::Result<()> {
        self.input.write_all(format!("echo {MARK}; exec {command}\n").as_bytes())?;
        self.answer().map(drop)
    }

    fn answer(&mut self) -> io::Result<String> {
        let (mut line, mut byte) = (Vec::new(), [0]);
        for _ in 0..MAX_NOISE_BYTES {
            self.output.read_exact(&mut byte)?;
            if byte != *b"\n" {
                line.extend(byte);
            } else if let Some((_, answer)) = String::from_utf8_lossy(&std::mem::take(&mut line)).split_once(MARK) {
                return Ok(answer.into());
            }
        }
        Err(io::Error::other("what answers there is not a POSIX shell"))
    }
}
