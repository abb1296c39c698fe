//! Limits on the jobs that run at once: the run's own, and each pool's, which holds over all runs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, unbounded};
use pipewright_worker::Cancel;

use crate::turns::Turn;
use crate::{MachineError, Progress, locks};

/// Each job is a process and several threads.
pub const MAX_SLOTS: usize = 1024;

/// Nothing announces that another run has let go of a slot.
const POOL_POLL: Duration = Duration::from_millis(50);

pub struct Slots {
    free: Receiver<usize>,
    give_back: Sender<usize>,
    pools: PathBuf,
}

/// A job's place within every limit that applies to it.
pub struct Slot {
    in_run: Option<(usize, Sender<usize>)>,
    in_pool: Option<(usize, File)>,
}

impl Slots {
    pub fn new(count: usize, home: &Path) -> Self {
        let (give_back, free) = unbounded();
        (0..count.min(MAX_SLOTS)).for_each(|number| _ = give_back.send(number));
        Self { free, give_back, pools: home.join("pools") }
    }

    /// `pool` is a name and the slots that will do. A `nested` job never waits, since it might be waiting for itself.
    pub fn take(
        &self,
        pool: Option<(&str, Vec<usize>)>,
        nested: bool,
        cancel: &Cancel,
        progress: &mut dyn FnMut(Progress<'_>),
    ) -> Result<Slot, MachineError> {
        let mut slot = Slot { in_run: None, in_pool: None };
        // The pool comes first, so that a job which waits for it keeps no other job from running.
        if let Some((name, numbers)) = pool {
            let folder = self.pools.join(locks::name_for(&[&name.to_lowercase()]));
            let turn = Turn::take(&folder)?;
            let claim = || {
                if nested || turn.is_first() { locks::first_free(&folder, numbers.iter().copied()) } else { Ok(None) }
            };
            slot.in_pool = claim()?;
            match (&slot.in_pool, nested) {
                (Some(_), _) => {}
                (None, true) => progress(Progress::Notice(&format!(
                    "the pool `{name}` is full, so a job that starts inside another shares its first slot"
                ))),
                (None, false) => progress(Progress::Waiting(&format!("for a free slot in the pool `{name}`"))),
            }
            while slot.in_pool.is_none() && !nested {
                cancel.sleep(POOL_POLL).map_err(|_| MachineError::Canceled)?;
                slot.in_pool = claim()?;
            }
        }
        if !nested {
            let number = self.free.try_recv().ok().or_else(|| {
                progress(Progress::Waiting("for a free slot; --parallel sets how many there are"));
                cancel.recv(&self.free, None).ok().flatten()
            });
            slot.in_run = Some((number.ok_or(MachineError::Canceled)?, self.give_back.clone()));
        }
        Ok(slot)
    }
}

impl Slot {
    /// From zero: in the pool if that has slots, else in the run.
    pub fn number(&self) -> usize {
        let in_run = || self.in_run.as_ref().map(|(number, _)| *number);
        self.in_pool.as_ref().map(|(number, _)| *number).or_else(in_run).unwrap_or(0)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some((number, give_back)) = &self.in_run {
            let _ = give_back.send(*number);
        }
    }
}
