//! Every job with its steps.

use maud::{Markup, html};
use pipewright_model::{Node, NodeId, NodeKind, Outcome};

use crate::RunView;
use crate::words::{took, waiting_for};

impl RunView<'_> {
    /// A node's result, name, time and reason, on one line.
    pub fn row(&self, node: &Node) -> Markup {
        let why = node
            .reason
            .clone()
            .map(String::from)
            .or(node.info.carried_from.map(|run| format!("done in run {run}")))
            .or_else(|| waiting_for(node).map(|reason| format!("waiting {reason}")));
        html! {
            (self.status_of(node))
            bdi.name { (if node.info.kind == NodeKind::Job { &node.info.key } else { &node.info.name }) }
            span.dim.clipped { (why.unwrap_or_default()) }
            span.dim { (took(node).unwrap_or_default()) }
        }
    }

    /// `log` shows a node with its output, or gives nothing for one that has none.
    pub fn jobs(&self, log: &mut dyn FnMut(&Node) -> Option<Markup>) -> Markup {
        // Steps outside any job come first, as a Jenkinsfile's do before its first stage.
        let mut members: std::collections::BTreeMap<Option<NodeId>, Vec<&Node>> = Default::default();
        for node in self.tree.nodes().iter().filter(|node| node.info.kind != NodeKind::Stage) {
            members.entry(self.tree.job_of(node.id).map(|job| job.id)).or_default().push(node);
        }
        html! {
            @for (job, nodes) in members {
                @let job = job.and_then(|id| self.tree.node(id));
                @let quiet = job.and_then(|job| job.outcome).is_some_and(|it| it == Outcome::Succeeded || !it.ran());
                details.job id=[job.map(|job| format!("n{}", job.id))] open[!quiet] {
                    summary.row { @match job { Some(job) => (self.row(job)), None => "Outside any job" } }
                    @for node in nodes {
                        @match log(node) {
                            Some(shown) => (shown),
                            None if node.info.kind == NodeKind::Step => div.row id={ "log" (node.id) } { (self.row(node)) },
                            None => {},
                        }
                    }
                }
            }
        }
    }
}
