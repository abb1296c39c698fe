//! Enforcing the limits on a script's time, memory, depth and size of values.

use std::time::Instant;

use super::{STACK_BYTES, Vm, stack_position};
use crate::value::{MAX_ITEMS, MAX_TEXT_BYTES};
use crate::{Limits, Result, Thrown, Value};

/// The part of the native stack that is kept free for the deepest expression, and for the host.
const STACK_RESERVE: usize = 24 << 20;
/// How many bytes of work a loop iteration or call counts as.
const TURN_COST: usize = 256;
const WORK_BETWEEN_POLLS: usize = 4 << 20;

impl Vm {
    /// Counts a loop iteration or a call.
    pub(crate) fn count_iteration(&mut self) -> Result<()> {
        self.iterations += 1;
        self.count_work(TURN_COST)
    }

    /// Counts bytes made or read. Once there are enough, it checks the limits and polls the host for an interruption.
    pub(crate) fn count_work(&mut self, bytes: usize) -> Result<()> {
        self.work += bytes;
        if self.work < WORK_BETWEEN_POLLS && self.last_poll.elapsed() < self.runtime.limits.poll_interval {
            return Ok(());
        }
        let Limits { iterations, memory_bytes, .. } = self.runtime.limits;
        if self.iterations > iterations {
            return Err(Thrown::halt(format!(
                "the script made more than {iterations} loop iterations and calls without a step"
            )));
        }
        if self.host.memory_in_use() > memory_bytes {
            return Err(Thrown::halt(format!("the script uses more than the limit of {} MiB", memory_bytes >> 20)));
        }
        self.check_deadline()?;
        self.work = 0;
        self.last_poll = Instant::now();
        self.host.poll()
    }

    pub(super) fn check_deadline(&self) -> Result<()> {
        match (*self.runtime.deadline.lock(), self.runtime.limits.time) {
            (Some(deadline), Some(limit)) if Instant::now() > deadline => {
                Err(Thrown::halt(format!("the script computed for more than the limit of {} s", limit.as_secs())))
            }
            _ => Ok(()),
        }
    }

    /// Runs `work`, such as cloning a library, without counting its time against the script's limit.
    pub fn untimed<T>(&self, work: impl FnOnce() -> T) -> T {
        let started = Instant::now();
        let result = work();
        if let Some(deadline) = &mut *self.runtime.deadline.lock() {
            *deadline += started.elapsed();
        }
        result
    }

    /// Checks that a string of `bytes` may be made, and counts the work of making it.
    pub(crate) fn reserve_text(&mut self, bytes: usize) -> Result<()> {
        self.reserve_longer_text(bytes, bytes)
    }

    /// Checks that a string may grow to `total` bytes, and counts `work` for it.
    pub(super) fn reserve_longer_text(&mut self, total: usize, work: usize) -> Result<()> {
        if total > MAX_TEXT_BYTES {
            return Err(Thrown::too_large(MAX_TEXT_BYTES, "bytes in a string"));
        }
        self.count_work(work)
    }

    /// Checks that a collection may grow to `total` items, and counts the work of the `added` ones.
    pub(crate) fn reserve_items(&mut self, total: usize, added: usize) -> Result<()> {
        if total > MAX_ITEMS {
            return Err(Thrown::too_large(MAX_ITEMS, "items in a collection"));
        }
        self.count_work(added * size_of::<Value>())
    }

    /// Runs `work` one level deeper. Every recursion whose depth a script controls must go through here.
    pub fn deeper<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let limit = self.runtime.limits.depth;
        let stack_used = self.stack_base.abs_diff(stack_position());
        if self.depth >= limit || stack_used > STACK_BYTES - STACK_RESERVE {
            return Err(Thrown::new(
                "StackOverflowError",
                format!("calls or data nest too deep; the limit is {limit}"),
            ));
        }
        self.count_iteration()?;
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }
}
