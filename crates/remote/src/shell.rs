//! Driving a remote `sh`, one line at a time. Each side waits for the other, so neither reads ahead of what is meant
//! for it, and the same streams can carry the worker's frames afterwards.

use std::io::{self, Read, Write};
use std::process::{ChildStdin, ChildStdout};

/// Every answer starts with this. Other output, such as a login banner, is skipped.
const ANSWER_PREFIX: &str = "@pipewright:";

/// How much is read in search of one answer.
const MAX_NOISE_BYTES: usize = 1 << 20;

pub struct RemoteShell {
    pub input: ChildStdin,
    pub output: ChildStdout,
}

pub fn quote(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

impl RemoteShell {
    /// Runs `script`, has the shell expand the text `answer`, and returns the result.
    pub fn ask(&mut self, script: &str, answer: &str) -> io::Result<String> {
        self.input.write_all(format!("{script}; echo \"{ANSWER_PREFIX}{answer}\"\n").as_bytes())?;
        self.read_answer()
    }

    pub fn succeeds(&mut self, script: &str) -> io::Result<bool> {
        Ok(self.ask(script, "$?")? == "0")
    }

    /// Writes `size` bytes of `content` to a remote file, and makes that executable.
    pub fn upload(&mut self, mut content: impl Read, size: u64, path: &str) -> io::Result<()> {
        let path = quote(path);
        let script =
            format!("echo {ANSWER_PREFIX}; head -c {size} > {path} && chmod 755 {path}; echo {ANSWER_PREFIX}$?\n");
        self.input.write_all(script.as_bytes())?;
        // The content is sent only once the shell has read the whole script, or the shell could read it as commands.
        self.read_answer()?;
        io::copy(&mut content.by_ref().take(size), &mut self.input)?;
        let exit_code = self.read_answer()?;
        if exit_code != "0" {
            return Err(io::Error::other(format!("cannot write {path} there")));
        }
        Ok(())
    }

    /// Replaces the shell with a command.
    pub fn exec(&mut self, command: &str) -> io::Result<()> {
        self.input.write_all(format!("echo {ANSWER_PREFIX}; exec {command}\n").as_bytes())?;
        self.read_answer()?;
        Ok(())
    }

    /// Reads a byte at a time, so that nothing after the answer's line is consumed.
    fn read_answer(&mut self) -> io::Result<String> {
        let mut line = Vec::new();
        let mut byte = [0];
        for _ in 0..MAX_NOISE_BYTES {
            self.output.read_exact(&mut byte)?;
            if byte != *b"\n" {
                line.extend(byte);
                continue;
            }
            if let Some((_, answer)) = String::from_utf8_lossy(&line).split_once(ANSWER_PREFIX) {
                return Ok(answer.into());
            }
            line.clear();
        }
        Err(io::Error::other("the remote login shell is not a POSIX shell"))
    }
}
