//! Limits on the jobs that run at once: the run's own, and each pool's, which holds over all runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use pipewright_worker::Cancel;

use crate::locks::NumberedLock;
use crate::pool_queue::Ticket;
use crate::{MachineError, Progress, locks};

/// Slots are limited, since each job costs a process and several threads.
pub const MAX_SLOTS: usize = 1024;

/// A full pool is polled, since nothing announces that another run has released a slot.
const POOL_POLL_INTERVAL: Duration = Duration::from_millis(50);

pub struct Slots {
    free: Receiver<usize>,
    give_back: Sender<usize>,
    pools: PathBuf,
}

/// A pool's name, and those of its slots that a job may take.
pub struct PoolSlots<'a> {
    pub name: &'a str,
    pub numbers: Vec<usize>,
}

/// A job's place within every limit that applies to it. Dropping it frees that place.
pub struct Slot {
    in_run: Option<RunSlot>,
    in_pool: Option<NumberedLock>,
}

struct RunSlot {
    number: usize,
    give_back: Sender<usize>,
}

impl Slots {
    pub fn new(count: usize, home: &Path) -> Self {
        let (give_back, free) = unbounded();
        for number in 0..count.min(MAX_SLOTS) {
            let _ = give_back.send(number);
        }
        Self { free, give_back, pools: home.join("pools") }
    }

    /// Waits for a slot in the pool and one in the run. A `nested` job never waits, since it might be waiting for
    /// itself.
    pub fn take(
        &self,
        pool: Option<PoolSlots<'_>>,
        nested: bool,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Slot, MachineError> {
        let mut slot = Slot { in_run: None, in_pool: None };
        // The pool comes first, so that a job which waits for it keeps no other job from running.
        if let Some(pool) = pool {
            slot.in_pool = self.take_in_pool(&pool, nested, cancel, progress)?;
        }
        if !nested {
            slot.in_run = Some(self.take_in_run(cancel, progress)?);
        }
        Ok(slot)
    }

    /// Returns `None` only for a `nested` job that finds the pool full.
    fn take_in_pool(
        &self,
        PoolSlots { name, numbers }: &PoolSlots<'_>,
        nested: bool,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Option<NumberedLock>, MachineError> {
        let folder = self.pools.join(locks::name_for(&[&name.to_lowercase()]));
        let ticket = Ticket::take(&folder)?;
        let try_take = || {
            if nested || ticket.is_first() { locks::first_free(&folder, numbers.iter().copied()) } else { Ok(None) }
        };
        if let Some(lock) = try_take()? {
            return Ok(Some(lock));
        }
        if nested {
            progress(Progress::Notice(&format!(
                "the pool `{name}` is full, so a job that starts inside another shares its first slot"
            )));
            return Ok(None);
        }
        progress(Progress::Waiting(&format!("for a free slot in the pool `{name}`")));
        loop {
            cancel.sleep(POOL_POLL_INTERVAL).map_err(|_| MachineError::Canceled)?;
            if let Some(lock) = try_take()? {
                return Ok(Some(lock));
            }
        }
    }

    fn take_in_run(&self, cancel: &Cancel, progress: &mut dyn FnMut(Progress<'_>)) -> Result<RunSlot, MachineError> {
        let number = match self.free.try_recv() {
            Ok(number) => number,
            Err(_) => {
                progress(Progress::Waiting("for a free slot; --parallel sets how many there are"));
                cancel.recv(&self.free, None).ok().flatten().ok_or(MachineError::Canceled)?
            }
        };
        Ok(RunSlot { number, give_back: self.give_back.clone() })
    }
}

impl Slot {
    /// The slot's number, starting at 0. It is the number in the pool if that has slots, or else in the run.
    pub fn number(&self) -> usize {
        match (&self.in_pool, &self.in_run) {
            (Some(lock), _) => lock.number,
            (None, Some(slot)) => slot.number,
            (None, None) => 0,
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(RunSlot { number, give_back }) = &self.in_run {
            let _ = give_back.send(*number);
        }
    }
}
