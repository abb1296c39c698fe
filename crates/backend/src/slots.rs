//! A limit on the jobs that run at once. Each gets a number that no other running job has.

use crossbeam_channel::{Receiver, Sender, unbounded};
use pipewright_worker::Cancel;

use crate::MachineError;

/// Each job is a process and several threads.
const MAX_SLOTS: usize = 1024;

pub struct Slots {
    free: Receiver<usize>,
    give_back: Sender<usize>,
}

pub struct Slot {
    /// From zero.
    pub number: usize,
    give_back: Sender<usize>,
}

impl Slots {
    pub fn new(count: usize) -> Self {
        let (give_back, free) = unbounded();
        (0..count.min(MAX_SLOTS)).for_each(|number| _ = give_back.send(number));
        Self { free, give_back }
    }

    pub fn take(&self, cancel: &Cancel, on_waiting: impl FnOnce()) -> Result<Slot, MachineError> {
        let number = self.free.try_recv().ok().or_else(|| {
            on_waiting();
            cancel.recv(&self.free, None).ok().flatten()
        });
        Ok(Slot { number: number.ok_or(MachineError::Canceled)?, give_back: self.give_back.clone() })
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let _ = self.give_back.send(self.number);
    }
}
