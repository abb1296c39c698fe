//! Deciding how far back the steps on one machine must go.

use pipewright_backend::Workspace;
use pipewright_model::{NoteKind, RunId};

use super::reads::Extent;
use super::{KeptState, Staleness, StartingPoint, Trace};
use crate::Run;

/// A look at the steps that an earlier run ran in one workspace.
pub struct Review<'a> {
    run: &'a Run,
    workspace: Option<Workspace>,
    /// This is `None` unless the run is resumed and the workspace is still there.
    kept: Option<KeptState>,
}

/// The steps that ran in the workspace, in the order in which they ended.
pub struct Timeline<'a> {
    pub steps: &'a [Trace],
    /// How many of them, from the first, have passed and are not stale.
    pub standing: usize,
    /// How many of them came before the failure.
    pub passed: usize,
    /// Whether the pipeline or the sources have changed for one of them, the failed one included.
    pub is_edited: bool,
}

pub struct Rewound {
    /// How many steps are carried over. It may be fewer than those that stand.
    pub carried: usize,
    /// There is none if the job starts like a new one.
    pub starting_point: Option<StartingPoint>,
}

impl Run {
    pub fn review(&self, workspace: Option<&Workspace>) -> Review<'_> {
        let kept = workspace.filter(|workspace| self.is_resumed() && workspace.still_exists()).map(KeptState::of);
        Review { run: self, workspace: workspace.cloned(), kept }
    }

    /// Warns that a resumed run cannot tell what an edit has made stale, unless the sources are as they were.
    pub fn warn_of_unknown_reads(&self) {
        if let Some(earlier) = self.earlier()
            && earlier.tree.info.revision.commit != self.info().revision.commit
        {
            self.note(NoteKind::Warning, &unknown_reads_warning(earlier.id()));
        }
    }
}

fn unknown_reads_warning(run: RunId) -> String {
    format!(
        "run {run} has no record of which files its steps read, so steps that passed do not run again, even if your \
         edits have made their results stale; --from STEP runs them again"
    )
}

impl Review<'_> {
    /// Whether something other than its own inputs has put a step out of date.
    pub fn staleness(&self, trace: &Trace) -> Option<Staleness> {
        let run = self.run;
        if let Some(staleness) = trace.reads.iter().find_map(|reads| run.changed_sources(reads)) {
            return Some(staleness);
        }
        if run.is_resumed() {
            return self.changed_in_shell(trace);
        }
        if !run.has_publications_of(trace) {
            return Some(Staleness::PublicationGone);
        }
        run.unfit_for_reuse(trace)
    }

    fn changed_in_shell(&self, trace: &Trace) -> Option<Staleness> {
        let mut later_edits = self.kept.as_ref()?.shell_edits.files.iter().filter(|edit| edit.at > trace.ended);
        let edit = later_edits.find(|edit| {
            trace.reads.iter().filter(|reads| reads.source == edit.source).any(|reads| match &reads.extent {
                Extent::Files(files) => files.contains_key(&edit.path),
                Extent::Git | Extent::Unknown => true,
            })
        })?;
        Some(Staleness::ShellEdit(edit.source.show(&edit.path)))
    }

    /// Finds the latest state of the job's files from which the steps that do not stand can run.
    pub fn rewind(&self, timeline: &Timeline<'_>) -> Rewound {
        if let Some(starting_point) = self.in_kept_workspace(timeline) {
            return Rewound { carried: timeline.standing, starting_point: Some(starting_point) };
        }
        let replaced = self.kept.as_ref().and(self.workspace.clone());
        for (position, trace) in timeline.steps[..timeline.standing].iter().enumerate().rev() {
            let Some(checkpoint) = &trace.checkpoint else { continue };
            // Only a resumed run waits for the job's path.
            let can_go_there = self.run.is_resumed() || !checkpoint.site.workspace.is_taken();
            if can_go_there && self.run.adopt_checkpoint(trace) {
                let starting_point = StartingPoint::Checkpoint { checkpoint: checkpoint.clone(), replaced };
                return Rewound { carried: position + 1, starting_point: Some(starting_point) };
            }
        }
        Rewound {
            carried: 0,
            starting_point: replaced.map(|workspace| StartingPoint::Empty { workspace, replaces: true }),
        }
    }

    fn in_kept_workspace(&self, timeline: &Timeline<'_>) -> Option<StartingPoint> {
        let kept = self.kept.as_ref()?;
        let (standing, fallen) = timeline.steps.split_at(timeline.standing);
        if kept.has_container_process || standing.last().is_some_and(|step| step.leaves_process) {
            return None;
        }
        let first_began = fallen.iter().map(|step| step.began).min().flatten();
        let is_untouched = kept.last_change.zip(first_began).is_some_and(|(change, began)| change < began);
        // Going back would undo what the user has done by hand to make the failed step pass.
        let is_mended_by_hand = kept.shell_edits.has_other_changes && timeline.standing == timeline.passed;
        if timeline.is_edited && !is_untouched && !is_mended_by_hand {
            return None;
        }
        Some(StartingPoint::Kept { workspace: self.workspace.clone()?, is_untouched })
    }

    /// Whether this run is resumed, and finds the workspace gone.
    pub fn is_workspace_lost(&self) -> bool {
        self.run.is_resumed() && self.workspace.is_some() && self.kept.is_none()
    }

    /// Says why a step that stands runs again all the same.
    pub fn why_not_carried(&self, trace: &Trace) -> String {
        let cause = match (&trace.obstacle, &trace.checkpoint) {
            (Some(obstacle), _) => format!("no checkpoint was taken after it: {obstacle}"),
            (None, Some(checkpoint)) if checkpoint.site.workspace.is_taken() => {
                "another run or a shell is using the job's path".into()
            }
            (None, Some(_)) => "its checkpoint has been removed".into(),
            (None, None) if trace.leaves_process => "it leaves a process running in the background".into(),
            (None, None) => "it was too quick for a checkpoint".into(),
        };
        format!("a later step needs its work, and {cause}")
    }
}
