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

const LEAST_PAUSE: Duration = Duration::from_millis(200);

/// Looking at the files takes no more than one part in this many of the time.
const IDLE_FACTOR: u32 = 10;

struct Watched {
    trees: Vec<WorkTree>,
    /// What a run itself writes.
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

    /// Waits until the files differ from `seen` and have come to rest. Nothing if `cancel` comes first.
    fn next_change(&self, seen: u64, cancel: &Cancel) -> Option<u64> {
        let (mut last, mut pause) = (seen, LEAST_PAUSE);
        loop {
            cancel.sleep(pause).ok()?;
            let (started, now) = (Instant::now(), self.fingerprint());
            if now != seen && now == last {
                return Some(now);
            }
            (last, pause) = (now, LEAST_PAUSE.max(started.elapsed() * IDLE_FACTOR));
        }
    }
}

/// Calls `run` until Ctrl-C. A save cancels the run that is going, and a pipeline with a mistake waits for the next.
pub fn repeat(project: &Project, run: impl Fn(&Cancel) -> Result<Status, Failure>) -> Result<Status, Failure> {
    let settings = &project.settings;
    let stand_ins = settings.repos.values().chain(settings.libraries.values()).map(|folder| WorkTree::at(folder));
    let watched = Watched {
        trees: stand_ins.chain([project.sources.project().clone()]).collect(),
        ignored: settings.artifacts.iter().map(|folder| folder.to_path_buf()).chain([project.home.clone()]).collect(),
    };
    let (stop, mut seen) = (signals::interrupts()?, watched.fingerprint());
    loop {
        let cancel = stop.child(None);
        let (status, change) = std::thread::scope(|scope| {
            let watcher = scope.spawn(|| watched.next_change(seen, &stop).inspect(|_| cancel.cancel()));
            let status = run(&cancel).unwrap_or_else(Failure::report);
            if !cancel.is_canceled() {
                terminal::say(&paint(CYAN, "Waiting for a save; Ctrl-C stops."));
            }
            (status, watcher.join().ok().flatten())
        });
        match change.filter(|_| !stop.is_canceled()) {
            Some(now) => seen = now,
            None => return Ok(status),
        }
    }
}
