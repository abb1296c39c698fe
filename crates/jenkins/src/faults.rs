//! Exceptions that come of a machine that was lost or could not be reached, and trying again after one.

use pipewright_engine::Lease;
use pipewright_groovy::{Result, Thrown, Vm};
use pipewright_model::NoteKind;

use crate::results;
use crate::scope::Scope;
use crate::steps::Work;

/// Fields of the exception. No script can name them.
const FAULT: &str = " fault";
const GIVEN_UP: &str = " given up";

pub fn marked(thrown: Thrown) -> Thrown {
    thrown.0.set_field(FAULT, true.into());
    thrown
}

pub fn is_fault(thrown: &Thrown) -> bool {
    thrown.0.field(FAULT).is_some()
}

impl Scope {
    /// Does `work`, which takes a machine, again after a fault, as often as the settings say.
    pub fn retrying_faults(&self, vm: &mut Vm, work: Work) -> Result {
        let retries = u32::from(self.build.settings.machines.fault_retries);
        for retry in 1..=retries {
            let thrown = match work(vm) {
                Err(thrown) if is_fault(&thrown) && thrown.0.field(GIVEN_UP).is_none() => thrown,
                result => return result,
            };
            let warning = format!("{}; the `node` starts again, retry {retry} of {retries}", results::summary(&thrown));
            self.job.line(&warning);
            self.job.node.iter().for_each(|job| job.note(NoteKind::Warning, &warning));
            self.unwinding(&thrown);
            self.wait(vm, |cancel| cancel.sleep(Lease::pause_before_retry(retry)).map_err(|_| "interrupted"))?;
            self.unwound(&thrown, None);
        }
        // A `node` around this one does not start again for it.
        work(vm).inspect_err(|thrown| _ = is_fault(thrown).then(|| thrown.0.set_field(GIVEN_UP, true.into())))
    }
}
