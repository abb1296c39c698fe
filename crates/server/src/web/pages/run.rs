//! One run, and its artifacts.

use axum::response::Response;
use maud::{Markup, html};
use pipewright_model::{Node, NodeKind, RunResult, RunTree};
use pipewright_views::{RunView, revision, size, status, timestamp};

use super::forms::{self, form};
use super::{go_to, page};
use crate::error::invalid;
use crate::run_state::RunState;
use crate::runs::RunRecord;
use crate::web::call::escaped;
use crate::web::{HttpCall, files};
use crate::{Result, Role};

const PAGE_FILES: usize = 1000;

pub fn tree_of(call: &HttpCall, run: &RunRecord) -> Result<Option<RunTree>> {
    call.server.live_run(run.id).map_or_else(|| call.server.tree(run.id), |live| Ok(live.tree()))
}

/// Links to the project and the run.
pub fn trail(run: &RunRecord) -> Markup {
    html! { a href={ "/projects/" (run.project) } { (run.project) } " / " a href={ "/runs/" (run.id) } { (run.pipeline) " #" (run.id) } }
}

fn cause(run: &RunRecord) -> Markup {
    let provenance = &run.request.provenance;
    html! {
        (run.request.revision.reason)
        @if let Some(user) = &provenance.user { " by " (user) }
        @if let Some(name) = &provenance.schedule { " " (name) }
        @if let Some(pull) = &provenance.pull_request {
            " " (pull.number) ", " bdi { (pull.source) } " at " (format!("{:.10}", pull.head)) " into " bdi { (pull.target) }
            @if pull.fork { ", from a fork" }
        }
        @if let Some(upstream) = &provenance.upstream { " after " a href={ "/runs/" (upstream.run) } { (upstream.pipeline) " #" (upstream.run) } }
        @if let Some(earlier) = run.request.resumes { ", resuming " a href={ "/runs/" (earlier) } { "#" (earlier) } }
    }
}

fn actions(call: &HttpCall, run: &RunRecord, has_tree: bool) -> Markup {
    let action = |value: &str, label: &str| html! { button name="action" value=(value) { (label) } };
    let buttons = html! {
        @if run.state == RunState::Held { button.main name="action" value="release" { "Approve and run" } }
        @if run.finished.is_none() { (action("cancel", "Cancel")) } @else { (action("again", "Run again")) }
        @if has_tree && !run.request.is_from_fork() && run.result() == Some(RunResult::Failed) { (action("failed", "Re-run failed jobs")) }
    };
    html! { @if call.may(Role::Run) { div.actions { (form(call, &format!("/runs/{}", run.id), buttons)) } } }
}

fn approvals(call: &HttpCall, run: &RunRecord) -> Markup {
    html! {
        @for (id, approval) in call.server.live_run(run.id).iter().flat_map(|live| live.approvals()) {
            section.notice {
                h2 { "Waiting for approval" }
                pre { (approval.text) }
                @if !approval.approvers.is_empty() { p.dim { "By " (approval.approvers.join(", ")) } }
                @if call.may(Role::Run) {
                    (form(call, &format!("/runs/{}/approvals/{id}", run.id), html! {
                        (forms::parameters(&approval.parameters))
                        button.main name="answer" value="approve" { "Approve" } " "
                        button name="answer" value="reject" { "Reject" }
                    }))
                }
            }
        }
    }
}

fn progress(call: &HttpCall, run: &RunRecord, tree: &RunTree) -> Markup {
    let link = |node| format!("/runs/{}/logs/{node}", run.id);
    let view = RunView { tree, live: run.finished.is_none(), log_link: &link };
    let folder = call.server.home.run(run.id);
    let mut log = |node: &Node| {
        let is_step = node.info.kind == NodeKind::Step;
        (is_step && node.outcome.is_none() || folder.log(node.id).exists())
            .then(|| html! { a.row href=(link(node.id)) { @if is_step { (view.row(node)) } @else { span.name { "The job's own output" } } } })
    };
    html! { (view.overview()) section { h2 { "Steps" } (view.jobs(&mut log)) } }
}

pub fn show(call: &HttpCall) -> Result<Response> {
    let run = call.run()?;
    let tree = tree_of(call, &run);
    let artifacts = files::artifacts_of(call)?.names();
    let waits =
        if run.finished.is_none() && run.state != RunState::Running { call.server.waits()? } else { Vec::new() };
    let content = html! {
        div id=[run.finished.is_none().then_some("live")] data-ended[run.finished.is_some()] {
            header {
                h1 { (trail(&run)) " " span.dim { (run.name.as_deref().unwrap_or_default()) } " " (status(run.state.word())) }
                (actions(call, &run, matches!(tree, Ok(Some(_)))))
            }
            p { (revision(&run.request.revision)) }
            p.dim {
                (cause(&run)) " · " (timestamp(run.created))
                @for (name, value) in &run.request.parameters { " " code { (name) "=" (value) } }
            }
            @for reason in waits.iter().filter(|entry| entry.run == run.id).flat_map(|entry| &entry.waits) { section.notice { "It is " (reason) "." } }
            @if let Some(detail) = &run.detail { section { pre { (detail) } } }
            (approvals(call, &run))
            @match &tree {
                Err(error) => section.status.failed { "Its jobs cannot be shown: " (error) },
                Ok(Some(tree)) => (progress(call, &run, tree)),
                Ok(None) if run.finished.and(run.started).is_some() && (run.name.is_some() || run.detail.is_none()) => section.dim { "Its logs and artifacts are past the limits of the history, and have been removed." },
                Ok(None) => {},
            }
            @if !artifacts.is_empty() {
                section #artifacts {
                    h2 { "Artifacts" }
                    ul.plain { @for name in &artifacts { li { a href={ "/runs/" (run.id) "/files/" (escaped(name)) } { (name) } } } }
                }
            }
        }
    };
    page(call, &format!("{} #{}: {}", run.pipeline, run.id, run.state.word()), content)
}

pub fn act(call: &HttpCall) -> Result<Response> {
    let run = call.run()?;
    let user = call.user()?;
    let mut shown = run.id;
    match call.text("action") {
        "cancel" => call.server.cancel(run.id, user)?,
        "release" => call.server.release(run.id, user)?,
        action @ ("again" | "failed") => shown = call.server.run_again(run, action == "failed", user)?,
        _ => return invalid("there is no such action"),
    }
    go_to(&format!("/runs/{shown}"))
}

pub fn answer(call: &HttpCall) -> Result<Response> {
    let run = call.run()?;
    let values = forms::parameter_values(call).collect();
    call.server.answer(&run, call.numbered("approval")?, call.user()?, call.text("answer") == "approve", values)?;
    go_to(&format!("/runs/{}", run.id))
}

pub fn artifact(call: &HttpCall) -> Result<Response> {
    let run = call.run()?;
    let name = call.part("artifact");
    let entries = files::entries(&files::artifacts_of(call)?, name)?;
    let skipped = call.number::<u32>("offset")?.unwrap_or(0) as usize;
    let base = format!("/runs/{}/artifacts/{}", run.id, escaped(name));
    let content = html! {
        header { h1 { (trail(&run)) " / " (name) } a.button href=(base) { "Download all, as tar" } }
        section {
            table { @for entry in entries.iter().skip(skipped).take(PAGE_FILES) { tr {
                td { a href={ (base) @for part in entry.path.split('/') { "/" (escaped(part)) } } { (entry.path) } }
                td.dim { (size(entry.size)) }
            } } }
            @if entries.len() > skipped + PAGE_FILES { p { a href={ "?offset=" (skipped + PAGE_FILES) } { "More files" } } }
        }
    };
    page(call, name, content)
}
