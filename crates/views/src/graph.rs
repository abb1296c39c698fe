//! Which job waited for which.

use std::collections::HashMap;

use maud::{Markup, html};
use pipewright_model::{Node, NodeId, NodeKind, Outcome, RunTree};

use crate::RunView;
use crate::words::{mark, took};

/// Past this, no drawing can be read, and only the critical path's lines are drawn.
const MAX_LINES: usize = 2000;

const BOX: (usize, usize) = (200, 44);
const PITCH: (usize, usize) = (250, 56);
const NAME_CHARACTERS: usize = 22;

pub(crate) struct Graph<'a> {
    /// In the order in which they started, so that a job comes after all that it waited for.
    pub jobs: Vec<Vertex<'a>>,
}

pub(crate) struct Vertex<'a> {
    pub node: &'a Node,
    after: Vec<usize>,
    column: usize,
    /// Whether it is in the chain of waits that decided when the run ended.
    pub critical: bool,
}

impl<'a> Graph<'a> {
    pub fn of(tree: &'a RunTree) -> Self {
        let mut jobs: Vec<Vertex<'a>> = Vec::new();
        let mut by_key: HashMap<(bool, &str), Vec<usize>> = HashMap::new();
        let mut by_id: HashMap<NodeId, usize> = HashMap::new();
        for node in tree.of_kind(NodeKind::Job) {
            let named = |of_stage, waiter: &'a Node| -> Vec<usize> {
                let found = waiter.info.depends_on.iter().filter_map(|key| by_key.get(&(of_stage, key.as_str())));
                found.flatten().copied().collect()
            };
            let stage = tree.lineage(node.id).find(|above| above.info.kind == NodeKind::Stage);
            let mut after = named(false, node);
            if after.is_empty() {
                let outer = node.parent.and_then(|parent| by_id.get(&tree.job_of(parent)?.id));
                after = outer.map(|at| vec![*at]).or_else(|| stage.map(|it| named(true, it))).unwrap_or_default();
            }
            let column = after.iter().map(|at| jobs[*at].column + 1).max().unwrap_or(0);
            by_id.insert(node.id, jobs.len());
            by_key.insert((false, &node.info.key), vec![jobs.len()]);
            stage.inspect(|stage| by_key.entry((true, &stage.info.key)).or_default().push(jobs.len()));
            jobs.push(Vertex { node, after, column, critical: false });
        }
        let mut graph = Self { jobs };
        graph.mark_critical_path();
        graph
    }

    fn mark_critical_path(&mut self) {
        let ran = |job: &Vertex<'_>| job.node.outcome.is_none_or(Outcome::ran);
        let mut candidates: Vec<usize> = (0..self.jobs.len()).filter(|at| ran(&self.jobs[*at])).collect();
        while let Some(last) = candidates.into_iter().max_by_key(|at| self.jobs[*at].node.finished.unwrap_or(i64::MAX))
        {
            self.jobs[last].critical = ran(&self.jobs[last]);
            candidates = self.jobs[last].after.clone();
        }
    }

    /// Each job's top left corner.
    fn places(&self) -> Vec<(usize, usize)> {
        let mut filled: HashMap<usize, usize> = HashMap::new();
        let place = |job: &Vertex<'_>| {
            let row = *filled.entry(job.column).and_modify(|row| *row += 1).or_default();
            (job.column * PITCH.0 + 2, row * PITCH.1 + 2)
        };
        self.jobs.iter().map(place).collect()
    }

    pub fn draw(&self, view: &RunView<'_>) -> Markup {
        let places = self.places();
        let (Some(right), Some(bottom)) = (places.iter().map(|at| at.0).max(), places.iter().map(|at| at.1).max())
        else {
            return html! {};
        };
        let crowded = self.jobs.iter().map(|job| job.after.len()).sum::<usize>() > MAX_LINES;
        html! {
            section {
                h2 { "Jobs" }
                @if crowded { p.dim { "There are too many dependencies to draw, so only the critical path is joined." } }
                div.scrolls {
                    svg.graph width=(right + BOX.0 + 2) height=(bottom + BOX.1 + 2) {
                        @for (job, to) in self.jobs.iter().zip(&places) {
                            @for earlier in &job.after {
                                @let critical = job.critical && self.jobs[*earlier].critical;
                                @if critical || !crowded { path.critical[critical] d=(curve(places[*earlier], *to)) {} }
                            }
                        }
                        @for (job, at) in self.jobs.iter().zip(&places) { (job_box(job.node, *at, view)) }
                    }
                }
            }
        }
    }
}

fn curve(from: (usize, usize), to: (usize, usize)) -> String {
    let (start, bend) = (from.0 + BOX.0, to.0 - (PITCH.0 - BOX.0));
    let (middle, y1, y2) = ((bend + to.0) / 2, from.1 + BOX.1 / 2, to.1 + BOX.1 / 2);
    format!("M{start} {y1}H{bend}C{middle} {y1} {middle} {y2} {} {y2}", to.0)
}

fn job_box(node: &Node, (x, y): (usize, usize), view: &RunView<'_>) -> Markup {
    let word = view.word(node);
    let mut name: String = node.info.name.chars().take(NAME_CHARACTERS).collect();
    name.extend((name.len() < node.info.name.len()).then_some('…'));
    html! {
        a class=(word) href={ "#n" (node.id) } {
            title { (node.info.key) }
            rect x=(x) y=(y) width=(BOX.0) height=(BOX.1) rx="6" {}
            text.name x=(x + 10) y=(y + 18) { (name) }
            text x=(x + 10) y=(y + 35) { (mark(word)) " " (word) @if let Some(took) = took(node) { " · " (took) } }
        }
    }
}

#[cfg(test)]
mod tests {
    use pipewright_model::{Event, NodeInfo, RunInfo};

    use super::*;

    #[test]
    fn the_critical_path_follows_the_dependency_that_ended_last() {
        let (project, file, revision) = Default::default();
        let mut tree = RunTree::new(RunInfo { id: 1, number: 1, project, file, revision, started: 0 });
        let jobs = [("slow", "", 9), ("quick", "", 2), ("join", "quick slow", 12), ("aside", "quick", 5)];
        for (node, (key, after, at)) in (0..).zip(jobs) {
            let depends_on = after.split(' ').map(Into::into).collect();
            let key = pipewright_model::Masked::from(key);
            let info = NodeInfo {
                kind: NodeKind::Job,
                name: key.clone(),
                key,
                location: None,
                depends_on,
                carried_from: None,
            };
            tree.apply(&Event::Started { node, parent: None, info, at: 0 });
            tree.apply(&Event::Finished { node, outcome: Outcome::Succeeded, reason: None, at });
        }
        let seen: Vec<_> = Graph::of(&tree).jobs.iter().map(|job| (job.column, job.critical)).collect();
        assert_eq!(seen, [(0, true), (0, false), (1, true), (1, false)]);
    }
}
