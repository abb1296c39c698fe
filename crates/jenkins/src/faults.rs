//! Running a `node` again after a fault, which is a machine that was lost or could not be reached.

use pipewright_engine::steps::fault_retries;
use pipewright_groovy::{Result, Vm};
use pipewright_model::NoteKind;

use crate::exception_marks::{Mark, is_fault};
use crate::results;
use crate::scope::Scope;
use crate::steps::Work;

impl Scope {
    /// Does `work`, which takes a machine, again after a fault, as often as the settings say.
    pub fn retrying_faults(&self, vm: &mut Vm, work: Work) -> Result {
        for retry in fault_retries(&self.build.settings.site.machines) {
            let thrown = match work(vm) {
                Err(thrown) if is_fault(&thrown) && !Mark::RetriesExhausted.is_on(&thrown) => thrown,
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
            Mark::RetriesExhausted.set_on(thrown);
        }
        result
    }
}
