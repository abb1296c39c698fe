//! The sections of a run's page that list failures, notes, test results and coverage.

use maud::{Markup, html};
use pipewright_model::{Node, NodeKind, NoteKind, Outcome};

use crate::RunView;

/// The most entries shown for each kind of note, and for failed tests. The logs have the rest.
const MAX_LISTED: usize = 500;

pub(crate) fn all(view: &RunView<'_>) -> Markup {
    let notes = [
        ("Infrastructure faults", NoteKind::Fault),
        ("Errors", NoteKind::Error),
        ("Not supported by pipewright", NoteKind::Unsupported),
        ("Changed in a shell", NoteKind::ShellEdit),
        ("Warnings", NoteKind::Warning),
        ("Notes", NoteKind::Notice),
        ("Ran again", NoteKind::Rerun),
    ];
    // Each step with this outcome is listed with its reason.
    let steps = |outcome| {
        let steps = view.tree.of_kind(NodeKind::Step).filter(move |step| step.outcome == Some(outcome));
        steps.map(|step| (Some(step), step.reason.as_deref().unwrap_or_default())).collect()
    };
    html! {
        (list_section(view, "Failed steps", steps(Outcome::Failed)))
        (list_section(view, "Only recorded, not done", steps(Outcome::Recorded)))
        @for (title, kind) in notes { (list_section(view, title, view.tree.notes_of(kind).collect())) }
        (tests(view))
        (coverage(view))
    }
}

fn log_link(view: &RunView<'_>, node: &Node) -> Markup {
    let job = view.tree.job_of(node.id).filter(|job| job.id != node.id);
    html! { a href=((view.log_link)(node.id)) { @if let Some(job) = job { (job.info.key) " › " } (node.info.name) } }
}

fn list_section(view: &RunView<'_>, title: &str, items: Vec<(Option<&Node>, &str)>) -> Markup {
    html! {
        @if !items.is_empty() {
            section {
                h2 { (title) }
                ul.plain {
                    @for (node, text) in items.iter().take(MAX_LISTED) {
                        li { @if let Some(node) = node { (log_link(view, node)) " " } samp { (text) } }
                    }
                    @if items.len() > MAX_LISTED { li.dim { "and " (items.len() - MAX_LISTED) " more" } }
                }
            }
        }
    }
}

fn tests(view: &RunView<'_>) -> Markup {
    let mut reports = Vec::new();
    for node in view.tree.nodes() {
        reports.extend(node.tests.iter().map(|report| (node, report)));
    }
    let failures: Vec<_> = reports.iter().flat_map(|(_, report)| &report.failures).take(MAX_LISTED).collect();
    let failed_count: u64 = reports.iter().map(|(_, report)| report.failed).sum();
    let unlisted = failed_count.saturating_sub(failures.len() as u64);
    html! {
        @if !reports.is_empty() {
            section #tests {
                h2 { "Tests" }
                div.scrolls { table {
                    tr { th { "Step" } th { "Title" } th { "Passed" } th { "Failed" } th { "Skipped" } }
                    @for (node, report) in &reports {
                        tr {
                            td { (log_link(view, node)) }
                            td { (report.title) }
                            td { (report.passed) }
                            td.status.failed[report.failed > 0] { (report.failed) }
                            td { (report.skipped) }
                        }
                    }
                } }
                @for test in failures {
                    details {
                        summary.row { span.status.failed { "✗ " (test.name) } span.dim.clipped { (test.message) } }
                        pre { (test.message) "\n" (test.details) }
                    }
                }
                @if unlisted > 0 { p.dim { "and " (unlisted) " more failures" } }
            }
        }
    }
}

fn coverage(view: &RunView<'_>) -> Markup {
    let covered: Vec<_> = view.tree.nodes().iter().filter_map(|node| Some((node, node.coverage?))).collect();
    let meter = |part: u64, all: u64| {
        html! {
            @if all > 0 {
                meter value=(part) max=(all) {}
                (format!(" {:.1}% ({part}/{all})", part as f64 * 100.0 / all as f64))
            }
        }
    };
    html! {
        @if !covered.is_empty() {
            section {
                h2 { "Coverage" }
                div.scrolls { table {
                    tr { th { "Step" } th { "Lines" } th { "Branches" } }
                    @for (node, coverage) in covered {
                        tr {
                            td { (log_link(view, node)) }
                            td { (meter(coverage.lines_covered, coverage.lines)) }
                            td { (meter(coverage.branches_covered, coverage.branches)) }
                        }
                    }
                } }
            }
        }
    }
}
