//! Chooses the jobs that `resume --from STEP` restarts.

use std::collections::BTreeSet;

use pipewright_config::Selection;
use pipewright_engine::Restart;
use pipewright_model::{NodeKind, Plan, RunTree};
use pipewright_source::Diagnostic;

use crate::commands::is_named;

/// Restarts the failed jobs that have a step matching `pattern`. If none of them has one, it restarts every job that does.
pub fn at(pattern: String, plan: &Plan, earlier: &RunTree) -> Result<Restart, Diagnostic> {
    let jobs = jobs_with_step(&pattern, plan, earlier);
    if jobs.is_empty() {
        let names = plan.jobs.iter().flat_map(|job| &job.steps).map(|step| step.name.as_str());
        return Err(Diagnostic::error(format!("there is no step `{pattern}`")).suggest(&pattern, names));
    }
    let failed = earlier.of_kind(NodeKind::Job).filter(|job| job.went_wrong());
    let failed: BTreeSet<_> = failed.map(|job| job.info.key.to_string()).filter(|key| jobs.contains(key)).collect();
    let jobs = if failed.is_empty() { jobs } else { failed };
    Ok(Restart { pattern, jobs })
}

/// The keys of the jobs that have such a step now, or had one in the earlier run.
fn jobs_with_step(pattern: &str, plan: &Plan, earlier: &RunTree) -> BTreeSet<String> {
    let mut keys = BTreeSet::new();
    for job in &plan.jobs {
        if job.steps.iter().any(|step| Selection::fits(pattern, &[&step.name])) {
            keys.insert(job.id.clone());
        }
    }
    for node in earlier.nodes() {
        if is_named(node, pattern)
            && let Some(job) = earlier.job_of(node.id)
        {
            keys.insert(job.info.key.to_string());
        }
    }
    keys
}
