//! Which stages and branches `--stage` and `--job` leave out. A dry run shows what a chosen one comes after.

use std::collections::HashMap;

use pipewright_config::Selection;
use pipewright_source::Diagnostic;

use crate::jobs::Job;
use crate::outline::Outline;

#[derive(Clone, Default)]
pub struct StageSelection {
    /// Whether each job that the dry run met is wanted.
    wanted: HashMap<String, bool>,
    /// Whether a job that the dry run did not meet is left out unless it is picked by name.
    only_picked: bool,
}

pub fn is_partial(selection: &Selection) -> bool {
    !selection.jobs.is_empty() || !selection.stages.is_empty()
}

pub fn picks(selection: &Selection, key: &str, name: &str) -> bool {
    selection.jobs.iter().chain(&selection.stages).any(|pattern| Selection::fits(pattern, &[key, name]))
}

impl StageSelection {
    pub fn of(outline: &Outline, selection: &Selection) -> Result<Self, Diagnostic> {
        let jobs = &outline.jobs;
        let index_of: HashMap<&str, usize> =
            jobs.iter().enumerate().map(|(index, job)| (job.id.as_str(), index)).collect();
        let unmatched = selection
            .jobs
            .iter()
            .chain(&selection.stages)
            .find(|pattern| !jobs.iter().any(|job| Selection::fits(pattern, &[&job.id, &job.name])));
        if let Some(pattern) = unmatched
            && !outline.is_partial()
        {
            let error = Diagnostic::error(format!("no stage or branch is called `{pattern}`"))
                .help("`pipewright plan` lists them");
            return Err(error.suggest(pattern, jobs.iter().map(|job| job.name.as_str())));
        }
        // A `whole` job runs with all that is inside it. An `entered` one may run only to reach a job inside.
        // Parents and dependencies come earlier in the list, so one pass backwards finds them all.
        let mut whole: Vec<bool> = jobs.iter().map(|job| picks(selection, &job.id, &job.name)).collect();
        let mut entered = whole.clone();
        for (index, job) in jobs.iter().enumerate().rev() {
            if !entered[index] {
                continue;
            }
            entered[outline.parents[index]] = true;
            if !selection.no_deps {
                for earlier in job.depends_on.iter().filter_map(|key| index_of.get(key.as_str())) {
                    whole[*earlier] = true;
                    entered[*earlier] = true;
                }
            }
        }
        let mut wanted = HashMap::new();
        for (index, job) in jobs.iter().enumerate() {
            whole[index] |= whole[outline.parents[index]];
            // A job that the dry run missed may lie inside or after any other.
            wanted.insert(job.id.clone(), whole[index] || entered[index] || unmatched.is_some() && !selection.no_deps);
        }
        Ok(Self { wanted, only_picked: selection.no_deps })
    }

    pub fn leaves_out(&self, job: &Job) -> bool {
        !job.is_picked && self.wanted.get(&job.key).map_or(self.only_picked, |wanted| !wanted)
    }
}
