//! Order and concurrency among siblings.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};
use std::thread;

use pipewright_azure_language::Unit;
use pipewright_model::Outcome;

use super::Ended;

/// Tells the scheduler that a unit is over, even if its thread panics.
struct EndGuard<'a> {
    ended: &'a OnceLock<Ended>,
    wake_scheduler: mpsc::Sender<()>,
}

impl Drop for EndGuard<'_> {
    fn drop(&mut self) {
        self.ended.get_or_init(|| Ended::new(Outcome::Failed));
        let _ = self.wake_scheduler.send(());
    }
}

/// Fills `ended`, starting each unit once all that it depends on have ended.
pub fn in_dependency_order(
    units: &[&Unit],
    ended: &[OnceLock<Ended>],
    concurrently: bool,
    work: impl Fn(usize) -> Ended + Sync,
) {
    let mut waiting: Vec<_> = (0..units.len()).collect();
    let (sender, finished) = mpsc::channel();
    let perform = |index: usize| {
        let guard = EndGuard { ended: &ended[index], wake_scheduler: sender.clone() };
        let _ = guard.ended.set(work(index));
    };
    thread::scope(|scope| {
        while !waiting.is_empty() {
            let is_ready = |index: &usize| units[*index].depends_on.iter().all(|before| ended[*before].get().is_some());
            let Some(ready) = waiting.iter().position(is_ready) else {
                let _ = finished.recv();
                continue;
            };
            let index = waiting.remove(ready);
            if !concurrently || units.len() == 1 {
                perform(index);
                continue;
            }
            let spawned = thread::Builder::new().spawn_scoped(scope, move || perform(index));
            if spawned.is_err() {
                perform(index);
            }
        }
    });
}

/// Works through `0..count` in order, up to `max_parallel` at a time.
pub fn each_of(count: usize, max_parallel: usize, work: impl Fn(usize) -> Ended + Sync) -> Vec<Ended> {
    let next = AtomicUsize::new(0);
    let ended: Vec<_> = (0..count).map(|_| OnceLock::new()).collect();
    let run_ready_units = || loop {
        let index = next.fetch_add(1, Ordering::Relaxed);
        if index >= count {
            break;
        }
        let _ = ended[index].set(work(index));
    };
    thread::scope(|scope| {
        for _ in 1..max_parallel.min(count) {
            // If a thread cannot be started, the others do its share.
            let _ = thread::Builder::new().spawn_scoped(scope, run_ready_units);
        }
        run_ready_units();
    });
    ended.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// The positions of all that a unit depends on, however indirectly.
pub fn ancestors<'a>(index: usize, count: usize, unit: impl Fn(usize) -> &'a Unit) -> Vec<usize> {
    let mut seen = vec![false; count];
    let mut pending = vec![index];
    while let Some(current) = pending.pop() {
        for &dependency in &unit(current).depends_on {
            if !seen[dependency] {
                seen[dependency] = true;
                pending.push(dependency);
            }
        }
    }
    (0..count).filter(|position| seen[*position]).collect()
}
