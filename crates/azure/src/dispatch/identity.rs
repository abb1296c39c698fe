//! How a job or a leg is told from the others: by its position in the pipeline, or by its key.

use std::fmt;

use pipewright_azure_language::{Job, Pipeline, Stage};

/// Where a job stands in the pipeline. Positions sort in the order in which the jobs are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct JobPosition {
    /// The index of the stage in the pipeline.
    pub stage: usize,
    /// The index of the job in its stage.
    pub job: usize,
}

/// The parts of a key such as `Build.Test.linux`. They are displayed with dots between them.
///
/// The history and the journal store keys in that form, and users type it after `--job`.
pub struct LegKey<'a> {
    /// This is `None` for a key that does not name the stage, as in a pipeline without stages.
    pub stage: Option<&'a str>,
    pub job: &'a str,
    /// This is `None` for a job without a matrix or slices, and for a job as a whole.
    pub leg: Option<&'a str>,
}

impl<'a> LegKey<'a> {
    /// The key of a job as a whole.
    pub fn of_job(pipeline: &Pipeline, stage: &'a Stage, job: &'a Job) -> Self {
        let stage = pipeline.has_stages.then_some(stage.unit.name.as_str());
        Self { stage, job: &job.unit.name, leg: None }
    }
}

impl fmt::Display for LegKey<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(stage) = self.stage {
            write!(formatter, "{stage}.")?;
        }
        formatter.write_str(self.job)?;
        if let Some(leg) = self.leg {
            write!(formatter, ".{leg}")?;
        }
        Ok(())
    }
}
