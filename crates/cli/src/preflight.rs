//! What is looked at before the first step, in either language.

use pipewright_model::Plan;
use pipewright_source::Diagnostics;

use crate::failure::Failure;
use crate::project::Project;

/// What `plan` and `run` both say about running this plan here.
pub fn inspect(_plan: &Plan, _project: &Project) -> Diagnostics {
    Diagnostics::default()
}

/// Whether the run may start.
pub fn admit(plan: &Plan, project: &Project) -> Result<(), Failure> {
    project.report(inspect(plan, project)).map(drop)
}
