//! The parts of tasks that run before a job's first step, and after its last.

use indexmap::IndexMap;
use pipewright_azure_language::Step;
use pipewright_azure_tasks::{self as tasks, ImageTool, PostJob, TaskCall};
use pipewright_engine::{Node, Target};
use pipewright_model::{NodeInfo, NodeKind, Outcome};

use super::failure_state::is_failure;
use super::step::{Steps, ended};
use crate::dispatch::{JobState, Treatment};
use crate::variables::Content;

impl Steps<'_> {
    pub(super) fn run_pre_jobs(&self, state: &mut JobState) {
        self.provide_image_tools(state);
        // Only a task's package can have such a part, and only the settings can name a package.
        let settings = self.job_node.run().settings();
        if settings.azure.tasks.is_empty() && settings.site.steps.is_empty() {
            return;
        }
        for (position, step) in self.pass.steps.iter().enumerate() {
            if step.enabled {
                self.run_pre_job(position, step, state);
            }
        }
    }

    /// Supplies those tools of a hosted image whose variables the job reads, and which this machine has not set.
    fn provide_image_tools(&self, state: &mut JobState) {
        let Some(lease) = self.lease.filter(|lease| lease.is_hosted_image()) else { return };
        for (tool, position) in self.image_tools_read(state) {
            let variable = tool.variable();
            if state.variables.get(&variable).is_some() || lease.env(Target::Machine).contains_key(&variable) {
                continue;
            }
            let step = &self.pass.steps[position];
            let name = format!("Pre-job: provide {variable}");
            let node = self.begin_phase(step, &name);
            let end = self.attempt(position, &node, &self.stops.job, state, |run| tool.provide(run));
            self.finish(step, &node, &name, &end, state);
        }
    }

    /// Returns each tool with the position of the first step that may read its variable.
    fn image_tools_read(&self, state: &JobState) -> IndexMap<ImageTool, usize> {
        let mut tools = IndexMap::new();
        let mut in_variables = Vec::new();
        for variable in state.variables.iter() {
            if let Content::Text(text) = &variable.content {
                in_variables.extend(ImageTool::read_by(text));
            }
        }
        for (position, step) in self.pass.steps.iter().enumerate().filter(|(_, step)| step.enabled) {
            let texts = step.inputs.iter().chain(&step.env).map(|(_, text)| text);
            let read: Vec<ImageTool> =
                texts.flat_map(|text| ImageTool::read_by(text)).chain(in_variables.drain(..)).collect();
            if read.is_empty() {
                continue;
            }
            let treatment = Treatment::of(step, self.leg, &state.variables.expanded(), self.dispatcher.prepared);
            if treatment.omitted.is_none() {
                for tool in read {
                    tools.entry(tool).or_insert(position);
                }
            }
        }
        tools
    }

    fn run_pre_job(&self, position: usize, step: &Step, state: &mut JobState) {
        let treatment = Treatment::of(step, self.leg, &state.variables.expanded(), self.dispatcher.prepared);
        if treatment.omitted.is_some() {
            return;
        }
        let Treatment { uses, replacement, .. } = treatment;
        let Some(package) = tasks::pre_job_package(uses, replacement) else { return };
        let name = format!("Pre-job: {}", treatment.name);
        let node = self.begin_phase(step, &name);
        let mut end = self.attempt(position, &node, &self.stops.job, state, |run| match run.inputs(&treatment) {
            Ok(inputs) => tasks::run_pre_job(&TaskCall { uses, inputs: &inputs, replacement }, package, run),
            Err(reason) => ended(Outcome::Failed, reason),
        });
        if let Some(post_job) = end.post_job.take() {
            state.post_jobs.push((position, post_job));
        }
        self.finish(step, &node, &name, &end, state);
    }

    /// The latest runs first. Credentials that they remove also go from the workspace that was saved for a resume.
    pub(super) fn run_post_jobs(&self, state: &mut JobState) {
        if state.post_jobs.is_empty() {
            return;
        }
        let mut run_all = || {
            while let Some((position, post_job)) = state.post_jobs.pop() {
                self.run_post_job(position, &post_job, state);
            }
        };
        match self.lease {
            Some(lease) => lease.with_changes_in_snapshot(run_all),
            None => run_all(),
        }
    }

    fn run_post_job(&self, position: usize, post_job: &PostJob, state: &mut JobState) {
        self.notice_cancel(state);
        let step = &self.pass.steps[position];
        let name = format!("Post-job: {}", self.display_name(step, state));
        let node = self.begin_phase(step, &name);
        let end = if post_job.always || !is_failure(state.status) {
            let cancel = if post_job.always { &self.stops.grace } else { &self.stops.job };
            self.attempt(position, &node, cancel, state, |run| tasks::run_post_job(post_job, run))
        } else {
            ended(Outcome::Skipped, "the job did not succeed")
        };
        // The parts that always run are those that sign out and remove secret files.
        if let Some(lease) = self.lease
            && post_job.always
            && is_failure(end.outcome)
        {
            lease.warn_of_credentials(&format!("`{name}` did not succeed"));
        }
        self.finish(step, &node, &name, &end, state);
    }

    fn begin_phase(&self, step: &Step, name: &str) -> Node {
        self.job_node.begin(NodeInfo::new(NodeKind::Step, name, name).at(step.origin.span.location()))
    }
}
