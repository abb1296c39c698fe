//! Order and concurrency among siblings.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{OnceLock, mpsc};
use std::thread;

use pipewright_azure_language::Unit;
use pipewright_model::Outcome;

use super::Ended;

/// Tells the scheduler that a unit is over, even if its thread panics.
struct Over<'a>(&'a OnceLock<Ended>, mpsc::Sender<()>);

impl Drop for Over<'_> {
    fn drop(&mut self) {
        self.0.get_or_init(|| Ended::new(Outcome::Failed));
        let _ = self.1.send(());
    }
}

/// Fills `ended`, starting each unit once all that it depends on have ended.
pub fn in_dependency_order(
    units: &[&Unit],
    ended: &[OnceLock<Ended>],
    concurrently: bool,
    work: impl Fn(usize) -> Ended + Sync,
) {
    let (mut waiting, (sender, finished)) = ((0..units.len()).collect::<Vec<_>>(), mpsc::channel());
    let perform = |index: usize| {
        let over = Over(&ended[index], sender.clone());
        let _ = over.0.set(work(index));
    };
    thread::scope(|scope| {
        while !waiting.is_empty() {
            let is_ready = |index: &usize| units[*index].depends_on.iter().all(|before| ended[*before].get().is_some());
            let Some(index) = waiting.iter().position(is_ready).map(|at| waiting.remove(at)) else {
                let _ = finished.recv();
                continue;
            };
            let alone = !concurrently || units.len() == 1;
            if alone || thread::Builder::new().spawn_scoped(scope, move || perform(index)).is_err() {
                perform(index);
            }
        }
    });
}

/// Works through `0..count` in order, up to `at_once` at a time.
pub fn each_of(count: usize, at_once: usize, work: impl Fn(usize) -> Ended + Sync) -> Vec<Ended> {
    let (next, ended) = (AtomicUsize::new(0), (0..count).map(|_| OnceLock::new()).collect::<Vec<_>>());
    let take_turns = || {
        let turns = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|index| *index < count);
        turns.for_each(|index| _ = ended[index].set(work(index)));
    };
    thread::scope(|scope| {
        // Where a thread cannot be had, the others take its turns.
        (1..at_once.min(count)).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, take_turns));
        take_turns();
    });
    ended.into_iter().filter_map(OnceLock::into_inner).collect()
}

/// The positions of all that a unit depends on, however indirectly.
pub fn ancestors<'a>(index: usize, count: usize, unit: impl Fn(usize) -> &'a Unit) -> Vec<usize> {
    let (mut seen, mut pending) = (vec![false; count], vec![index]);
    while let Some(current) = pending.pop() {
        pending.extend(unit(current).depends_on.iter().filter(|before| !std::mem::replace(&mut seen[**before], true)));
    }
    (0..count).filter(|position| seen[*position]).collect()
}
