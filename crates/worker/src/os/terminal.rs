//! Terminals: the one that a job's process is given, and the user's own.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{Mode, OFlags};
use rustix::io::{Errno, FdFlags};
use rustix::pty::{self, OpenptFlags};
use rustix::termios::{self, OptionalActions, Termios, Winsize};

use crate::protocol::TerminalSize;

/// How long a read waits for a key.
const KEY_TIMEOUT: Timespec = Timespec { tv_sec: 0, tv_nsec: 30_000_000 };

/// The size that is assumed when stdin has none.
const DEFAULT_SIZE: TerminalSize = TerminalSize { rows: 24, columns: 80 };

/// Gives the command its own session with a new pseudo-terminal, and returns that terminal's master side.
#[allow(unsafe_code)]
pub fn give_terminal(command: &mut Command, size: TerminalSize) -> io::Result<File> {
    let master = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?);
    rustix::io::fcntl_setfd(&master, FdFlags::CLOEXEC)?;
    pty::grantpt(&master)?;
    pty::unlockpt(&master)?;
    resize(&master, size)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let process_side = rustix::fs::open(&*pty::ptsname(&master, Vec::new())?, flags, Mode::empty())?;
    command.stdin(process_side.try_clone()?).stdout(process_side.try_clone()?).stderr(process_side);
    // SAFETY: these are two system calls, which neither allocate nor take a lock, and descriptor 0 is open by then.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(0))?)
        })
    };
    Ok(master)
}

pub fn resize(terminal: &File, size: TerminalSize) -> io::Result<()> {
    let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(termios::tcsetwinsize(terminal, size)?)
}

/// This process's stdin. If that is a terminal, it passes every key on as typed, Ctrl-C too, until this is dropped.
pub struct Keyboard {
    /// The terminal's settings before raw mode, or `None` if stdin is not a terminal.
    original: Option<Termios>,
}

impl Keyboard {
    pub fn take() -> io::Result<Self> {
        if !io::stdin().is_terminal() {
            return Ok(Self { original: None });
        }
        let original = termios::tcgetattr(io::stdin())?;
        let mut raw = original.clone();
        raw.make_raw();
        termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self { original: Some(original) })
    }

    pub fn size(&self) -> TerminalSize {
        match termios::tcgetwinsize(io::stdin()) {
            Ok(size) if size.ws_row > 0 && size.ws_col > 0 => TerminalSize { rows: size.ws_row, columns: size.ws_col },
            _ => DEFAULT_SIZE,
        }
    }

    /// Returns what has been typed, which is empty if no key comes within a short wait, or `None` at the end of input.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let stdin = io::stdin();
        match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&KEY_TIMEOUT)) {
            Ok(0) | Err(Errno::INTR) => Some(&[]),
            _ => match rustix::io::read(&stdin, &mut *buffer) {
                Ok(count @ 1..) => Some(&buffer[..count]),
                Err(Errno::INTR | Errno::AGAIN) => Some(&[]),
                _ => None,
            },
        }
    }
}

impl Drop for Keyboard {
    fn drop(&mut self) {
        if let Some(original) = &self.original {
            let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, original);
        }
    }
}
