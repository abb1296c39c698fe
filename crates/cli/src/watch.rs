//! `run --watch`: a run for every save.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use pipewright_engine::Cancel;
use pipewright_git::WorkTree;

use crate::failure::{Failure, Status};
use crate::output::style::{CYAN, paint};
use crate::output::terminal;
use crate::project::Project;
use crate::signals;

const MIN_PAUSE: Duration = Duration::from_millis(200);

/// The pause between two scans is at least this many times as long as a scan, so a large tree costs little CPU.
const IDLE_FACTOR: u32 = 10;

struct Watched {
    trees: Vec<WorkTree>,
    /// The folders that a run writes to. Watching them would make every run start another.
    ignored: Vec<PathBuf>,
}

impl Watched {
    fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let paths = self.trees.iter().flat_map(|tree| tree.files("").into_iter().map(|file| tree.root().join(file)));
        for path in paths.filter(|path| !self.ignored.iter().any(|folder| path.starts_with(folder))) {
            let state =
                path.metadata().ok().map(|file| (file.len(), file.modified().ok(), pipewright_worker::os::mode(&file)));
            (path, state).hash(&mut hasher);
        }
        hasher.finish()
    }

    /// Waits until the fingerprint differs from `seen` and is the same in two scans, and returns it.
    /// Returns `None` if canceled first.
    fn next_change(&self, seen: u64, cancel: &Cancel) -> Option<u64> {
        let mut last = seen;
        let mut pause = MIN_PAUSE;
        loop {
            cancel.sleep(pause).ok()?;
            let started = Instant::now();
            let now = self.fingerprint();
            if now != seen && now == last {
                return Some(now);
            }
            last = now;
            pause = MIN_PAUSE.max(started.elapsed() * IDLE_FACTOR);
        }
    }
}

/// Calls `run` until Ctrl-C. A save cancels the run that is going, and a pipeline with a mistake waits for the next.
pub fn repeat(project: &Project, run: impl Fn(&Cancel) -> Result<Status, Failure>) -> Result<Status, Failure> {
    let settings = &project.settings;
    let stand_ins = settings
        .site
        .repos
        .values()
        .chain(settings.jenkins.library_folders.values())
        .map(|folder| WorkTree::at(folder));
    let watched = Watched {
        trees: stand_ins.chain([project.sources.project().clone()]).collect(),
        ignored: settings
            .inputs
            .artifacts
            .iter()
            .map(|folder| folder.to_path_buf())
            .chain([project.home.clone()])
            .collect(),
    };
    let stop = signals::interrupts()?;
    let mut seen = watched.fingerprint();
    loop {
        let cancel = stop.child(None);
        let (status, change) = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| {
                let change = watched.next_change(seen, &stop);
                if change.is_some() {
                    cancel.cancel();
                }
                change
            });
            let status = run(&cancel).unwrap_or_else(Failure::report);
            if !cancel.is_canceled() {
                terminal::say(&paint(CYAN, "Waiting for a save; Ctrl-C stops."));
            }
            (status, watcher.join().ok().flatten())
        });
        match change {
            Some(now) if !stop.is_canceled() => seen = now,
            _ => return Ok(status),
        }
    }
}
