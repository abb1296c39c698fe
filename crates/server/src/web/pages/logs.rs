//! A log, a page at a time. Search and paging happen here, so a browser never holds more than a few thousand lines.

use std::io;

use axum::Json;
use axum::response::{IntoResponse, Response};
use maud::{Markup, PreEscaped, html};
use pipewright_model::{NodeId, RunId};
use pipewright_views::RunView;
use pipewright_views::log::{Position, Reader};
use serde_json::json;

use super::page;
use super::run::{trail, tree_of};
use crate::runs::RunRecord;
use crate::web::HttpCall;
use crate::web::call::escaped;
use crate::{Error, Result};

const PAGE_LINES: u64 = 2000;
const PAGE_BYTES: usize = 4 << 20;
/// How many lines are shown above one that is linked to.
const CONTEXT_LINES: u64 = 100;

#[derive(Default)]
struct Excerpt {
    lines: String,
    /// How many lines come before it.
    skipped: u64,
    end: Position,
    /// Whether it stops before the log does.
    is_full: bool,
}

/// This is asked before the file is read, so that a log's last bytes are not missed.
fn is_complete(call: &HttpCall, run: &RunRecord, node: NodeId) -> bool {
    run.finished.is_some() || call.server.live_run(run.id).is_some_and(|live| !live.is_writing(node))
}

/// The next lines, or with `wanted` those that have this text in any case. A node that has printed nothing has no file.
fn excerpt(reader: io::Result<Reader>, complete: bool, wanted: Option<&str>) -> io::Result<Excerpt> {
    let mut reader = match reader {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Excerpt::default()),
        reader => reader?,
    };
    let mut excerpt = Excerpt { skipped: reader.position().lines, ..Excerpt::default() };
    let mut count = 0;
    let wanted = wanted.map(str::to_lowercase);
    loop {
        excerpt.end = reader.position();
        let Some(line) = reader.line(complete)? else { return Ok(excerpt) };
        if count == PAGE_LINES || excerpt.lines.len() > PAGE_BYTES {
            return Ok(Excerpt { is_full: true, ..excerpt });
        } else if wanted.as_ref().is_none_or(|wanted| line.text().to_lowercase().contains(wanted)) {
            let number = line.number;
            excerpt.lines += &line.markup(&format!("L{number}"), &format!("?line={number}#L{number}")).0;
            count += 1;
        }
    }
}

fn more_address(run: RunId, node: NodeId, from: Position) -> String {
    format!("/runs/{run}/logs/{node}/more?offset={}&lines={}", from.offset, from.lines)
}

pub fn show(call: &HttpCall) -> Result<Response> {
    let run = call.run()?;
    let id = call.numbered("node")?;
    let complete = is_complete(call, &run, id);
    let tree = tree_of(call, &run)?;
    let found = tree.as_ref().and_then(|tree| Some((tree, tree.node(id)?)));
    let (tree, node) = found.ok_or_else(|| Error::NotFound(format!("log {id} of run {}", run.id)))?;
    let path = call.server.home.run(run.id).log(id);
    let wanted = call.query("q");
    let around = call.number::<u64>("line")?.map(|line| line.saturating_sub(CONTEXT_LINES));
    let reader = match call.number("after")?.or(around).or(wanted.and(Some(0))) {
        Some(lines) => {
            Reader::open(&path, Position::default()).and_then(|mut reader| reader.skip(lines).map(|_| reader))
        }
        None => Reader::tail(&path, PAGE_LINES - 1),
    };
    let excerpt = excerpt(reader, complete, wanted)?;
    let more = (!complete && !excerpt.is_full && wanted.is_none()).then(|| more_address(run.id, id, excerpt.end));
    let view = RunView { tree, live: run.finished.is_none(), log_link: &|_| String::new() };
    let content = html! {
        h1 { (trail(&run)) @if let Some(job) = tree.job_of(id) { " / " (job.info.key) } }
        section {
            div.row id=[(!complete).then_some("live")] data-ended[complete] data-source={ "?after=" (u32::MAX) } { (view.row(node)) }
            form.actions {
                input type="search" name="q" value=[wanted] placeholder="Search this log ( / )" aria-label="Search this log";
                button { "Search" }
                a href={ "/runs/" (run.id) "/logs/" (id) "/raw" } { "Download" }
            }
            (paging(&excerpt, wanted))
            @if excerpt.lines.is_empty() && more.is_none() { p.dim { "There are no lines to show." } }
            div.log data-more=[more] { (PreEscaped(&excerpt.lines)) }
            @if excerpt.is_full { (paging(&excerpt, wanted)) }
        }
    };
    page(call, &node.info.name, content)
}

fn paging(excerpt: &Excerpt, wanted: Option<&str>) -> Markup {
    html! {
        p.actions {
            a href="?after=0" { "Start" }
            @if excerpt.skipped > 0 && wanted.is_none() { a href={ "?after=" (excerpt.skipped.saturating_sub(PAGE_LINES)) } { "Earlier" } }
            @if excerpt.is_full { a href={ "?after=" (excerpt.end.lines) "&q=" (escaped(wanted.unwrap_or_default())) } { "Later" } }
            a href="?" { "End" }
        }
    }
}

/// What a page that follows a log asks for, again and again.
pub fn more(call: &HttpCall) -> Result<Response> {
    let run = call.run()?;
    let node = call.numbered("node")?;
    let count = |name| Ok::<_, Error>(call.number::<i64>(name)?.unwrap_or(0).max(0) as u64);
    let from = Position { offset: count("offset")?, lines: count("lines")? };
    let complete = is_complete(call, &run, node);
    let excerpt = excerpt(Reader::open(&call.server.home.run(run.id).log(node), from), complete, None)?;
    let next = (!complete || excerpt.is_full).then(|| more_address(run.id, node, excerpt.end));
    Ok(Json(json!({"html": excerpt.lines, "next": next, "behind": excerpt.is_full})).into_response())
}
