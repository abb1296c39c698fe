//! Taking out of a resumed run what the earlier attempt published, where that work no longer counts.

use pipewright_azure_language::Pipeline;
use pipewright_engine::Run;

use super::record::{JOBS, Record};
use super::resume::Attempt;
use crate::dispatch::LegKey;

/// Whether the key is that of `job`, or of one of its legs.
pub fn belongs_to(key: &str, job: &str) -> bool {
    key.strip_prefix(job).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

/// Makes it as if a leg had never run.
pub fn forget_leg(run: &Run, key: &str) {
    if !run.is_resumed() {
        return;
    }
    for trace in Attempt::of(key, run).traces(run).unwrap_or_default() {
        run.withdraw_publications(&trace);
    }
    run.remember(&JOBS.about(key), &Record::Began);
}

/// Forgets each leg of the earlier attempt for which `is_gone` holds.
pub fn forget_legs(run: &Run, is_gone: impl Fn(&str) -> bool) {
    let Some(earlier) = run.earlier() else { return };
    for key in earlier.journal.subjects(&JOBS).into_iter().filter(|key| is_gone(key)) {
        forget_leg(run, key);
    }
}

/// This comes before any job starts, since one that was renamed publishes its artifacts under the same names again.
pub fn forget_removed_jobs(run: &Run, pipeline: &Pipeline) {
    let mut jobs = Vec::new();
    for stage in &pipeline.stages {
        jobs.extend(stage.jobs.iter().map(|job| LegKey::of_job(pipeline, stage, job).to_string()));
    }
    forget_legs(run, |key| !jobs.iter().any(|job| belongs_to(key, job)));
}
