//! A run as HTML, for the report and the server alike. All text goes through maud's escaping, and nothing needs an
//! inline style or handler, so a strict content security policy fits every page.
//!
//! This crate is internal to the `pipewright` binary: any release may change its interface.

mod findings;
mod graph;
mod graph_svg;
mod jobs;
pub mod log;
mod report;
mod timeline;
mod words;

use maud::{Markup, html};
use pipewright_model::{NodeId, RunTree};

pub use report::report;
pub use words::{duration, revision, short_reference, size, status, timestamp};

pub const STYLE: &str = include_str!("../assets/style.css");
pub const SCRIPT: &str = include_str!("../assets/logs.js");

/// A run to show. The page that shows it says where its logs are.
pub struct RunView<'a> {
    pub tree: &'a RunTree,
    /// Whether the run is still going. If not, a node without an end was interrupted.
    pub live: bool,
    /// Returns the URL of a node's log.
    pub log_link: &'a dyn Fn(NodeId) -> String,
}

impl RunView<'_> {
    /// Renders the job graph, the timeline, what went wrong, tests and coverage.
    pub fn overview(&self) -> Markup {
        let graph = graph::Graph::of(self.tree);
        html! { (graph_svg::draw(&graph, self)) (timeline::draw(&graph, self)) (findings::all(self)) }
    }
}
