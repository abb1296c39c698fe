//! One page that holds a whole run, and loads nothing.

use std::io;

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use pipewright_model::{Node, NodeKind, NoteKind, Outcome, RunResult, RunTree};
use pipewright_store::RunFolder;
use sha2::{Digest, Sha256};

use crate::log::Reader;
use crate::{RunView, SCRIPT, STYLE, moment, revision, status};

/// What a browser can still search at once. Larger logs are shown from their ends, in equal shares.
const MAX_LINES: u64 = 200_000;
const MAX_BYTES: u64 = 32 << 20;

pub fn report(tree: &RunTree, folder: &RunFolder) -> io::Result<String> {
    let view = RunView { tree, live: folder.is_in_progress(), log_link: &|node| format!("#log{node}") };
    let mut logs = logs(tree, folder)?;
    let mut log = |node: &Node| {
        let lines = logs.remove(&node.id)?;
        Some(html! {
            details id={ "log" (node.id) } open[node.outcome == Some(Outcome::Failed)] {
                summary.row { @if node.info.kind == NodeKind::Step { (view.row(node)) } @else { "The job's own output" } }
                div.log { (lines) }
            }
        })
    };
    let word = tree.result.map_or(if view.live { "running" } else { "interrupted" }, RunResult::word);
    let name = tree.notes_of(NoteKind::RunName).last().map_or_else(|| tree.info.number.to_string(), |it| it.1.into());
    let hash = |text| BASE64_STANDARD.encode(Sha256::digest(text));
    let policy =
        format!("default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'", hash(STYLE), hash(SCRIPT));
    let info = &tree.info;
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta http-equiv="Content-Security-Policy" content=(policy);
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (info.revision.repository) " " (name) ": " (word) }
                style { (PreEscaped(STYLE)) }
            }
            body { main {
                h1 { (info.revision.repository) " " span.dim { (info.file) " · " (name) } " " (status(word)) }
                p { (revision(&info.revision)) span.dim { " · " (moment(info.started)) } }
                (view.overview())
                section {
                    h2 { "Logs" }
                    p { input #search type="search" placeholder="Search all logs ( / )" aria-label="Search all logs";
                        " " output #found {} }
                    (view.jobs(&mut log))
                }
            } script { (PreEscaped(SCRIPT)) } }
        }
    };
    Ok(page.into_string())
}

/// The smallest logs come first, so that what they leave of their shares goes to the larger.
fn logs(tree: &RunTree, folder: &RunFolder) -> io::Result<std::collections::HashMap<u32, Markup>> {
    let sized = |node: &Node| Some((folder.log(node.id).metadata().ok()?.len(), node.id));
    let mut sizes: Vec<_> = tree.nodes().iter().filter_map(sized).collect();
    sizes.sort_unstable();
    let (mut lines_left, mut bytes_left, mut shown) = (MAX_LINES, MAX_BYTES, std::collections::HashMap::new());
    for (sharers, (_, node)) in (1..=sizes.len() as u64).rev().zip(sizes) {
        let mut reader = Reader::tail(&folder.log(node), lines_left / sharers)?;
        let (mut lines, mut bytes) = (std::collections::VecDeque::new(), 0);
        while let Some(line) = reader.line(true)? {
            let id = format!("log{node}-{}", line.number);
            lines.push_back(line.markup(&id, &format!("#{id}")));
            bytes += lines.back().map_or(0, |it| it.0.len() as u64);
            while bytes > bytes_left / sharers {
                bytes -= lines.pop_front().map_or(bytes, |it| it.0.len() as u64);
            }
        }
        (lines_left, bytes_left) = (lines_left.saturating_sub(lines.len() as u64), bytes_left - bytes);
        let left_out = reader.position().lines - lines.len() as u64;
        let markup = html! {
            @if left_out > 0 {
                p { "The first " (left_out) " lines are left out; " code { "pipewright logs " (tree.info.id) } " has all." }
            }
            @for line in lines { (line) }
        };
        shown.insert(node, markup);
    }
    Ok(shown)
}
