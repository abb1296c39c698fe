//! When each job and step ran.

use maud::{Markup, html};
use pipewright_model::{Node, NodeKind, Outcome};

use crate::RunView;
use crate::graph::Graph;
use crate::words::{duration, took};

/// So that the quickest step can still be seen.
const LEAST_PERCENT: f64 = 0.2;

pub(crate) fn draw(graph: &Graph<'_>, view: &RunView<'_>) -> Markup {
    let (start, end) = (view.tree.info.started, view.end());
    let percent = |millis: i64| millis as f64 * 100.0 / (end - start).max(1) as f64;
    let bar = |node: &Node, class: &str| {
        let width = percent(node.finished.unwrap_or(end) - node.started).max(LEAST_PERCENT);
        html! {
            rect class=(class) x=(format!("{:.2}%", percent(node.started - start))) width=(format!("{width:.2}%"))
                height="100%" { title { (node.info.name) " " (took(node).unwrap_or_default()) } }
        }
    };
    let ran = |node: &Node| node.outcome.is_none_or(Outcome::ran);
    let jobs: Vec<_> = graph.jobs.iter().filter(|job| ran(job.node)).collect();
    html! {
        @if !jobs.is_empty() {
            section {
                h2 { "Timeline " span.dim { (duration(end - start)) "; ◆ marks the critical path" } }
                div.timeline {
                    @for job in jobs {
                        a.critical[job.critical] href={ "#n" (job.node.id) } {
                            (job.node.info.key) @if job.critical { span title="on the critical path" { " ◆" } }
                        }
                        svg.critical[job.critical] aria-hidden="true" {
                            (bar(job.node, "idle"))
                            @for step in job.node.children.iter().filter_map(|id| view.tree.node(*id)) {
                                @if step.info.kind == NodeKind::Step && ran(step) { (bar(step, view.word(step))) }
                            }
                        }
                        span.dim { (took(job.node).unwrap_or_default()) }
                    }
                }
            }
        }
    }
}
