//! Exceptions that come of a machine that was lost or could not be reached, and trying again after one.

use pipewright_engine::steps::fault_retries;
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
        for retry in fault_retries(&self.build.settings.machines) {
            let thrown = match work(vm) {
                Err(thrown) if is_fault(&thrown) && thrown.0.field(GIVEN_UP).is_none() => thrown,
                result => return result,
            };
            let warning = retry.warning(&results::summary(&thrown), "`node`");
            self.job.line(&warning);
            if let Some(job) = &self.job.node {
                job.note(NoteKind::Warning, &warning);
            }
            self.unwinding(&thrown);
            self.wait(vm, |cancel| cancel.sleep(retry.pause()).map_err(|_| "interrupted"))?;
            self.unwound(&thrown, None);
        }
        let result = work(vm);
        if let Err(thrown) = &result
            && is_fault(thrown)
        {
            // This keeps an enclosing `node` from starting again for the same fault.
            thrown.0.set_field(GIVEN_UP, true.into());
        }
        result
    }
}
