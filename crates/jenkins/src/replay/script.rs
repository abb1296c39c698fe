//! How much of an earlier build's journal is replayed: in each strand, all before the point from which it goes on.

use std::collections::{HashMap, HashSet, VecDeque};

use pipewright_config::Selection;
use pipewright_engine::{Recalled, Restart, Run};
use pipewright_model::{Node, NodeKind, NoteKind, RunTree};

use super::entries::{Entry, Line};
use crate::jobs::Job;

/// Each entry with its place among those of all strands.
pub type Script = VecDeque<(usize, Entry)>;

/// Whether `--from` names a step that is about to run, or a stage around it.
pub fn restarts_at(restart: &Restart, job: &Job, step_names: [&str; 2]) -> bool {
    let stages = job.lineage().flat_map(|stage| [stage.name.as_str(), &stage.key]);
    let names: Vec<&str> = stages.chain([job.key.as_str()]).chain(step_names).collect();
    Selection::fits(&restart.pattern, &names)
}

/// The keys of the earlier run's jobs that `--from` names, or that lie in one which it names. A key alone does not
/// tell the stages apart, since their names may hold dots too.
fn jobs_named<'a>(restart: &Restart, earlier: &'a RunTree) -> HashSet<&'a str> {
    let is_named =
        |job: &Node| job.parent.is_some() && Selection::fits(&restart.pattern, &[&job.info.name, &job.info.key]);
    let jobs = earlier.of_kind(NodeKind::Job).filter(|job| earlier.lineage(job.id).any(is_named));
    jobs.map(|job| job.info.key.as_str()).collect()
}

#[derive(Default)]
struct Strand {
    entries: Vec<(usize, Entry)>,
    /// How many are replayed, if the strand has to go on from among them.
    cut: Option<usize>,
}

impl Strand {
    fn replayed(&self) -> &[(usize, Entry)] {
        &self.entries[..self.cut.unwrap_or(usize::MAX).min(self.entries.len())]
    }

    /// The roots of those whose `node` it is still inside when its replay ends.
    fn open_workspaces(&self) -> Vec<String> {
        let mut open = Vec::new();
        for (_, entry) in self.replayed() {
            match entry {
                Entry::Machine(workspace) => open.push(workspace.root.clone()),
                Entry::Left => _ = open.pop(),
                _ => {}
            }
        }
        open
    }

    /// Says whether there is such an entry among those that were to be replayed.
    fn cut_before(&mut self, found: impl Fn(usize, &Entry) -> bool) -> bool {
        let at = self.replayed().iter().position(|(order, entry)| found(*order, entry));
        self.cut = at.or(self.cut);
        at.is_some()
    }
}

pub fn read(lines: Vec<Recalled<Line>>, run: &Run) -> HashMap<String, Script> {
    let (mut strands, mut preserved) = (HashMap::<String, Strand>::new(), HashMap::new());
    let mut gone = HashSet::new();
    for (order, Recalled { value: line, whole }) in lines.into_iter().enumerate() {
        match line {
            Line::Entry { strand, mut entry } => {
                match &mut entry {
                    Entry::Step(step) if !whole => step.result = step.result.take().filter(|_| step.name == "echo"),
                    Entry::Machine(workspace) if !workspace.still_exists() => _ = gone.insert(workspace.root.clone()),
                    _ => {}
                }
                strands.entry(strand).or_default().entries.push((order, entry));
            }
            Line::Trouble { strand, after } => strands.entry(strand).or_default().cut = after,
            Line::Preserved { root, is } => _ = preserved.insert(root, is.then_some(order)),
        }
    }
    // What came after a copy was made is not in it.
    let is_undone =
        |order, entry: &Entry| entry.root().and_then(|root| *preserved.get(root)?).is_some_and(|at| order > at);
    strands.values_mut().for_each(|strand| _ = strand.cut_before(is_undone));
    if let Some(earlier) = run.earlier()
        && let Some(restart) = &earlier.restart
    {
        let jobs = jobs_named(restart, &earlier.tree);
        let is_named = |_, entry: &Entry| {
            let Entry::Step(step) = entry else { return false };
            jobs.contains(step.job.as_str()) || Selection::fits(&restart.pattern, &[&step.job, &step.name, &step.title])
        };
        if strands.values_mut().map(|strand| strand.cut_before(is_named)).filter(|cut| *cut).count() > 0 {
            run.note(
                NoteKind::Notice,
                "files are as they were at the failure: what the steps up to it changed is not undone",
            );
        } else {
            let text = format!(
                "no step that passed is `{}`; the build goes on from there or from its failure, whichever comes first",
                restart.pattern
            );
            run.note(NoteKind::Notice, &text);
        }
    }
    while cut_parents(&mut strands) || cut_for_lost_workspaces(&mut strands, &gone, run) {}
    strands.into_iter().map(|(name, strand)| (name, strand.replayed().iter().cloned().collect())).collect()
}

/// A strand goes on from a `parallel` of which any branch does, and the branches of a later one start afresh.
fn cut_parents(strands: &mut HashMap<String, Strand>) -> bool {
    let mut cuts = Vec::new();
    for (name, strand) in strands.iter() {
        for (at, (_, entry)) in strand.entries.iter().enumerate() {
            let Entry::Fork(branches) = entry else { continue };
            if at >= strand.replayed().len() {
                cuts.extend(branches.iter().map(|branch| (branch.clone(), 0)));
            } else if branches.iter().any(|branch| strands.get(branch).is_some_and(|it| it.cut.is_some())) {
                cuts.push((name.clone(), at + 1));
            }
        }
    }
    let mut changed = false;
    for (name, at) in cuts {
        let cut = &mut strands.entry(name).or_default().cut;
        if cut.is_none_or(|cut| at < cut) {
            (*cut, changed) = (Some(at), true);
        }
    }
    changed
}

/// Where steps must run in a workspace that is gone, those that filled it run again too.
fn cut_for_lost_workspaces(strands: &mut HashMap<String, Strand>, gone: &HashSet<String>, run: &Run) -> bool {
    let needed: HashSet<String> = strands.values().flat_map(Strand::open_workspaces).collect();
    let is_lost = |_, entry: &Entry| entry.root().is_some_and(|root| gone.contains(root) && needed.contains(root));
    let changed = strands.values_mut().map(|strand| strand.cut_before(is_lost)).filter(|cut| *cut).count() > 0;
    if changed {
        run.note(NoteKind::Notice, "a workspace is gone, so the steps that ran in it run again");
    }
    changed
}
