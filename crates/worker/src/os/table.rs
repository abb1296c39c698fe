//! Linux's table of processes. Elsewhere it is empty.

use std::fs;
use std::process::Child;
use std::time::Duration;

use rustix::process::{self, Pid, Signal};

use super::MARK;

/// A process can fork between being listed and being killed, so the list is read again, up to this many times.
const MAX_SWEEPS: usize = 200;

struct Row {
    pid: Pid,
    ended: bool,
    parent: i32,
    session: i32,
}

fn rows() -> impl Iterator<Item = Row> {
    let row = |entry: fs::DirEntry| {
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = fs::read(entry.path().join("stat")).ok()?;
        // The name in parentheses may hold anything; the state, parent, group and session follow it.
        let stat = String::from_utf8_lossy(&stat);
        let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
        let ended = fields.next()? == "Z";
        Some(Row { pid, ended, parent: fields.next()?.parse().ok()?, session: fields.nth(1)?.parse().ok()? })
    };
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(row)
}

pub fn own_children() -> Vec<Pid> {
    let me = process::getpid().as_raw_pid();
    rows().filter(|row| row.parent == me).map(|row| row.pid).collect()
}

/// Kills what a dead worker left: all that is in its session or has its mark. `worker` must not have been waited for,
/// so that its id is still its own.
pub fn end_strays(worker: &Child, mark: &str) {
    let (session, entry) = (Pid::from_child(worker).as_raw_pid(), format!("{MARK}={mark}"));
    let marked = |row: &Row| {
        let environment = fs::read(format!("/proc/{}/environ", row.pid.as_raw_pid())).unwrap_or_default();
        environment.split(|byte| *byte == 0).any(|found| found == entry.as_bytes())
    };
    for _ in 0..MAX_SWEEPS {
        let strays = rows().filter(|row| !row.ended && (row.session == session || marked(row)));
        if strays.filter(|row| process::kill_process(row.pid, Signal::KILL).is_ok()).count() == 0 {
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}
