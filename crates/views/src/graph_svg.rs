//! Draws the job graph as SVG: a box for each job, and a line for each dependency.

use std::collections::HashMap;

use maud::{Markup, html};
use pipewright_model::Node;

use crate::RunView;
use crate::graph::Graph;
use crate::words::{elapsed, status_symbol};

/// A drawing with more lines than this cannot be read, so only those of the critical path are drawn.
const MAX_LINES: usize = 2000;

const MAX_NAME_CHARACTERS: usize = 22;

// These lengths are in pixels.
const BOX_WIDTH: usize = 200;
const BOX_HEIGHT: usize = 44;
const COLUMN_GAP: usize = 50;
const ROW_GAP: usize = 12;
const MARGIN: usize = 2;
const TEXT_INDENT: usize = 10;
const NAME_BASELINE: usize = 18;
const STATUS_BASELINE: usize = 35;

/// The top left corner of a job's box.
#[derive(Clone, Copy)]
struct Corner {
    x: usize,
    y: usize,
}

pub(crate) fn draw(graph: &Graph<'_>, view: &RunView<'_>) -> Markup {
    if graph.jobs.is_empty() {
        return html! {};
    }
    let corners = lay_out(graph);
    let width = corners.iter().map(|corner| corner.x).max().unwrap_or(0) + BOX_WIDTH + MARGIN;
    let height = corners.iter().map(|corner| corner.y).max().unwrap_or(0) + BOX_HEIGHT + MARGIN;
    let crowded = graph.jobs.iter().map(|job| job.dependencies.len()).sum::<usize>() > MAX_LINES;
    html! {
        section {
            h2 { "Jobs" }
            @if crowded { p.dim { "There are too many dependencies to draw, so only those on the critical path are shown." } }
            div.scrolls {
                svg.graph width=(width) height=(height) {
                    @for (job, to) in graph.jobs.iter().zip(&corners) {
                        @for earlier in &job.dependencies {
                            @let critical = job.critical && graph.jobs[*earlier].critical;
                            @if critical || !crowded { path.critical[critical] d=(curve(corners[*earlier], *to)) {} }
                        }
                    }
                    @for (job, corner) in graph.jobs.iter().zip(&corners) { (job_box(job.node, *corner, view)) }
                }
            }
        }
    }
}

/// Puts each job in the next free row of its column.
fn lay_out(graph: &Graph<'_>) -> Vec<Corner> {
    let mut next_rows: HashMap<usize, usize> = HashMap::new();
    let mut corners = Vec::new();
    for job in &graph.jobs {
        let row = next_rows.entry(job.column).or_default();
        let x = MARGIN + job.column * (BOX_WIDTH + COLUMN_GAP);
        let y = MARGIN + *row * (BOX_HEIGHT + ROW_GAP);
        corners.push(Corner { x, y });
        *row += 1;
    }
    corners
}

/// Returns the SVG path between two boxes. It runs level until the gap before the later box, and bends there.
fn curve(from: Corner, to: Corner) -> String {
    let start_x = from.x + BOX_WIDTH;
    let start_y = from.y + BOX_HEIGHT / 2;
    let end_x = to.x;
    let end_y = to.y + BOX_HEIGHT / 2;
    let bend_x = end_x - COLUMN_GAP;
    let middle_x = (bend_x + end_x) / 2;
    format!("M{start_x} {start_y}H{bend_x}C{middle_x} {start_y} {middle_x} {end_y} {end_x} {end_y}")
}

fn job_box(node: &Node, Corner { x, y }: Corner, view: &RunView<'_>) -> Markup {
    let status = view.status_word(node);
    let mut name: String = node.info.name.chars().take(MAX_NAME_CHARACTERS).collect();
    if name.len() < node.info.name.len() {
        name.push('…');
    }
    html! {
        a class=(status) href={ "#n" (node.id) } {
            title { (node.info.key) }
            rect x=(x) y=(y) width=(BOX_WIDTH) height=(BOX_HEIGHT) rx="6" {}
            text.name x=(x + TEXT_INDENT) y=(y + NAME_BASELINE) { (name) }
            text x=(x + TEXT_INDENT) y=(y + STATUS_BASELINE) {
                (status_symbol(status)) " " (status)
                @if let Some(elapsed) = elapsed(node) { " · " (elapsed) }
            }
        }
    }
}
