//! Moving the cuts back to the first stale step, and from there to a state of each workspace that can be restored.

use std::collections::{HashMap, HashSet};

use pipewright_engine::reuse::{Review, Rewound, StartingPoint, Timeline, Trace};
use pipewright_engine::{Run, Workspace};
use pipewright_model::{MachinePath, NoteKind};

use super::comparison::Findings;
use super::cut::{Cuts, PlacedEntry};
use super::entries::{Entry, StepEntry, StepKey};
use super::steps::ONLY_READING;

/// The trace of each step, by its line in the journal.
pub type Traces = HashMap<usize, Trace>;

pub struct Rewinder<'a> {
    run: &'a Run,
    traces: &'a Traces,
    workspaces: HashMap<MachinePath, (Workspace, Review<'a>)>,
    /// The lines that would be replayed if nothing had been edited.
    passed: HashSet<usize>,
    /// The workspaces in which a step has failed that is stale.
    with_stale_failure: HashSet<MachinePath>,
    pub cuts: Cuts,
    pub reasons: HashMap<StepKey, String>,
    pub starting_points: HashMap<MachinePath, StartingPoint>,
}

fn step_of<'a>(placed: &PlacedEntry<'a>) -> Option<&'a StepEntry> {
    if let Entry::Step(step) = placed.entry { Some(step) } else { None }
}

impl<'a> Rewinder<'a> {
    /// `cuts` are at the failures, and `findings` say where the script has been edited.
    pub fn settle(run: &'a Run, traces: &'a Traces, cuts: Cuts, findings: Findings) -> Self {
        let mut workspaces = HashMap::new();
        let mut passed = HashSet::new();
        for placed in cuts.entries() {
            if let Entry::Machine(workspace) = placed.entry {
                workspaces.insert(workspace.root.clone(), (workspace.clone(), run.review(Some(workspace))));
            }
            if placed.is_replayed {
                passed.insert(placed.line);
            }
        }
        let mut rewinder = Self {
            run,
            traces,
            workspaces,
            passed,
            with_stale_failure: HashSet::new(),
            cuts,
            reasons: findings.reasons,
            starting_points: HashMap::new(),
        };
        rewinder.cut_at_stale_steps(&findings.stops);
        loop {
            rewinder.cuts.settle_forks();
            let must_run = rewinder.choose_starting_points();
            let has_moved = rewinder.cuts.cut_before(|line, _| must_run.contains(&line));
            if !has_moved {
                return rewinder;
            }
        }
    }

    /// The steps that had passed and are not replayed, each with its trace.
    pub fn repeated_steps(&self) -> Vec<(&StepEntry, &Trace)> {
        let entries = self.cuts.entries();
        let repeated = entries.iter().filter(|placed| !placed.is_replayed && self.passed.contains(&placed.line));
        repeated.filter_map(|placed| Some((step_of(placed)?, self.traces.get(&placed.line)?))).collect()
    }

    fn cut_at_stale_steps(&mut self, stops: &HashMap<String, Option<usize>>) {
        let without_workspace = self.run.review(None);
        let mut stale_lines = HashSet::new();
        for placed in self.cuts.entries().iter().filter(|placed| placed.is_replayed || placed.is_at_cut) {
            let workspace = placed.root.and_then(|root| self.workspaces.get(root));
            // Only a resumed run waits for a path that another run is using.
            if !self.run.is_resumed()
                && let Entry::Machine(workspace) = placed.entry
                && workspace.is_taken()
            {
                stale_lines.insert(placed.line);
            }
            let Some(step) = step_of(placed) else { continue };
            let Some(trace) = self.traces.get(&placed.line) else { continue };
            let review = workspace.map_or(&without_workspace, |(_, review)| review);
            let staleness = if placed.entry.is_optional() { None } else { review.staleness(trace) };
            let is_edited = stops.get(placed.branch).is_some_and(|confirmed| Some(placed.line) > *confirmed);
            if placed.is_at_cut && (is_edited || staleness.is_some()) {
                self.with_stale_failure.extend(placed.root.cloned());
            }
            if let Some(staleness) = staleness {
                stale_lines.insert(placed.line);
                self.reasons.entry(step.key()).or_insert_with(|| staleness.to_string());
            }
        }
        self.cuts.cut_before(|line, _| stale_lines.contains(&line));
        for (branch, confirmed) in stops {
            self.cuts.cut_after(branch, *confirmed);
        }
    }

    /// Returns the lines whose work is not in the files that were chosen.
    fn choose_starting_points(&mut self) -> HashSet<usize> {
        let cuts = self.cuts.clone();
        let open = cuts.open_workspaces();
        let mut uses_by_root = HashMap::<&MachinePath, Vec<PlacedEntry<'_>>>::new();
        for placed in cuts.entries() {
            if let Some(root) = placed.root {
                uses_by_root.entry(root).or_default().push(placed);
            }
        }
        let mut must_run = HashSet::new();
        for (root, uses) in uses_by_root {
            let Some((workspace, _)) = self.workspaces.get(root) else { continue };
            if open.contains(root) || uses.iter().any(|placed| !placed.is_replayed) {
                must_run.extend(self.rewind_workspace(root, &uses));
                continue;
            }
            // No step will run there, so any files will do.
            let workspace = workspace.clone();
            let start = if self.run.is_resumed() && workspace.still_exists() {
                StartingPoint::Kept { workspace, is_untouched: true }
            } else {
                StartingPoint::Empty { workspace, replaces: false }
            };
            self.starting_points.insert(root.clone(), start);
        }
        must_run
    }

    /// Chooses the files of a workspace in which steps will run. Returns the lines among `uses` that must run then.
    fn rewind_workspace(&mut self, root: &MachinePath, uses: &[PlacedEntry<'_>]) -> Vec<usize> {
        let Some((workspace, review)) = self.workspaces.get(root) else { return Vec::new() };
        let steps: Vec<(usize, &StepEntry)> = uses.iter().filter_map(|it| Some((it.line, step_of(it)?))).collect();
        let traces: Vec<Trace> =
            steps.iter().map(|(line, _)| self.traces.get(line).cloned().unwrap_or_default()).collect();
        let first_fallen = uses.iter().find(|placed| !placed.is_replayed).map_or(usize::MAX, |placed| placed.line);
        let standing = steps.iter().take_while(|(line, _)| *line < first_fallen).count();
        let passed = steps.iter().take_while(|(line, _)| self.passed.contains(line)).count();
        let has_fallen = |placed: &PlacedEntry<'_>| !placed.is_replayed && self.passed.contains(&placed.line);
        let is_edited =
            self.with_stale_failure.contains(root) || uses.iter().filter(|it| step_of(it).is_some()).any(has_fallen);

        let Rewound { carried, starting_point } =
            review.rewind(&Timeline { steps: &traces, standing, passed, is_edited });
        if passed < steps.len() && review.is_workspace_lost() {
            self.run.note(NoteKind::Notice, "a workspace is gone, so steps that ran in it may run again");
        }
        let start =
            starting_point.unwrap_or_else(|| StartingPoint::Empty { workspace: workspace.clone(), replaces: false });
        let is_as_at_the_failure = matches!(start, StartingPoint::Kept { .. }) && !is_edited;
        self.starting_points.insert(root.clone(), start);
        if is_as_at_the_failure {
            // The files hold the work of branches that passed after the failure, too.
            return Vec::new();
        }
        let only_reading = steps[carried..standing].iter().take_while(|(_, step)| ONLY_READING.contains(&&*step.name));
        let carried = carried + only_reading.count();
        for ((_, step), trace) in steps.iter().zip(&traces).take(standing).skip(carried) {
            self.reasons.entry(step.key()).or_insert_with(|| review.why_not_carried(trace));
        }
        let first_to_run = steps.get(carried).map_or(first_fallen, |(line, _)| first_fallen.min(*line));
        uses.iter().map(|placed| placed.line).filter(|line| *line >= first_to_run).collect()
    }
}
