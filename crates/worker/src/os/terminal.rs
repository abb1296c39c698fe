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
const PATIENCE: Timespec = Timespec { tv_sec: 0, tv_nsec: 30_000_000 };

/// Gives the command a session with a new terminal, and returns that terminal's other end.
#[allow(unsafe_code)]
pub fn give_terminal(command: &mut Command, size: TerminalSize) -> io::Result<File> {
    let outer = File::from(pty::openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY)?);
    rustix::io::fcntl_setfd(&outer, FdFlags::CLOEXEC)?;
    pty::grantpt(&outer)?;
    pty::unlockpt(&outer)?;
    resize(&outer, size)?;
    let flags = OFlags::RDWR | OFlags::NOCTTY | OFlags::CLOEXEC;
    let inner = rustix::fs::open(&*pty::ptsname(&outer, Vec::new())?, flags, Mode::empty())?;
    command.stdin(inner.try_clone()?).stdout(inner.try_clone()?).stderr(inner);
    // SAFETY: these are two system calls, which neither allocate nor take a lock, and descriptor 0 is open by then.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            Ok(rustix::process::ioctl_tiocsctty(BorrowedFd::borrow_raw(0))?)
        })
    };
    Ok(outer)
}

pub fn resize(terminal: &File, size: TerminalSize) -> io::Result<()> {
    let size = Winsize { ws_row: size.rows, ws_col: size.columns, ws_xpixel: 0, ws_ypixel: 0 };
    Ok(termios::tcsetwinsize(terminal, size)?)
}

/// This process's stdin. If that is a terminal, it passes every key on as typed, Ctrl-C too, until this is dropped.
pub struct Keyboard {
    before: Option<Termios>,
}

impl Keyboard {
    pub fn take() -> io::Result<Self> {
        let before = io::stdin().is_terminal().then(|| termios::tcgetattr(io::stdin())).transpose()?;
        if let Some(mut raw) = before.clone() {
            raw.make_raw();
            termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        }
        Ok(Self { before })
    }

    pub fn size(&self) -> TerminalSize {
        let size = termios::tcgetwinsize(io::stdin()).ok().filter(|size| size.ws_row > 0 && size.ws_col > 0);
        size.map_or(TerminalSize { rows: 24, columns: 80 }, |it| TerminalSize { rows: it.ws_row, columns: it.ws_col })
    }

    /// What has been typed, which after a short wait may be empty. Nothing at the end of the input.
    pub fn read<'a>(&self, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let stdin = io::stdin();
        match poll(&mut [PollFd::new(&stdin, PollFlags::IN)], Some(&PATIENCE)) {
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
        let _ = self.before.as_ref().map(|before| termios::tcsetattr(io::stdin(), OptionalActions::Now, before));
    }
}
